"""Commands that advance a conversation."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from pal.cli.options import (
    SHELL_WORDS,
    autonomy_option,
    chosen,
    from_here,
    json_events,
    model_options,
    shell_text,
    tell,
)

if TYPE_CHECKING:
    from pal.base.settings import Autonomy


@click.command()
@click.argument("message", nargs=-1)
@click.option("--plan", is_flag=True, help="Write numbered steps, and change nothing.")
@click.option("--build", is_flag=True, help="Stage edits for review.")
@click.option("--continue", "-c", "resume", is_flag=True, help="Go on with the current plan's conversation.")
@click.option("--file", "-f", "files", multiple=True, metavar="PATH", help="Attach a file; - waits for stdin.")
@click.option("--schema", metavar="FILE", help="Answer in JSON that fits this JSON Schema.")
@model_options
@autonomy_option
@json_events
def ask(
    message: tuple[str, ...],
    plan: bool,
    build: bool,
    resume: bool,
    files: tuple[str, ...],
    schema: str | None,
    autonomy: "Autonomy | None",
    as_json: bool,
) -> int:
    """Ask about the code, plan a change, or build it.

    @PATH in MESSAGE attaches a file or an image. Piped input is attached too, or is the message if there is no other.
    """
    if plan and build:
        raise click.UsageError("Choose one of --plan and --build.")
    from pal.base.signals import Notice
    from pal.cli.session import advance
    from pal.cli.stdin import read_stdin
    from pal.engine import turns
    from pal.engine.outcome import Outcome
    from pal.engine.project import Project

    text = "" if message == ("-",) else " ".join(message)
    stdin = read_stdin(wait="-" in files or message == ("-",), expected=not (message or resume))
    agent = "plan" if plan else "build" if build else None
    paths = [from_here(path) for path in files if path != "-"]
    turn = turns.Turn(text, paths, stdin or b"", agent, chosen(autonomy), resume, Path(schema) if schema else None)

    async def action(project: Project) -> Outcome:
        if stdin is None:
            project.emit(Notice("Nothing came on stdin, so Pal went on without it. `--file -` waits for a slow pipe."))
        return await turns.ask(project, turn)

    return advance(action, as_json=as_json, holds_answer=bool(schema))


@click.command(context_settings=SHELL_WORDS)
@click.argument("words", metavar="COMMAND...", nargs=-1, required=True)
@click.option("--tries", type=click.IntRange(1, 3), default=3, help="Fixes to try (default: 3).")
@model_options
@autonomy_option
@json_events
def debug(
    words: tuple[str, ...],
    tries: int,
    autonomy: "Autonomy | None",
    as_json: bool,
) -> int:
    """Run a command and, while it fails, have Build propose fixes."""
    from pal.cli.session import advance
    from pal.engine import turns

    choices = chosen(autonomy)
    return advance(lambda project: turns.debug(project, shell_text(words), choices, tries), as_json=as_json)


def _answer(approval_id: str | None, as_json: bool, *, approved: bool, always: bool = False) -> int:
    from pal.cli.session import advance
    from pal.engine.approvals import answer

    return advance(lambda project: answer(project, approval_id, approved=approved, always=always), as_json=as_json)


@click.command()
@click.argument("approval_id", metavar="[ID]", required=False)
@click.option("--always", is_flag=True, help="And always allow isolated, offline commands in this folder.")
@json_events
def approve(approval_id: str | None, always: bool, as_json: bool) -> int:
    """Say yes to a paused step, and go on."""
    return _answer(approval_id, as_json, approved=True, always=always)


@click.command()
@click.argument("approval_id", metavar="[ID]", required=False)
@json_events
def deny(approval_id: str | None, as_json: bool) -> int:
    """Say no to a paused step, and go on without it."""
    return _answer(approval_id, as_json, approved=False)


@click.command()
def cancel() -> None:
    """Stop this folder's running or paused turn."""
    from pal.cli.session import call
    from pal.engine import turns

    tell("Cancelled." if call(turns.cancel) else "Nothing was running.")


COMMANDS = (ask, debug, approve, deny, cancel)
