import datetime

import openpyxl
import pytest

ROWS = [["Name", "Town", "Code"], ["Zoë", "Köln, Süd", "007"], ["René", "", "1.50"]]
TABLE = "| Name | Town | Code |\n| --- | --- | --- |\n| Zoë | Köln, Süd | 007 |\n| René |  | 1.50 |\n"


def as_csv(separator=",", line_end="\n"):
    return "".join(separator.join(f'"{c}"' if separator in c else c for c in row) + line_end for row in ROWS)


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_csv_reads_alike_however_it_was_saved(read, separator, line_end, encoding):
    assert read(as_csv(separator, line_end).encode(encoding), "people.csv").markdown == TABLE


@pytest.mark.parametrize(
    ("text", "above"),
    [
        ("sep=:\n" + as_csv(":"), ""),
        ("\n\n" + as_csv(line_end=",,\n\n") + "\x1a", ""),
        ('Name , Town , Code\nZoë , "Köln, Süd" , 007\nRené , , 1.50', ""),
        (f"```csv\n{as_csv()}```\n", ""),
        (as_csv().replace("Zoë", "\x1b[32mZo\0ë\x1b[0m"), ""),
        ("Staff list,,\n" + as_csv(), "Staff list\n\n"),
        ("Staff, by town\nDraft\n\n" + as_csv(";"), "Staff, by town\n\nDraft\n\n"),
        ("Account,1234\nOwner,Zoë\n\n" + as_csv(), "Account 1234\n\nOwner Zoë\n\n"),
    ],
)
def test_what_surrounds_a_table(read, text, above):
    document = read(text, "people.csv")

    assert (document.markdown, document.warnings) == (above + TABLE, ())


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("Item;Price, EUR\nTea;1,50\n", ["| Item | Price, EUR |", "| Tea | 1,50 |"]),
        (",score\n0,1.5\n", ["|  | score |", "| 0 | 1.5 |"]),
        ("Town\nOslo\nRome; Lazio\n", ["| Town |", "| Oslo |", "| Rome; Lazio |"]),
        ("a,b\n1\n1,2,3\n", ["| a | b |  |", "| 1 |  |  |", "| 1 | 2 | 3 |"]),
        ('a,b\n"x|y\\|z","1\n<!-- page 9 -->"\n', ["| a | b |", r"| x\|y\\\|z | 1<br><\!-- page 9 --> |"]),
    ],
)
def test_awkward_cells(read, text, rows):
    assert [line for line in read(text, "a.csv").markdown.splitlines() if "---" not in line] == rows


def test_a_stray_quote_swallows_no_rows(read):
    document = read('Part,Count\n"Long pipe,3\nBolt,4\n', "parts.csv")

    assert document.markdown.endswith('| "Long pipe | 3 |\n| Bolt | 4 |\n')
    assert document.warnings[0].startswith("Line 2 has a stray quote")


def test_rows_survive_a_stray_quote_on_every_other_line(read):
    assert len(read("a,b\n" + 'x","y\n1,2\n' * 300, "a.csv").markdown.splitlines()) == 602


def test_one_wide_row_cannot_blow_up_a_long_csv(refusal):
    assert "over 2,000,000 cells" in refusal("a,b\n" * 3000 + "x," * 3000, "wide.csv")


def test_a_workbook_with_a_title_blanks_and_dates(read, saved):
    book = openpyxl.Workbook()
    sheet = book.active
    sheet.title = "Budget 2024"
    sheet["B2"] = "Office costs"
    sheet.append([])
    sheet.append([None, "Item", "Due", None, None, "Sum", "Paid"])
    sheet.append([None, "Rent", datetime.date(2024, 3, 1), None, "late", 1200.0, True])
    sheet.append([None, "Tea", datetime.datetime(2024, 3, 2, 9, 30), None, None, 0.1 + 0.2, None])
    sheet.append([None, "Call", datetime.time(8, 5), None, None, datetime.timedelta(hours=26), False])
    book.create_sheet("Empty")
    hidden = book.create_sheet("a --> b")
    hidden.sheet_state = "hidden"
    hidden.append(["Rate"])

    assert read(saved(book), "budget.xlsx").markdown == (
        "<!-- sheet Budget 2024 -->\n\n## Budget 2024\n\nOffice costs\n\n"
        "| Item | Due |  | Sum | Paid |\n| --- | --- | --- | --- | --- |\n"
        "| Rent | 2024-03-01 | late | 1200 | TRUE |\n"
        "| Tea | 2024-03-02 09:30:00 |  | 0.3 |  |\n"
        "| Call | 08:05:00 |  | 26:00:00 | FALSE |\n\n"
        "<!-- sheet a -> b -->\n\n## a --> b (hidden)\n\n| Rate |\n| --- |\n"
    )


def test_formulas_that_were_never_calculated_are_reported(read, saved):
    book = openpyxl.Workbook()
    book.active.append([1, 2, "=A1+B1"])

    assert read(saved(book), "sums.xlsx").warnings[0].startswith("No result is saved for 1 formula.")


def test_an_error_value_is_not_taken_for_a_blank(read, saved):
    book = openpyxl.Workbook()
    book.active.append(["Rate", "#DIV/0!"])

    assert "| Rate | #DIV/0! |" in read(saved(book), "rates.xlsx").markdown


@pytest.mark.parametrize("corner", ["XFD1048576", "CA1048576"])
def test_a_stray_far_cell_is_refused(refusal, saved, corner):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active[corner] = "x"

    assert "over 2,000,000 cells" in refusal(saved(book), "far.xlsx")


def test_a_far_cell_that_is_only_formatted_does_no_harm(read, saved):
    book = openpyxl.Workbook()
    book.active["A1"] = "x"
    book.active["XFD1048576"].number_format = "0.00"

    assert read(saved(book), "far.xlsx").markdown.endswith("| x |\n| --- |\n")


def test_ods(read, zipped):
    cell = '<table:table-cell office:value-type="string"><text:p>Due</text:p></table:table-cell>'
    date = '<table:table-cell office:value-type="date" office:date-value="2024-03-01"/>'
    rows = "".join(f"<table:table-row>{content}</table:table-row>" for content in (cell, date))
    members = {
        "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
        "META-INF/manifest.xml": "<manifest:manifest/>",
        "content.xml": f'<office:document-content><table:table table:name="Plan">{rows}</table:table>'
        "</office:document-content>",
    }

    assert read(zipped(members), "plan.ods").markdown.endswith("## Plan\n\n| Due |\n| --- |\n| 2024-03-01 |\n")


def test_an_xls_that_is_really_html_or_text(read):
    rows = "".join(f"<tr>{''.join(f'<td>{cell}' for cell in row)}" for row in ROWS)

    assert read(f"<table>{rows}</table>", "export.xls").markdown == TABLE
    assert read(as_csv("\t").encode("utf-16"), "export.xls").markdown == TABLE
