import io

import pytest
from PIL import Image
from reportlab.lib.styles import getSampleStyleSheet
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import PageBreak, Paragraph, SimpleDocTemplate, Table

STYLES = getSampleStyleSheet()
PROSE = "The pumps in the north hall are checked each week by the engineer on duty. " * 4
PRICES = [["Part", "Price", "Stock"], ["Main valve", "12.50", "3"], ["Seal", "", "140"], ["Hose", "7", "12"]]
PRICE_TABLE = (
    "| Part | Price | Stock |\n| --- | --- | --- |\n| Main valve | 12.50 | 3 |\n| Seal |  | 140 |\n| Hose | 7 | 12 |"
)


def paragraph(text, style="BodyText"):
    return Paragraph(text, STYLES[style])


def flowed(*parts):
    file = io.BytesIO()
    SimpleDocTemplate(file).build(list(parts))
    return file.getvalue()


def write_lines(canvas, *lines):
    for number, line in enumerate(lines):
        canvas.drawString(72, 750 - 14 * number, line)


def page_of(*lines, **options):
    canvas = Canvas(None, **options)
    write_lines(canvas, *lines)
    return canvas.getpdfdata()


def test_pages_headings_and_paragraphs(read):
    data = flowed(
        paragraph("Pump manual", "Heading1"),
        paragraph(PROSE),
        paragraph(PROSE),
        PageBreak(),
        paragraph("Spare parts", "Heading2"),
        paragraph("Order early."),
    )

    blocks = read(data, "manual.pdf").markdown.split("\n\n")

    assert blocks[:2] == ["<!-- page 1 -->", "# Pump manual"]
    assert [block.split() for block in blocks[2:4]] == [PROSE.split()] * 2
    assert max(map(len, blocks[2].splitlines())) < 120
    assert blocks[4:] == ["<!-- page 2 -->", "## Spare parts", "Order early.\n"]


def test_bookmarks_mark_headings_in_body_type(read):
    canvas = Canvas(None)
    write_lines(canvas, "1 Safety", "Wear gloves.", "1.1 Hot parts", "Let them cool.")
    for level, title in enumerate(["Safety", "Hot parts"]):
        canvas.bookmarkPage(title)
        canvas.addOutlineEntry(title, title, level)

    assert read(canvas.getpdfdata(), "a.pdf").markdown == (
        "<!-- page 1 -->\n\n# 1 Safety\n\nWear gloves.\n\n## 1.1 Hot parts\n\nLet them cool.\n"
    )


@pytest.mark.parametrize("style", [[], [("GRID", (0, 0), (-1, -1), 0.5, "black")]], ids=["aligned", "ruled"])
def test_tables(read, style):
    data = flowed(paragraph("Before."), Table(PRICES, style=style), paragraph("After."))

    assert read(data, "a.pdf").markdown == f"<!-- page 1 -->\n\nBefore.\n\n{PRICE_TABLE}\n\nAfter.\n"


def test_the_last_cell_of_an_unruled_row_may_wrap(read):
    rows = [["Part", "Note"], ["Pump", paragraph(PROSE)], ["Seal", "new"]]

    markdown = read(flowed(Table(rows, [60, 200], style=[("VALIGN", (0, 0), (-1, -1), "TOP")])), "a.pdf").markdown

    assert markdown.endswith(f"| Pump | {PROSE.strip()} |\n| Seal | new |\n")


def test_a_ruled_cell_may_wrap_or_span(read):
    rows = [["Parts that were checked this week", ""], ["Pump", paragraph(PROSE)], ["Seal", "new"]]
    style = [("GRID", (0, 0), (-1, -1), 0.5, "black"), ("SPAN", (0, 0), (1, 0))]

    assert read(flowed(Table(rows, [60, 200], style=style)), "a.pdf").markdown.splitlines()[2:] == [
        "| Parts that were checked this week |  |",
        "| --- | --- |",
        f"| Pump | {PROSE.strip()} |",
        "| Seal | new |",
    ]


@pytest.mark.parametrize(
    "rows",
    [
        [["1.", "Open it"], ["2.", "Clean it"], ["3.", "Close it"]],
        [["int", "count;"], ["char", "*name;"], ["long", "size;"]],
    ],
    ids=["list", "code"],
)
def test_not_all_that_lines_up_is_a_table(read, rows):
    assert "|" not in read(flowed(Table(rows)), "a.pdf").markdown


def test_words_broken_at_a_line_end_are_made_whole(read):
    data = page_of("A well-known rule of main-", "tenance, and a well-", "known trap.")

    assert read(data, "a.pdf").markdown.splitlines()[2:] == [
        "A well-known rule of maintenance,",
        "and a well-known",
        "trap.",
    ]


def test_a_superscript_does_not_change_a_number(read):
    assert "It costs 2.08^3 now" in read(flowed(paragraph("It costs 2.08<super>3</super> now")), "a.pdf").markdown


def test_text_cannot_forge_structure(read):
    lines = read(page_of("<!-- page 7 -->", "# a comment", "```"), "a.pdf").markdown.splitlines()

    assert lines == ["<!-- page 1 -->", "", r"<\!-- page 7 -->", r"\# a comment", r"\```"]


def test_an_image_only_page_is_named_and_the_rest_goes_on(read):
    canvas = Canvas(None)
    canvas.drawImage(ImageReader(Image.new("L", (8, 8))), 0, 0, 500, 700)
    canvas.showPage()
    canvas.showPage()
    write_lines(canvas, "Typed text.")

    document = read(canvas.getpdfdata(), "scan.pdf")

    assert document.markdown == (
        "<!-- page 1 -->\n\n[Page 1 is an image, which was not read.]\n\n"
        "<!-- page 2 -->\n\n<!-- page 3 -->\n\nTyped text.\n"
    )
    assert [warning.partition(",")[0] for warning in document.warnings] == ["Only an image is on page 1"]


def test_refusals(refusal):
    long = Canvas(None)
    for _ in range(2001):
        long.showPage()

    assert "is encrypted. Save a copy without" in refusal(page_of("Secret", encrypt="password"), "locked.pdf")
    assert "cut short" in refusal(page_of("Text")[:400], "half.pdf")
    assert "holds a web page" in refusal("<!DOCTYPE html><p>Sign in", "paper.pdf")
    assert "over 2,000 pages" in refusal(long.getpdfdata(), "long.pdf")
