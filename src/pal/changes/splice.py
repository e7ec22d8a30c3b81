"""Turning an edited view of a file back into bytes, so that what was not edited stays exactly as it was."""

import difflib
import re
from collections.abc import Iterator

from pal.base.errors import PalError
from pal.base.text import UNREADABLE, TextFile, split_lines

_STRAY = re.compile(f"[\ud800-\udfff{UNREADABLE}]")


def splice(file: TextFile, new_text: str, name: str) -> bytes:
    """Unchanged lines keep their bytes; new ones take the line end of their neighbours, and the file's encoding."""
    raw = split_lines(file.raw, file.line_break)
    old, new = split_lines(file.text), split_lines(new_text)
    pieces: list[str] = []
    for same, old_from, old_to, new_from, new_to in _blocks(old, new, uniform=_is_uniform(file)):
        original = "".join(raw[old_from:old_to])
        if same:
            pieces.append(original)
        else:
            ending = _ending_near(raw, old_from if old_to > old_from else old_from - 1, file.line_break)
            pieces.append(_with_strays("".join(new[new_from:new_to]), original, name).replace("\n", ending))
    try:
        return file.encode("".join(pieces))
    except UnicodeEncodeError as error:
        character = error.object[error.start]
        raise PalError(
            f"{name} is in {file.encoding}, which cannot hold {character!r}. Leave it out or escape it."
        ) from error


def _is_uniform(file: TextFile) -> bool:
    return file.raw.count("\r\n") in (0, file.raw.count("\n")) and UNREADABLE not in file.text


def _blocks(old: list[str], new: list[str], *, uniform: bool) -> Iterator[tuple[bool, int, int, int, int]]:
    shortest = min(len(old), len(new))
    head = next((row for row in range(shortest) if old[row] != new[row]), shortest)
    tail = next((row for row in range(shortest - head) if old[-1 - row] != new[-1 - row]), shortest - head)
    old_end, new_end = len(old) - tail, len(new) - tail
    yield True, 0, head, 0, head
    if uniform:  # Every line encodes alike, so there is no need to find the unchanged ones in between.
        yield False, head, old_end, head, new_end
    else:
        for tag, *rows in difflib.SequenceMatcher(None, old[head:old_end], new[head:new_end]).get_opcodes():
            yield tag == "equal", head + rows[0], head + rows[1], head + rows[2], head + rows[3]
    yield True, old_end, len(old), new_end, len(new)


def _ending_near(raw: list[str], row: int, line_break: str) -> str:
    for line in reversed(raw[max(row - 1, 0) : max(row, 0) + 1]):
        if line.endswith(line_break):
            return "\r\n" if line.endswith("\r\n") else line_break
    return line_break


def _with_strays(new: str, original: str, name: str) -> str:
    """The model saw each undecodable byte as a placeholder. Where it kept them all, the bytes go back."""
    strays = _STRAY.findall(original)
    if UNREADABLE not in new or set(strays) <= {UNREADABLE}:
        return new
    if new.count(UNREADABLE) != len(strays):
        raise PalError(f"Those lines of {name} hold bytes that cannot be decoded. Keep every {UNREADABLE}, or none.")
    return _STRAY.sub(lambda _: strays.pop(0), new)
