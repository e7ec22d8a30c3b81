"""As many lines as one tool result may hold."""

from pal.base.errors import PalError
from pal.base.markup import block
from pal.base.text import lines_within

_FRAME_TOKENS = 80


def page(tag: str, name: str, lines: list[str], start: int | None, end: int | None, tokens: int) -> str:
    if not lines:
        return f"{name} is empty."
    start = max(start or 1, 1)
    wanted = lines[start - 1 : end if end and end > 0 else None]
    if not wanted:
        raise PalError(f"{name} has lines 1 to {len(lines)}. Ask for a range within them.")
    shown = lines_within(wanted, tokens - _FRAME_TOKENS) or wanted[:1]
    end = start + len(shown) - 1
    rest = f"\nIt has {len(lines)} lines; go on with start={end + 1}." if len(shown) < len(wanted) else ""
    return block(tag, "".join(shown), path=name, lines=f"{start}-{end}") + rest
