"""How files and other material are set apart from the user's words in a request."""

import hashlib

# What a stored output's name begins with, where a path is expected.
OUTPUT_HANDLE = "output:"
_ESCAPES = str.maketrans({'"': "&quot;", "\n": " "})


def block(tag: str, text: str, **attributes: str) -> str:
    """The text goes in unchanged, so that edits can quote it. If it holds the closing tag, the tag gives way."""
    if f"</{tag}" in text:
        tag += "-" + hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]
    opening = "".join(f' {name}="{value.translate(_ESCAPES)}"' for name, value in attributes.items())
    return "\n".join([f"<{tag}{opening}>", text.removesuffix("\n"), f"</{tag}>"])
