"""Commands that advance a conversation."""

import os
from typing import TYPE_CHECKING

import click

from pal.cli.options import json_events

if TYPE_CHECKING:
    from pal.base.settings import Autonomy


@click.command()
@click.argument("message", nargs=-1)
@click.option("--plan", is_flag=True, help="Write numbered steps, and change nothing.")
@click.option("--build", is_flag=True, help="Stage edits for review.")
@click.option("--continue", "-c", "resume", is_flag=True, help="Go on with this folder's latest conversation.")
@click.option("--file", "-f", "files", multiple=True, metavar="PATH", help="Attach a file; - waits for stdin.")
@click.option("--provider", metavar="P", help="Such as ollama, openai or custom.")
@click.option("--model", "-m", metavar="[P:]M", help="The model. A bare name is Ollama's.")
@click.option(
    "--autonomy",
    type=click.Choice(["none", "basic", "plus", "semi", "full"]),
    help="none, basic: no commands. plus, semi: commands ask. full: commands run and edits apply unasked.",
)
@json_events
def ask(
    message: tuple[str, ...],
    plan: bool,
    build: bool,
    resume: bool,
    files: tuple[str, ...],
    provider: str | None,
    model: str | None,
    autonomy: "Autonomy | None",
    as_json: bool,
) -> int:
    """Ask about the code, plan a change, or build it.

    @PATH in MESSAGE attaches a file. Piped input is attached too, or is the message if there is no other.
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
    paths = [os.path.abspath(path) if os.path.isfile(path) else path for path in files if path != "-"]
    turn = turns.Turn(text, paths, stdin or b"", agent, provider, model, autonomy, resume)

    async def action(project: Project) -> Outcome:
        if stdin is None:
            project.emit(Notice("Nothing came on stdin, so Pal went on without it. `--file -` waits for a slow pipe."))
        return await turns.ask(project, turn)

    return advance(action, as_json=as_json)


def _answer(approval_id: str | None, as_json: bool, *, approved: bool) -> int:
    from pal.cli.session import advance
    from pal.engine.approvals import answer

    return advance(lambda project: answer(project, approval_id, approved=approved), as_json=as_json)


@click.command()
@click.argument("approval_id", metavar="[ID]", required=False)
@json_events
def approve(approval_id: str | None, as_json: bool) -> int:
    """Say yes to a paused step, and go on."""
    return _answer(approval_id, as_json, approved=True)


@click.command()
@click.argument("approval_id", metavar="[ID]", required=False)
@json_events
def deny(approval_id: str | None, as_json: bool) -> int:
    """Say no to a paused step, and go on without it."""
    return _answer(approval_id, as_json, approved=False)


@click.command()
def cancel() -> None:
    """Stop this folder's running or paused turn."""
    from pal.cli.screen import Screen
    from pal.cli.session import call
    from pal.engine import turns

    screen = Screen()
    screen.tell("Cancelled." if call(turns.cancel, screen) else "Nothing was running.")


COMMANDS = (ask, approve, deny, cancel)
