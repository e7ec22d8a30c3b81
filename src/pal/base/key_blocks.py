"""Finding the lines of a private key in PEM or OpenSSH form.

An excerpt may lack the BEGIN line, so a full line of base64 counts by its width alone. A certificate's lines look the
same, and a model has no use for those either.
"""

import re
from collections.abc import Iterator

from pal.base.key_values import Span

_WIDTHS = (64, 70)
_ALPHABET = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
_TO_MARKS = bytes(byte in _ALPHABET for byte in range(256))
_LOOK_BACK = 400

# In a JSON string, an escape ends the line.
_LINE = r"(?:[^\r\n\\]++|\\++(?![rn]))++|\\++[rn]"
_BODY = (
    r"(?:[^:]{0,200}:\d+:|\S{0,200}?-\d+-|[^\s:]{1,200}:| *\d+[\t|])?"  # What grep or a numbered listing puts first.
    r"""(?:\+(?=[\s"'#]))?(?:[-\s"'`#>*]|// |b(?=["']))*+"""
    r"""((?:[A-Za-z0-9+/]|\\/)++=*+)(?:[\s"'`+,;)\\]*+|-----END.*)"""
)
_MARKER = r"-----(BEGIN|END) [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
_SAME_LINE = r" ?([A-Za-z0-9+/=]{16,}+(?: [A-Za-z0-9+/=]++)*+)"


def base64_marks(plain: bytes) -> bytes:
    """1 for each letter of base64 and 0 for the rest, so that runs are found without a pattern."""
    return plain.translate(_TO_MARKS)


def private_key_lines(text: str, plain: bytes, marks: bytes) -> Iterator[Span]:
    """`plain` is the text with one byte for each character."""
    cues = [*_places(plain, b"PRIVATE KEY"), *_places(marks, b"\1" * min(_WIDTHS))]
    done = 0
    for cue in sorted(cues):
        if cue >= done:
            start = max(done, cue - _LOOK_BACK)
            start = max(start - _LOOK_BACK, done, text.rfind("\n", done, start) + 1)
            lines, done = _read_block(text, start, cue)
            yield from ((first, last, "private key") for first, last in lines if first < last)


def _places(data: bytes, part: bytes) -> Iterator[int]:
    at = data.find(part)
    while at >= 0:
        yield at
        at = data.find(part, at + len(part))


def _read_block(text: str, start: int, cue: int) -> tuple[list[tuple[int, int]], int]:
    """The key's lines from `start` to the first line after the cue that is not a key's, and where that ends."""
    found: list[tuple[int, int]] = []
    unsure: list[tuple[int, int]] = []  # Short lines, which count if a key's line or the END line comes next.
    is_inside = is_added = False
    for line in re.compile(_LINE).finditer(text, start):
        if re.fullmatch(r"\\+[rn]|\W*", line[0]):
            continue
        marker = re.search(_MARKER, line[0]) if "PRIVATE KEY" in line[0] else None
        body = re.fullmatch(_BODY, line[0])
        if body:
            first, last = line.start() + body.start(1), line.start() + body.end(1)
            # A diff's plus is a letter of base64 too, but a key's lines have even lengths.
            if text[first] == "+" and text[first - 1 : first] in "\n" and (is_added or (last - first) % 2):
                first += 1
            is_encoded = _is_encoded(text[first:last])
            if (is_encoded and (is_inside or _is_full(text[first:last]))) or (is_inside and text[last - 1] == "="):
                found += [*(span for span in unsure if is_inside or _is_encoded(text[slice(*span)])), (first, last)]
                unsure, is_inside = [], True
            else:
                unsure = [*unsure[-3:], (first, last)]
        if marker and marker[1] == "END":
            found += [span for span in unsure if is_inside or _is_encoded(text[slice(*span)])]
        if marker or not body:
            found += _on_one_line(text, line) if marker else []
            unsure, is_added = [], bool(marker and marker[1] == "BEGIN" and line[0][0] == "+")
            is_inside = bool(marker) and re.search(r"BEGIN [A-Z0-9 ]{1,40}-----\W{0,9}$", line[0][-80:]) is not None
        if not is_inside and not unsure and line.end() > cue:
            return found, line.end()
    return found, len(text)


def _on_one_line(text: str, line: re.Match[str]) -> Iterator[tuple[int, int]]:
    """An unquoted shell variable turns a key's line breaks into spaces."""
    for marker in re.compile(_MARKER).finditer(text, *line.span()):
        body = re.compile(_SAME_LINE).match(text, marker.end(), line.end())
        if body and marker[1] == "BEGIN":
            yield body.span(1)


def _is_full(body: str) -> bool:
    return len(body.replace("\\", "")) in _WIDTHS and not body.isalpha() and body != body.upper()


def _is_encoded(body: str) -> bool:
    """Base64 has far more capitals than names and paths have."""
    sample = body[:80]
    return len(sample) >= 12 and sum(map(str.isupper, sample)) * 6 >= len(sample)
