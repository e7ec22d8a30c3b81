"""How files and other material are set apart from the user's words in a request."""

# What a stored output's name begins with, where a path is expected.
OUTPUT_HANDLE = "output:"
_ESCAPES = str.maketrans({'"': "&quot;", "\n": " "})


def block(tag: str, text: str, **attributes: str) -> str:
    """The text goes in unchanged, so that edits can quote it."""
    opening = "".join(f' {name}="{value.translate(_ESCAPES)}"' for name, value in attributes.items())
    return "\n".join([f"<{tag}{opening}>", text.removesuffix("\n"), f"</{tag}>"])
