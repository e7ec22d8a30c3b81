"""What several commands share."""

import os
from pathlib import Path

import click

from pal.base.errors import UsageError

json_events = click.option("--json", "as_json", is_flag=True, help="Print JSON Lines events, ending with a result.")
json_output = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def _remember_project(context: click.Context, option: click.Parameter, given: str | None) -> None:
    if given is not None:
        context.meta["project"] = given


project_option = click.option(
    "--project",
    "-C",
    metavar="PATH",
    callback=_remember_project,
    expose_value=False,
    help="Work on this folder or zip file.",
)


def current_folder() -> Path:
    """The project: what `--project` names, or else the working folder."""
    meta = click.get_current_context().meta
    if "folder" not in meta:
        meta["folder"] = _named_folder(meta["project"]) if "project" in meta else _working_folder()
    return Path(meta["folder"])


def _named_folder(given: str) -> Path:
    path = Path(os.path.realpath(os.path.expanduser(given)))
    if path.is_dir():
        return path
    if not path.is_file():
        raise UsageError(f"There is no folder or zip file {given}. Check the path.")
    from pal.base.text import listed, printable
    from pal.documents.archive import unpack

    unpacked = unpack(path)
    left_out = f" Left out: {listed(unpacked.skipped)}." if unpacked.skipped else ""
    click.echo(printable(f"{given} is unpacked in {unpacked.folder}, and edits go there.{left_out}"), err=True)
    return unpacked.folder


def _working_folder() -> Path:
    try:
        return Path(os.path.realpath(Path.cwd()))
    except FileNotFoundError as error:
        raise UsageError("The current folder no longer exists. Move to one that does.") from error


def echo_json(value: object) -> None:
    """One line of ASCII, so that no reader's idea of encodings or line breaks matters."""
    import json

    import msgspec

    click.echo(json.dumps(msgspec.to_builtins(value)))
