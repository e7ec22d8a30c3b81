"""What several commands share."""

import os
from pathlib import Path

import click

from pal.base.errors import UsageError

json_events = click.option("--json", "as_json", is_flag=True, help="Print JSON Lines events, ending with a result.")
json_output = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def current_folder() -> Path:
    try:
        return Path(os.path.realpath(Path.cwd()))
    except FileNotFoundError as error:
        raise UsageError("The current folder no longer exists. Move to one that does.") from error


def echo_json(value: object) -> None:
    """One line of ASCII, so that no reader's idea of encodings or line breaks matters."""
    import json

    import msgspec

    click.echo(json.dumps(msgspec.to_builtins(value)))
