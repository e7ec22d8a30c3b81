"""Cutting a file into the pieces that are ranked: code at its definitions, prose at its headings, the rest by lines."""

import re
from collections.abc import Iterator
from itertools import groupby

from msgspec import Struct

from pal.index.symbols import Definition

LONGEST_WHOLE_DEFINITION = 160
_PIECE_LINES = 50
_PIECE_CHARACTERS = 2400
_HEADING = re.compile(r"(#{1,6}) +(.*\S)")
_UNDERLINE = re.compile(r"([=~^*-])\1{2,}\s*$")
_PROSE = re.compile(r"""\n[ \t]*+(?:#|//|/?\*|>>>|[A-Za-z,.`'"-]++(?: [A-Za-z,.`'"()-]++){4}).*""")
_BRANCH = re.compile(
    r"\n[ \t]*+(?:\} )?(?:if|elif|else|for|while|match|switch|case|try|except|catch|return|raise|throw)\b"
)
_PLACE = re.compile(r"<!-- ((?:page|slide|sheet|cell) .*) -->$")


class Chunk(Struct, frozen=True, array_like=True):
    """Lines are 1-based and inclusive. A file's chunks hold each of its lines once."""

    start: int
    end: int
    size: int  # In characters.
    name: str = ""  # The definition or section that it lies in.
    place: str = ""  # In a document: "page 3".
    prose: int = 0  # In code: the percentage that is comments or sentences.
    branches: int = 0


def chunk_code(lines: list[str], definitions: list[Definition]) -> list[Chunk]:
    owners: list[Definition | None] = [None] * len(lines)
    for definition in definitions:  # Members come after their class, and take their lines from it.
        end = min(definition.end, len(lines))
        while end < len(lines) and lines[end].isspace():
            end += 1
        owners[definition.start - 1 : end] = [definition] * (end - definition.start + 1)
    chunks, start = [], 0
    for owner, run in groupby(owners):
        end = start + len(list(run))
        is_whole = owner and not owner.is_container and end - start <= LONGEST_WHOLE_DEFINITION
        for first, last in [(start, end)] if is_whole else _pieces(lines, start, end):
            text = "\n" + "".join(lines[first:last])
            prose, branches = 100 * sum(map(len, _PROSE.findall(text))) // len(text), len(_BRANCH.findall(text))
            chunks.append(Chunk(first + 1, last, len(text) - 1, owner.name if owner else "", "", prose, branches))
        start = end
    return chunks


def chunk_prose(lines: list[str]) -> list[Chunk]:
    sections = list(_sections(lines))
    ends = [*(start for start, _, _ in sections[1:]), len(lines)]
    return [
        Chunk(first + 1, last, sum(map(len, lines[first:last])), name, place)
        for (start, name, place), end in zip(sections, ends, strict=True)
        for first, last in _pieces(lines, start, end)
    ]


def headings(lines: list[str]) -> Iterator[tuple[int, int, str]]:
    """Each heading's row, level and title, in Markdown or reStructuredText."""
    in_fence, underlines = False, ["="]
    for row, line in enumerate(lines):
        if line.startswith("```"):
            in_fence = not in_fence
        elif in_fence:
            continue
        elif found := _HEADING.match(line):
            yield row, len(found[1]), found[2]
        elif row and _UNDERLINE.match(line) and 0 < len(title := lines[row - 1].strip()) <= len(line):
            underlines += [] if line[0] in underlines else [line[0]]
            yield row - 1, underlines.index(line[0]) + 1, title


def table_header(lines: list[str], start: int) -> str:
    """The first two lines of the Markdown table that goes on at line `start`, if one does."""
    top = start - 1
    while 0 < top < len(lines) and lines[top].startswith("|") and lines[top - 1].startswith("|"):
        top -= 1
    return "".join(lines[top : top + 2]) if top + 2 < start and "---" in lines[top + 1] else ""


def places(lines: list[str]) -> dict[int, str]:
    """Each page, slide, sheet or cell by its row, empty ones too."""
    return {row: marker[1] for row, line in enumerate(lines) if (marker := _PLACE.match(line))}


def _sections(lines: list[str]) -> Iterator[tuple[int, str, str]]:
    """Where each begins, with its last two headings and its place. Headings with no text between them share one."""
    titled = {row: (level, title) for row, level, title in headings(lines)}
    path: list[tuple[int, str]] = []
    start, place, has_text = 0, "", False
    for row, line in enumerate(lines):
        marker = _PLACE.match(line)
        if not (marker or row in titled):
            has_text = has_text or line.strip(" \n=~^*-") != ""
            continue
        if has_text:
            yield start, _joined(path), place
            start, has_text = row, False
        if marker:
            place = marker[1]
        else:
            path = [*(each for each in path if each[0] < titled[row][0]), titled[row]]
    yield start, _joined(path), place


def _joined(path: list[tuple[int, str]]) -> str:
    return " > ".join(title[:80] for _, title in path[-2:])


def _pieces(lines: list[str], start: int, end: int) -> Iterator[tuple[int, int]]:
    """Cut after a blank line where there is one in the second half of a piece."""
    size, gap = 0, start
    for row in range(start, end):
        if row - start >= _PIECE_LINES or (size and size + len(lines[row]) > _PIECE_CHARACTERS):
            cut = gap if 2 * (gap - start) > row - start else row
            yield start, cut
            start, size = cut, sum(map(len, lines[cut:row]))
        size += len(lines[row])
        gap = row + 1 if lines[row].isspace() else gap
    if start < end:
        yield start, end
