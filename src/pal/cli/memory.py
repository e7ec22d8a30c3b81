"""`pal memory`: the notes that last across conversations."""

import contextlib
import time
from typing import TYPE_CHECKING

import click

from pal.cli.options import json_output
from pal.cli.output import at_terminal, echo, echo_json, tell

if TYPE_CHECKING:
    from pal.engine.project import Project
    from pal.engine.remembering import Listed

_TIMES = ("written_at", "used_at")


@click.group(invoke_without_command=True)
@json_output
@click.pass_context
def memory(context: click.Context, as_json: bool) -> None:
    """List, correct and forget the notes kept of what you say."""
    if context.invoked_subcommand is None:
        _show(None, as_json)


@memory.command("list")
@json_output
def list_notes(as_json: bool) -> None:
    """List this project's notes, the newest first."""
    _show(None, as_json)


@memory.command()
@click.argument("query", nargs=-1, required=True)
@json_output
def search(query: tuple[str, ...], as_json: bool) -> None:
    """Find notes, faded ones too."""
    from pal.base.text import valid_unicode

    _show(valid_unicode(" ".join(query)), as_json)


@memory.command()
@click.argument("text", nargs=-1, required=True)
@click.option("--global", "everywhere", is_flag=True, help="For every project, and not just this one.")
@json_output
def add(text: tuple[str, ...], everywhere: bool, as_json: bool) -> None:
    """Keep a note. It does not fade."""
    from pal.cli.calling import opened
    from pal.engine import remembering

    with opened() as project:
        note, replaced = remembering.add(project, " ".join(text), everywhere=everywhere)
    if as_json:
        echo_json({"note": note, "replaced": replaced}, times=_TIMES)
    else:
        tell("\n".join([f"Kept as {note.id}.", *(f"It takes the place of: {each.text}" for each in replaced)]))


@memory.command()
@click.argument("name", metavar="[ID]", required=False)
@click.argument("text", nargs=-1)
@json_output
def edit(name: str | None, text: tuple[str, ...], as_json: bool) -> None:
    """Reword a note. With no TEXT it opens in your editor, and with no ID they all do."""
    from pal.base.text import plural
    from pal.cli.calling import opened
    from pal.cli.dialog import user
    from pal.engine import remembering

    with opened() as project:
        old = remembering.find(project, name).text if name else remembering.as_text(project)
        if not (text or at_terminal()):
            raise click.UsageError("Give the new text.")
        with contextlib.nullcontext() if text else user().released():
            new = " ".join(text) or click.edit(old) or old
        if not name:
            changed = remembering.rewrite(project, old, new)
            echo_json({"changed": changed}) if as_json else tell(f"{plural(changed, 'note')} changed.")
            return
        note = remembering.edit(project, name, new)
    if as_json:
        echo_json({"note": note}, times=_TIMES)
    else:
        tell(f"{note.id} now reads: {note.text}")


@memory.command()
@click.argument("names", metavar="[ID]...", nargs=-1)
@click.option("--all", "every", is_flag=True, help="All that `pal memory list` shows.")
@click.option("--everywhere", is_flag=True, help="All notes, those of other projects too.")
@json_output
def forget(names: tuple[str, ...], every: bool, everywhere: bool, as_json: bool) -> None:
    """Delete notes for good, with the copies that were sent along with messages."""
    if bool(names) == (every or everywhere):
        raise click.UsageError("Give either the ids of notes, or --all.")
    from pal.base.text import listed, plural
    from pal.cli.calling import opened
    from pal.engine import remembering

    with opened() as project:
        gone = remembering.forget_everywhere(project) if everywhere else remembering.forget(project, names or None)
        others = project.store.notes.folders() if every else []
    if as_json:
        echo_json({"forgotten": gone}, times=_TIMES)
        return
    is_typed = any(note.source != "added" for note in gone)
    tell(
        f"Forgot {plural(len(gone), 'note')}."
        + " What you typed stays in its plan, until `pal plans delete`." * is_typed
        + f" Other projects still have notes: {listed(others)}. --everywhere forgets those too." * bool(others)
    )


def _show(query: str | None, as_json: bool) -> None:
    from pal.cli.calling import call
    from pal.engine import remembering

    async def found(project: "Project") -> "tuple[list[Listed], bool]":
        notes = remembering.notes(project) if query is None else await remembering.search(project, query)
        return notes, project.settings.memory.enabled

    notes, is_on = call(found)
    if as_json:
        echo_json({"notes": notes, "enabled": is_on}, times=_TIMES)
        return
    for note in notes:
        echo(_line(note))
    if not notes:
        tell("No note matches." if query is not None else "There are no notes. `pal memory add TEXT` keeps one.")
    if not is_on:
        tell("Notes are off (memory.enabled): none is kept or recalled.")


def _line(note: "Listed") -> str:
    marks = [note.source if note.source == "added" else f"plan {note.source[:8]}"]
    marks += ["every project"] * (note.dir is None) + ["faded"] * note.is_faded
    return f"{note.id}  {time.strftime('%Y-%m-%d', time.localtime(note.written_at))}  {note.text}  ({', '.join(marks)})"


COMMANDS = (memory,)
