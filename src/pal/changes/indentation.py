"""How the indentation of a model's quote relates to that of the real lines."""

import itertools
from collections import Counter
from collections.abc import Iterable

from msgspec import Struct

from pal.base.text import indent_of

UNITS = ("    ", "  ", "\t", "   ", " " * 8)
_STEPS = (4, 2, 8, 3, 1)

Pair = tuple[str, str]  # One line's indentation as quoted, and as it really is.


class Scale(Struct, frozen=True):
    """One level is `unit` in the file, and `step` columns or a tab in the quote. Spaces left over are alignment."""

    unit: str
    step: int

    def width(self, quoted: str) -> int:
        return quoted.count("\t") * self.step + quoted.count(" ")

    def offset(self, pair: Pair) -> int:
        """How many of its own columns the quote lies to the right of the real line."""
        quoted, real = pair
        return self.width(quoted) - self.width(real.replace(self.unit, "\t"))

    def explains(self, pairs: Iterable[Pair]) -> bool:
        return len(set(map(self.offset, pairs))) <= 1

    def real(self, quoted: str, known: Pair) -> str:
        levels, alignment = divmod(max(self.width(quoted) - self.offset(known), 0), self.step)
        return self.unit * levels + " " * alignment


def indents(lines: Iterable[str]) -> list[str]:
    return [indent_of(line) for line in lines if line.strip()]


def steps(lines: Iterable[str]) -> Counter[str]:
    """What lines add to the indentation of the line before."""
    pairs = itertools.pairwise(indents(lines))
    return Counter(deeper[len(indent) :] for indent, deeper in pairs if deeper != indent and deeper.startswith(indent))


def scales(unit: str) -> list[Scale]:
    return [Scale(unit, step) for step in _STEPS]


def telling_pairs(quoted: list[str], real: list[str]) -> list[Pair] | None:
    """The pairs that show how the two relate, or None if the quote is nested differently."""
    pairs = list(zip(indents(quoted), indents(real), strict=True))
    first, rest = pairs[0], pairs[1:]
    # A quote often starts at its first word, so only the lines after that show its indentation.
    may_be_lost = bool(rest and quoted[0].strip()) and real[0].startswith(tuple(" \t")) and real[0].endswith(quoted[0])
    if may_be_lost and all(theirs == ours for theirs, ours in rest):
        return rest
    if _is_consistent(set(pairs)):
        return pairs
    return rest if first[1] and not first[0] and _is_consistent(set(rest)) else None


def nests_alike(quoted: list[str], real: list[str]) -> bool:
    return telling_pairs(quoted, real) is not None


def _is_consistent(pairs: set[Pair]) -> bool:
    widths = sorted({(len(theirs.expandtabs()), len(ours.expandtabs())) for theirs, ours in pairs})
    in_order = all(left[0] < right[0] and left[1] < right[1] for left, right in itertools.pairwise(widths))
    return in_order or any(scale.explains(pairs) for unit in UNITS for scale in scales(unit))
