"""Styled text as the terminal's escape codes. Only its sixteen colours are used, so that any theme stays readable."""

import os

from rich.console import Console, RenderableType
from rich.text import Text

from pal.base.text import printable

AGENT_COLOURS = {"ask": "cyan", "plan": "magenta", "build": "yellow"}
_CONSOLE = Console(
    force_terminal=True,
    color_system="standard",
    no_color=bool(os.environ.get("NO_COLOR")),
    highlight=False,
    markup=False,
    emoji=False,
    legacy_windows=False,
)


def styled(text: str, style: str = "") -> Text:
    """Whoever wrote the text, it cannot drive the terminal."""
    return Text(printable(text).expandtabs(4), style)


def unwrapped(text: Text) -> str:
    """The terminal folds it, and so copies it as it was."""
    with _CONSOLE.capture() as captured:
        _CONSOLE.print(text, soft_wrap=True, end="")
    return captured.get()


def wrapped(text: Text, width: int, first: Text | None = None, rest: Text | None = None) -> list[str]:
    """Folded at words, behind these margins."""
    first = first or Text()
    rest = rest or Text(" " * first.cell_len)
    lines = text.wrap(_CONSOLE, max(width - first.cell_len, 10), overflow="fold")
    for line in lines:
        line.rstrip()
    return [unwrapped(Text.assemble(rest if at else first, line)) for at, line in enumerate(lines)]


def clipped(text: Text, width: int) -> str:
    """On one line."""
    line = Text(" ").join(text.split("\n"))
    line.truncate(width, overflow="ellipsis")
    return unwrapped(line)


def laid_out(thing: RenderableType, width: int) -> list[str]:
    rows = _CONSOLE.render_lines(thing, _CONSOLE.options.update_width(width), pad=False)
    lines = [Text.assemble(*((segment.text, segment.style or "") for segment in row)) for row in rows]
    for line in lines:
        line.rstrip()
    return list(map(unwrapped, lines))


def columns(rows: list[tuple[str, str]], width: int, style: str = "cyan", least: int = 0) -> list[str]:
    """Names, and beside each a text that folds in its own column."""
    left = min(least or max(len(name) for name, _ in rows), width // 2 - 4)
    lines = []
    for name, text in rows:
        if len(name) > left:
            lines.append(unwrapped(styled(f"  {name}", style)))
        lines += wrapped(styled(text), width, styled(f"  {name * (len(name) <= left):<{left}}  ", style))
    return lines
