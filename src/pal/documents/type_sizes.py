"""Headings in formats that may mark them only by larger type."""

from collections import Counter
from collections.abc import Sequence

MAX_HEADING_CHARACTERS = 150
_LARGER = 1.15


def heading_levels(texts: Sequence[tuple[str, float]]) -> dict[float, int]:
    """From texts with their sizes, the level of each size that stands out from the body."""
    characters: Counter[float] = Counter()
    for text, size in texts:
        characters[size] += len(text)
    body = max(characters, key=characters.__getitem__, default=0)
    sizes = {size for text, size in texts if size >= body * _LARGER > 0 and could_be_heading(text)}
    return {size: level for level, size in enumerate(sorted(sizes, reverse=True), 1)}


def could_be_heading(text: str) -> bool:
    return len(text) <= MAX_HEADING_CHARACTERS and sum(map(str.isalpha, text)) > 1 and ". . ." not in text
