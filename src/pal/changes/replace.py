"""Finding the one place that an edit quotes, and replacing it."""

import difflib
import itertools
import re

from pal.base.errors import PalError
from pal.base.text import indent_of, split_lines

_MAX_PLACES_NAMED = 10
_MAX_LINES_SHOWN = 20


def replace_once(text: str, old: str, new: str, name: str) -> str:
    """An exact match wins; otherwise whole lines may match with other indentation. Two matches are refused."""
    if not old.strip():
        raise PalError("`old` is empty. Quote the lines to replace, or use write for a new file.")
    starts = [found.start() for found in re.finditer(f"(?={re.escape(old)})", text)]
    if len(starts) > 1:
        raise _ambiguous(name, [text.count("\n", 0, start) + 1 for start in starts[:_MAX_PLACES_NAMED]])
    if starts and not _lost_indentation(text, starts[0], old, new):
        return text[: starts[0]] + new + text[starts[0] + len(old) :]

    lines, quoted = split_lines(text), split_lines(_without_blank_ends(old))
    bare, wanted = [line.strip() for line in lines], [line.strip() for line in quoted]
    rows = [row for row, line in enumerate(bare) if line == wanted[0] and bare[row : row + len(wanted)] == wanted]
    if len(rows) > 1:
        raise _ambiguous(name, [row + 1 for row in rows[:_MAX_PLACES_NAMED]])
    if not rows:
        raise PalError(f"`old` is not in {name}.{_nearest(lines, wanted)}")
    real = lines[rows[0] : rows[0] + len(quoted)]
    replacement = _reindent(split_lines(_without_blank_ends(new)), quoted, real, name)
    ending = "\n" if replacement and real[-1].endswith("\n") else ""
    return "".join([*lines[: rows[0]], replacement, ending, *lines[rows[0] + len(quoted) :]])


def _lost_indentation(text: str, start: int, old: str, new: str) -> bool:
    """One whole line quoted with too little indentation matches exactly, but lines added after it would land wrong."""
    skipped = text[text.rfind("\n", 0, start) + 1 : start]
    whole_line = text[start:].partition("\n")[0].strip() == old.strip()
    added = [line for line in new.split("\n")[1:] if line.strip()]
    return skipped.isspace() and whole_line and bool(added) and not added[0].startswith(skipped)


def _ambiguous(name: str, lines: list[int]) -> PalError:
    return PalError(f"`old` matches {name} more than once, at lines {', '.join(map(str, lines))}. Quote more lines.")


def _without_blank_ends(text: str) -> str:
    return re.sub(r"\A([ \t]*\n)+", "", text).rstrip()


def _reindent(new: list[str], quoted: list[str], real: list[str], name: str) -> str:
    """Carry new lines from the model's indentation to the file's, as the quoted lines show it to be."""
    pairs = {(indent_of(theirs), indent_of(ours)) for theirs, ours in zip(quoted, real, strict=True) if ours.strip()}
    known = dict(pairs)
    if not len(pairs) == len(known) == len(set(known.values())):
        raise PalError(f"`old` matches {name} only with different nesting. Quote it exactly:\n{''.join(real)}")
    in_tabs = "\t" in "".join(known.values())
    step = _step([*known, *(indent_of(line) for line in new if line.strip())])
    real_step = "\t" if in_tabs else " " * (_step(list(known.values())) if len(known) > 1 else 0)

    def carried(indent: str) -> str:
        near = min(known, key=lambda other: abs(len(other) - len(indent)))
        extra = len(indent) - len(near)
        shift = real_step * (abs(extra) // step) + " " * (abs(extra) % step) if real_step else " " * abs(extra)
        return known[near] + shift if extra >= 0 else known[near][: max(len(known[near]) - len(shift), 0)]

    return "".join(carried(indent_of(line)) + line.lstrip(" \t") if line.strip() else line for line in new)


def _step(indents: list[str]) -> int:
    """The width of one level."""
    widths = sorted({len(indent) for indent in indents})
    return min((deeper - width for width, deeper in itertools.pairwise(widths)), default=4)


def _nearest(lines: list[str], wanted: list[str]) -> str:
    longest = max(wanted, key=len)
    bare = [line.strip()[:200] for line in lines]
    close = difflib.get_close_matches(longest[:200], bare, n=1, cutoff=0.5)
    if not close:
        return " Read the file, and quote it exactly."
    first = max(bare.index(close[0]) - wanted.index(longest), 0)
    shown = lines[first : first + min(len(wanted), _MAX_LINES_SHOWN)]
    return f" The nearest lines start at {first + 1}:\n{''.join(shown)}"
