"""Excel and OpenDocument workbooks."""

import datetime
import io
import re
import zipfile

from python_calamine import CalamineError, CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

from pal.base.text import plural
from pal.documents.formats import Document
from pal.documents.grid import grid_blocks
from pal.documents.limits import MAX_CELLS, MAX_PAGES, check_cells, check_count, locked
from pal.documents.markup import Place, assemble, heading
from pal.documents.zips import ZIP_MARK, open_package

_SHEET_PATH = re.compile(r"worksheets/[^/]+\.xml$")
_ERROR_CELL = re.compile(rb'(<c\b[^<>]*) t="e"')
_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s(?:[^<>]*\s)?r=["']([A-Z]{1,3})(\d{1,9})["'][^<>]*(?<!/)>(?!</)""")
_UNCALCULATED = re.compile(rb'<c (?:(?!t="str")[^<>])*><f[^<>]*>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')
_ESCAPED_CHARACTER = re.compile("_x(00[01][0-9A-F])_")


def read(data: bytes, name: str) -> Document:
    warnings = []
    if data.startswith(ZIP_MARK):
        package = open_package(data, name)
        sheets = {path: package.read(path) for path in package.namelist() if _SHEET_PATH.search(path)}
        # Calamine allocates the whole rectangle around a sheet's values, so that is measured before it starts.
        check_cells(name, sum(_area(xml, name) for xml in sheets.values()))
        if count := sum(len(_UNCALCULATED.findall(xml)) for xml in sheets.values() if b"</f>" in xml):
            warnings = [f"No result is saved for {plural(count, 'formula')}. Open the workbook and save it again."]
        if any(b' t="e"' in xml for xml in sheets.values()):
            data = _with_errors_as_text(package, sheets)
    try:
        with CalamineWorkbook.from_filelike(io.BytesIO(data)) as workbook:
            return Document(assemble(_blocks(workbook, name)), warnings)
    except PasswordError as error:
        raise locked(name) from error
    except CalamineError as error:
        if "limit exceeded" in str(error).lower():
            check_cells(name, MAX_CELLS + 1)
        raise


def _with_errors_as_text(package: zipfile.ZipFile, sheets: dict[str, bytes]) -> bytes:
    """Calamine reads an error such as #DIV/0! as a blank."""
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as copy:
        for path in dict.fromkeys(package.namelist()):
            copy.writestr(path, _ERROR_CELL.sub(rb'\1 t="str"', sheets[path]) if path in sheets else package.read(path))
    return file.getvalue()


def _area(xml: bytes, name: str) -> int:
    letters, numbers = set(), set()
    for count, cell in enumerate(_FILLED_CELL.finditer(xml)):
        letters.add(cell[1])
        numbers.add(cell[2])
        if count > MAX_CELLS:
            check_cells(name, count)
    columns = [sum((letter - 64) * 26**power for power, letter in enumerate(column[::-1])) for column in letters]
    rows = list(map(int, numbers))
    return (max(columns) - min(columns) + 1) * (max(rows) - min(rows) + 1) if rows else 0


def _blocks(workbook: CalamineWorkbook, name: str) -> list[str | Place]:
    check_count(name, len(workbook.sheet_names), MAX_PAGES, "sheets")
    blocks: list[str | Place] = []
    cells = 0
    for about in workbook.sheets_metadata:
        if about.typ != SheetTypeEnum.WorkSheet:
            continue
        sheet = workbook.get_sheet_by_name(about.name)
        cells += sheet.height * sheet.width
        check_cells(name, cells)
        content = grid_blocks([_text(value) for value in row] for row in sheet.to_python())
        if any(content):
            title = about.name if about.visible == SheetVisibleEnum.Visible else f"{about.name} (hidden)"
            blocks += [Place("sheet", about.name), heading(2, title), *content]
    return blocks


def _text(value: object) -> str:
    match value:
        case str():
            return _ESCAPED_CHARACTER.sub(lambda found: chr(int(found[1], 16)), value)
        case bool():
            return str(value).upper()
        case float():
            # Spreadsheets show 15 digits, which hides binary noise such as 0.30000000000000004.
            return str(int(value)) if value.is_integer() and abs(value) < 1e18 else f"{value:.15g}"
        case datetime.datetime():
            return value.isoformat(" ", "seconds").removesuffix(" 00:00:00")
        case datetime.time():
            return value.isoformat("seconds")
        case datetime.timedelta():
            minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
            return f"{'-' if value.days < 0 else ''}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(value)
