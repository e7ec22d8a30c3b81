"""CSV and TSV, with any common separator. Values stay as they were typed."""

import csv
import re
from collections import Counter
from collections.abc import Iterator

from pal.base.text import decode, split_lines
from pal.documents.formats import MAX_DOCUMENT_BYTES, Document, suffix_of
from pal.documents.grid import grid_blocks
from pal.documents.limits import check_cells
from pal.documents.markup import assemble

# A tie goes to the first: commas are common inside values, and tabs are not.
_SEPARATORS = "\t;|,"
_DECLARED = re.compile(r'"?sep=([^"\n])"?[,;\t ]*\n', re.IGNORECASE)
_CODE_FENCE = re.compile(r"\A```\w*\n(.*)```\s*\Z", re.DOTALL)  # As copied from a chat.
_SAMPLE_LINES = 200
_MAX_SEARCHES = 100


def read(data: bytes, name: str) -> Document:
    csv.field_size_limit(MAX_DOCUMENT_BYTES)
    text = decode(data, name).text.replace("\r", "\n").lstrip("\ufeff")
    check_cells(name, text.count("\n"))
    text = _CODE_FENCE.sub(r"\1", text)
    lines = split_lines(text)
    if declared := _DECLARED.match(text):
        separator, lines[0] = declared[1], "\n"
    else:
        separator = _guess_separator(lines) or ("\t" if suffix_of(name) == "tsv" else ",")
    rows: list[list[str]] = []
    misquoted: list[int] = []
    width = 0
    for row in _rows(lines, separator, misquoted):
        rows.append(row)
        width = max(width, len(row))
        check_cells(name, len(rows) * width)
    warnings = [
        f"Line {number} has a stray quote, so it was split at every separator. Check its row."
        for number in misquoted[:5]
    ]
    return Document(assemble(grid_blocks(rows)), warnings)


def _guess_separator(lines: list[str]) -> str | None:
    """The one that gives the most rows the same number of cells."""
    sample = [line[:10_000] for line in lines[:_SAMPLE_LINES]]

    def agreement(separator: str) -> int:
        misquoted: list[int] = []
        widths = Counter(len(row) for row in _rows(sample, separator, misquoted) if len(row) > 1)
        if widths.total() < 2 < len(sample):
            return 0
        return 2 * max(widths.values(), default=0) - len(misquoted)

    best = max(_SEPARATORS, key=agreement)
    return best if agreement(best) > 0 else None


def _rows(lines: list[str], separator: str, misquoted: list[int]) -> Iterator[list[str]]:
    """A line with a stray quote is taken literally and added to `misquoted`, so it cannot swallow those after it."""
    start = 0
    while start < len(lines):
        offset = start
        # Each stray quote may cost a search to the end of the file, so after many a row is just one line.
        end = len(lines) if len(misquoted) < _MAX_SEARCHES else start + 1
        rest = (lines[number] for number in range(offset, end))
        reader = csv.reader(rest, delimiter=separator, skipinitialspace=separator != " ", strict=True)
        try:
            for row in reader:
                yield row
                start = offset + reader.line_num
        except csv.Error:
            # Spaces after a closing quote are only padding.
            unpadded = re.sub(rf'" +(?={re.escape(separator)}|$)', '"', lines[start])
            if unpadded != lines[start]:
                lines[start] = unpadded
                continue
            yield lines[start].split(separator)
            start += 1
            misquoted.append(start)
