"""Commands on what the repository knows. They call no model."""

import contextlib
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from pal.cli.options import current_folder, from_here, json_output, use_whole_repository
from pal.cli.output import echo, echo_json, hosting, tell

if TYPE_CHECKING:
    from msgspec import Struct

    from pal.cli.screen import Screen
    from pal.engine.knowing import Knowledge
    from pal.engine.verifying import Tier

_path = click.argument("path", type=click.Path())
_base = click.argument("base", required=False)


@contextlib.contextmanager
def _known() -> Iterator["Knowledge"]:
    from pal.insight.worktree import glance_at

    use_whole_repository()
    glance = glance_at(current_folder())  # Before the imports, which take longer than git does.

    from pal.base.config import load_config
    from pal.base.signals import Notice, Signal
    from pal.engine.knowing import Knowledge, knowledge_of

    if session := hosting():
        yield Knowledge(session.project.index, session.project.store, session.project.emit, glance)
        return
    screens: list[Screen] = []

    def show(signal: Signal) -> None:  # Most runs have nothing to say, and skip these imports.
        from pal.cli.screen import Screen

        screens[:] = screens or [Screen()]
        screens[0](signal)

    if (config := load_config(current_folder())).warning:
        show(Notice(config.warning))
    with knowledge_of(current_folder(), config.settings, show, glance) as knowledge:
        yield knowledge


def _show(report: "Struct", as_json: bool) -> None:
    if as_json:
        echo_json(report)
    else:
        from pal.engine.report_text import as_text

        echo(as_text(report))


@click.command()
@_path
@json_output
def explain(path: str, as_json: bool) -> None:
    """Brief you on a file before you edit it."""
    with _known() as known:
        _show(known.explain(from_here(path)), as_json)


@click.command()
@_path
@json_output
def safe(path: str, as_json: bool) -> None:
    """Say how careful to be with a file."""
    with _known() as known:
        _show(known.briefing(from_here(path)).safety(), as_json)


@click.command()
@_path
@json_output
def plan(path: str, as_json: bool) -> None:
    """Give the steps, tests and checks for an edit to a file."""
    if " " in path and not (os.path.splitext(path)[1] or os.path.exists(current_folder() / path)):
        raise click.UsageError('This takes a file. To have a task planned, write `pal ask --plan "TASK"`.')
    with _known() as known:
        _show(known.briefing(from_here(path)).plan(), as_json)


@click.command("changed-now")
@json_output
def changed_now(as_json: bool) -> None:
    """List the uncommitted files, with their risk and tests."""
    with _known() as known:
        _show(known.changed_now(), as_json)


@click.command()
@_base
@json_output
def review(base: str | None, as_json: bool) -> None:
    """Weigh all that changed on this branch, the riskiest first.

    It compares with the merge base of BASE, by default the main branch, and includes the working tree.
    """
    with _known() as known:
        _show(known.review(base)[1], as_json)


@click.command()
@_base
@json_output
def handoff(base: str | None, as_json: bool) -> None:
    """Sum this branch up for whoever takes over."""
    with _known() as known:
        changes, reviewed = known.review(base)
        _show(changes.handoff(reviewed), as_json)


@click.command()
@click.argument("tier", type=click.Choice(["fast", "safe", "full"]), metavar="TIER")
@click.option("--base", metavar="BASE", help="What counts as changed, as for `pal review`.")
@json_output
def verify(tier: "Tier", base: str | None, as_json: bool) -> int:
    """Run the repository's own checks, and record the result.

    fast: the nearest tests. safe: linters, and all that the change could reach. full: everything.
    """
    from pal.cli.calling import call
    from pal.cli.screen import Screen
    from pal.engine import verifying
    from pal.engine.report_text import check_line

    use_whole_repository()
    done = call(lambda project: verifying.verify(project, tier, base), Screen(is_quiet=as_json))
    if as_json:
        echo_json(done)
    for each in [] if as_json else done.commands:
        tell(check_line(each))
    return int(bool(done.exit_code))


@click.group(invoke_without_command=True)
@json_output
@click.pass_context
def task(context: click.Context, as_json: bool) -> None:
    """Name a goal and its files, and see what strays from them."""
    if context.invoked_subcommand is None:
        context.invoke(show, as_json=as_json)


@task.command()
@click.argument("goal")
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path())
@json_output
def start(goal: str, paths: tuple[str, ...], as_json: bool) -> None:
    """Start a task, in place of the last. Its scope is files, folders or globs."""
    with _known() as known:
        _show(known.start_task(goal, list(map(from_here, paths))), as_json)


@task.command()
@json_output
def show(as_json: bool) -> None:
    """Show the task, and what changed inside and outside its scope."""
    with _known() as known:
        _show(known.task(), as_json)


@task.command()
@json_output
def clear(as_json: bool) -> None:
    """End the task."""
    with _known() as known:
        ended = known.end_task()
    echo_json(ended) if as_json else tell(f"Ended: {ended.goal}" if ended.goal else "There was no task.")


COMMANDS = (explain, safe, plan, changed_now, review, handoff, verify, task)
