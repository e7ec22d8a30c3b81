"""How files and other material are set apart from the user's words in a request."""

import hashlib
import re
from collections.abc import Iterator

# What a stored output's name begins with, where a path is expected.
OUTPUT_HANDLE = "output:"
TURN_HANDLE = "turn:"  # And that of a turn of the conversation.
SKILL_HANDLE = "skill:"
_ESCAPES = str.maketrans({'"': "&quot;", "\n": " "})


def block(tag: str, text: str, **attributes: str) -> str:
    """The text goes in unchanged, so that edits can quote it. If it holds the closing tag, the tag gives way."""
    if f"</{tag}" in text:
        tag += "-" + hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]
    opening = "".join(f' {name}="{value.translate(_ESCAPES)}"' for name, value in attributes.items())
    return "\n".join([f"<{tag}{opening}>", text.removesuffix("\n"), f"</{tag}>"])


def blocks_in(text: str) -> Iterator[tuple[str, dict[str, str], str]]:
    """The tag, attributes and text of each block. Those inside another are its text."""
    opening, at = re.compile(r'^<(([a-z_]+)(?:-[0-9a-f]{8})?)((?: [a-z]+="[^"\n]*")*)>\n', re.MULTILINE), 0
    unclosed: set[str] = set()
    while found := opening.search(text, at):
        at = found.end()
        if found[1] in unclosed or (end := text.find(f"\n</{found[1]}>", at)) < 0:
            unclosed.add(found[1])
            continue
        pairs = re.findall(r'(\w+)="([^"]*)"', found[3])
        yield found[2], {name: value.replace("&quot;", '"') for name, value in pairs}, text[at:end] + "\n"
        at = end
