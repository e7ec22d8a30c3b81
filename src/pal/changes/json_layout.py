"""Replacing parts of a JSON text, while every other character stays as its writer spelled it."""

import json
import re

from msgspec import Struct

_SPACE = re.compile(r"[ \t\r\n]*")
_COLON = re.compile(r"[ \t\r\n]*:[ \t\r\n]*")
_GAP = re.compile(r"[ \t\r\n]*,?[ \t\r\n]*")
_ESCAPED_NON_ASCII = re.compile(r"(?<!\\)(?:\\\\)*\\u(?!00[0-7])")
_SURROGATE = re.compile("[\ud800-\udfff]")
_DECODER = json.JSONDecoder(strict=False)


class Entry(Struct, frozen=True):
    """A member of an object or, with no key, an item of an array."""

    value: str
    key: str = ""
    label: str = ""  # The key and its colon, as spelled.

    def with_value(self, value: str) -> "Entry":
        return Entry(value, self.key, self.label)


class Container(Struct, frozen=True):
    """An object or an array. `opening` and `closing` are its brackets, with the spaces on both sides of them."""

    opening: str
    entries: list[Entry]
    gaps: list[str]
    closing: str

    def member(self, key: str) -> Entry:
        """Of repeated keys, the last one counts."""
        return next(entry for entry in reversed(self.entries) if entry.key == key)

    def margin(self) -> str:
        """The indentation of its entries, where each has a line."""
        return self.opening.rpartition("\n")[2] if "\n" in self.opening.lstrip() else ""


class Style(Struct, frozen=True):
    indent: str | None
    comma: str
    colon: str
    ascii_only: bool

    def spell(self, value: object, margin: str = "") -> str:
        """A value for a line that is indented by `margin`."""
        text = json.dumps(value, indent=self.indent, separators=(self.comma, self.colon), ensure_ascii=self.ascii_only)
        return _SURROGATE.sub(lambda found: json.dumps(found[0])[1:-1], text).replace("\n", "\n" + margin)

    def member(self, key: str, value: object, margin: str) -> Entry:
        return Entry(self.spell(value, margin), key, self.spell(key) + self.colon)

    def refilled(self, container: Container, entries: list[Entry], margin: str) -> str:
        """The container with other entries. `margin` is the indentation of the line on which it opens."""
        opening, closing = container.opening, container.closing
        if not entries:
            return opening.strip() + closing.strip() if container.entries else opening + closing
        if not container.entries and self.indent is not None:
            opening, closing = f"{opening.strip()}\n{margin}{self.indent}", f"\n{margin}{closing.strip()}"
        _, line_break, inner = opening.lstrip().rpartition("\n")
        usual = container.gaps[-1] if container.gaps else f",\n{inner}" if line_break else self.comma
        gaps = ["", *container.gaps, *[usual] * len(entries)]
        body = "".join(gap + entry.label + entry.value for gap, entry in zip(gaps, entries, strict=False))
        return opening + body + closing


def value_of(text: str) -> object:
    return _DECODER.decode(text)


def take_apart(text: str) -> Container:
    """`text` must be a valid object or array."""
    bracket = _after(_SPACE, text, 0)
    at = _after(_SPACE, text, bracket + 1)
    opening, entries, gaps, end = text[:at], [], [], at
    while text[at] not in "]}":
        key, start = "", at
        if text[bracket] == "{":
            key, key_end = _DECODER.raw_decode(text, at)
            start = _after(_COLON, text, key_end)
        _, end = _DECODER.raw_decode(text, start)
        entries.append(Entry(text[start:end], key, text[at:start]))
        at = _after(_GAP, text, end)
        gaps.append(text[end:at])
    return Container(opening, entries, gaps[:-1], text[end:])


def style_of(text: str, top: Container) -> Style:
    """Judged by the outermost object, `top`, which must have a member."""
    indent = top.margin() if "\n" in top.opening.lstrip() else None
    comma = "," if indent is not None or not top.gaps else top.gaps[0]
    colon = top.entries[0].label.rpartition('"')[2]
    return Style(indent, comma, colon, text.isascii() and _ESCAPED_NON_ASCII.search(text) is not None)


def _after(pattern: re.Pattern[str], text: str, start: int) -> int:
    return found.end() if (found := pattern.match(text, start)) else start
