"""What a command prints: to the standard streams, or into the session in which it was typed."""

import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from msgspec import Struct

    from pal.terminal.session import Session

PAUSED = 3  # The exit code of a command that waits for an answer.


def hosting() -> "Session | None":
    """The session in which this command was typed, if it was."""
    context = click.get_current_context(silent=True)
    return context.obj if context else None


def at_terminal() -> bool:
    return bool(sys.stdin and sys.stdin.isatty() and sys.stderr.isatty())


def has_screen() -> bool:
    return at_terminal() and sys.stdout.isatty()


def echo(text: str) -> None:
    from pal.base.text import printable

    session.out.echo(text) if (session := hosting()) else click.echo(printable(text))


def echo_rows(rows: Sequence[Sequence[str]], if_none: str = "", *, figures: bool = False) -> None:
    """In columns. With `figures`, all but the first are flush right."""
    import unicodedata

    def cells(text: str) -> int:
        return len(text) + sum(unicodedata.east_asian_width(each) in "WF" for each in text)

    widths = [max(map(cells, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        gaps = [" " * (width - cells(text)) for text, width in zip(row, widths, strict=True)]
        echo("  ".join(gaps[at] + text if figures and at else text + gaps[at] for at, text in enumerate(row)).rstrip())
    if if_none and not rows:
        tell(if_none)


def tell(text: str) -> None:
    from pal.base.text import printable

    session.tell(text) if (session := hosting()) else click.echo(printable(text), err=True)


def echo_json(value: "Struct | Mapping[str, object]", *, times: Collection[str] = ()) -> None:
    """One line of ASCII, so that no reader's idea of encodings or line breaks matters.

    `times` names the fields that hold seconds since 1970, which are printed as ISO 8601.
    """
    import json

    import msgspec

    fields = msgspec.to_builtins(value)
    echo(json.dumps(_with_iso_times(fields, times) if times else fields))


def _with_iso_times(value: Any, times: Collection[str]) -> Any:
    from pal.base.text import iso_time

    if isinstance(value, dict):
        return {
            name: (iso_time(each or 0) or None) if name in times else _with_iso_times(each, times)
            for name, each in value.items()
        }
    return [_with_iso_times(each, times) for each in value] if isinstance(value, list | tuple) else value


def echo_json_with(fields: dict[str, Any], name: str, items: Iterable[object]) -> None:
    """As `echo_json`, with a last field that is too long to hold in memory."""
    import json

    click.echo(json.dumps(fields | {name: []}).removesuffix("]}"), nl=False)
    for number, item in enumerate(items):
        click.echo(", " * bool(number) + json.dumps(item), nl=False)
    click.echo("]}")
