"""A grid of cells as people lay it out: perhaps a title and some notes, then a table."""

import re
from collections.abc import Iterable, Sequence

from pal.documents.markup import clean, plain, table

_MAX_TITLE_ROWS = 20
_NUMBER = re.compile(r"[-+]?\d[\d.,:/ -]*")


def grid_blocks(rows: Iterable[Sequence[str]]) -> list[str]:
    grid = [[clean(text).strip() for text in row] for row in rows]
    header = _header_row(grid)
    titles = (" ".join(filter(None, row)) for row in grid[:header])
    return [*map(plain, titles), table(grid[header:])]


def _header_row(grid: list[list[str]]) -> int:
    used = [number for number, row in enumerate(grid) if any(row)][: _MAX_TITLE_ROWS + 1]
    widths = [sum(map(bool, grid[number])) for number in used]
    # Notes such as "Account, 1234" have several cells too. A blank row sets them off from a wider table.
    for position in range(1, len(used)):
        is_set_off = used[position] > used[position - 1] + 1
        is_wider = widths[position] == max(widths) > max(widths[:position])
        if is_set_off and is_wider and not _holds_numbers(grid[used[position]]):
            return used[position]
    first_wide = next((position for position, width in enumerate(widths) if width > 1), 0)
    if not first_wide:
        return 0
    above, below = used[first_wide - 1], used[first_wide]
    return above if below == above + 1 and _names_a_column(grid[above], grid[below]) else below


def _names_a_column(lone: list[str], below: list[str]) -> bool:
    """A header may have one cell, where the column of row labels has no name."""
    return _first_filled(lone) > _first_filled(below) and _holds_numbers(below)


def _first_filled(row: list[str]) -> int:
    return next(column for column, text in enumerate(row) if text)


def _holds_numbers(row: list[str]) -> bool:
    """Years do not count, since they often head columns."""
    return any(_NUMBER.fullmatch(text) and not re.fullmatch(r"(19|20)\d\d", text) for text in row)
