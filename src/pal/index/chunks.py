"""Cutting a file into the pieces that are ranked: one per definition, and the rest by lines."""

from dataclasses import dataclass
from itertools import groupby

from pal.base.text import split_lines
from pal.index.symbols import Definition, definitions

CHUNK_LINES = 60
LONGEST_WHOLE_DEFINITION = 160


@dataclass(frozen=True)
class Chunk:
    start: int
    end: int
    text: str
    name: str  # The definition that it lies in, if any.
    defines: bool  # Whether that definition begins here.


def chunk_file(path: str, text: str) -> list[Chunk]:
    lines = split_lines(text)
    owners: list[Definition | None] = [None] * len(lines)
    for definition in definitions(path, text):  # Members come after their class, and take their lines from it.
        end = min(definition.end, len(lines))
        owners[definition.start - 1 : end] = [definition] * (end - definition.start + 1)
    chunks = []
    for owner, run in groupby(range(len(lines)), owners.__getitem__):
        rows = list(run)
        size = len(rows) if owner and len(rows) <= LONGEST_WHOLE_DEFINITION else CHUNK_LINES
        for at in range(0, len(rows), size):
            if filled := [row for row in rows[at : at + size] if lines[row].strip()]:
                first, last = filled[0] + 1, filled[-1] + 1
                defines = owner is not None and owner.start == first
                chunks.append(
                    Chunk(first, last, "".join(lines[first - 1 : last]), owner.name if owner else "", defines)
                )
    return chunks
