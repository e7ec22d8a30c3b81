"""Calling an engine action from a command, and showing how it ended."""

import asyncio
import sys
from collections.abc import Awaitable, Callable
from typing import TypeVar

import click
import msgspec

from pal.base.config import load_config
from pal.base.errors import explain
from pal.base.settings import Settings
from pal.base.system import interrupt_on_termination
from pal.base.text import listed, printable
from pal.cli.options import current_folder, echo_json
from pal.cli.screen import Screen, echo_diff
from pal.engine.outcome import Outcome
from pal.engine.project import Project
from pal.engine.views import APPLY_SUBJECT

T = TypeVar("T")
EXIT_CODES = {"done": 0, "failed": 1, "paused": 3, "interrupted": 130}


def call(action: Callable[[Project], Awaitable[T]], screen: Screen, settings: Settings | None = None) -> T:
    async def in_project() -> T:
        with Project(current_folder(), settings or load_config().settings, screen) as project:
            return await action(project)

    interrupt_on_termination()
    try:
        return asyncio.run(in_project())
    finally:
        screen.end_line()


def advance(action: Callable[[Project], Awaitable[Outcome]], *, as_json: bool, if_idle: str = "") -> int:
    """Run an action that may pause. At a terminal the question is put at once; otherwise its id is printed."""
    screen = Screen(as_json=as_json)
    try:
        outcome = call(action, screen)
        while outcome.approval and not as_json and sys.stdin and sys.stdin.isatty() and sys.stderr.isatty():
            outcome = _put_to_user(outcome, screen)
    except (Exception, KeyboardInterrupt) as error:
        if as_json and not isinstance(error, BrokenPipeError):
            stopped = isinstance(error, KeyboardInterrupt)
            echo_json(
                Outcome(
                    "interrupted" if stopped else "failed",
                    usage=screen.usage,
                    model=screen.model,
                    thread=screen.thread,
                    error=None if stopped else explain(error),
                )
            )
        raise
    if as_json:
        echo_json(outcome)
    else:
        _summarise(msgspec.structs.replace(outcome, usage=screen.usage), screen, if_idle)
    return EXIT_CODES[outcome.status]


def _put_to_user(outcome: Outcome, screen: Screen) -> Outcome:
    from pal.engine.approvals import answer

    request = outcome.approval
    assert request is not None
    if request.subject.startswith(APPLY_SUBJECT):
        echo_diff(outcome.staged, err=True)
    click.echo(printable(f"{request.action}\n{request.reason} Go ahead? [y/N] "), nl=False, err=True)
    approved = sys.stdin.readline().strip().lower() in ("y", "yes")
    return call(lambda project: answer(project, request.id, approved=approved), screen)


def _summarise(outcome: Outcome, screen: Screen, if_idle: str) -> None:
    if usage := outcome.usage if outcome.usage.input_tokens else None:
        cached = f" ({usage.cache_read_tokens:,} cached)" if usage.cache_read_tokens else ""
        about = "about " if usage.estimated else ""
        screen.aside(f"{outcome.model}: {about}{usage.input_tokens:,} tokens in{cached}, {usage.output_tokens:,} out")
    if outcome.applied:
        screen.tell(f"Applied {listed(outcome.applied)}. `pal undo` takes it back.")
    if outcome.staged:
        files = listed([f"{each.path} (+{each.added} -{each.removed})" for each in outcome.staged])
        screen.tell(f"Staged: {files}. Review with `pal diff`, write with `pal apply`.")
    if request := outcome.approval:
        screen.tell(f"Approval needed for {request.action}\n{request.reason}")
        screen.tell(f"Answer with `pal approve {request.id}` or `pal deny {request.id}`.")
    if outcome.status == "interrupted":
        screen.tell("Cancelled.")
    if if_idle and not (outcome.applied or outcome.staged):
        screen.tell(if_idle)
