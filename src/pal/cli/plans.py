"""`pal plans`: a folder's plans, and the current one's steps, branches and history."""

import time
from typing import TYPE_CHECKING

import click

from pal.cli import loaded
from pal.cli.options import autonomy_option, chosen, json_events, json_output, limit_option, model_options
from pal.cli.output import echo, echo_json, echo_rows, tell

if TYPE_CHECKING:
    from pal.base.settings import Autonomy
    from pal.engine.plans import Plan
    from pal.engine.rewind import Rewind

_latest = limit_option(20)
_even_staged = click.option("--yes", "-y", is_flag=True, help="Even if it has staged edits.")


@click.group(invoke_without_command=True)
@_latest
@json_output
@click.pass_context
def plans(context: click.Context, limit: int, as_json: bool) -> None:
    """Plans, with their steps, loaded files, branches and history.

    A plan holds conversations and their staged edits. PLAN is a name, or the start of an id.
    """
    if context.invoked_subcommand is None:
        context.invoke(list_plans, limit=limit, as_json=as_json)


@plans.command("list")
@_latest
@click.option("--everywhere", is_flag=True, help="Those of every folder.")
@json_output
def list_plans(limit: int, everywhere: bool, as_json: bool) -> None:
    """List this folder's plans, the last used first."""
    from msgspec.structs import asdict

    from pal.cli.calling import opened
    from pal.engine import plans

    if everywhere:
        placed, _ = plans.page_of(None, 0, limit)
        if as_json:
            echo_json({"plans": [asdict(plan) | {"dir": str(folder)} for folder, plan in placed]}, times=["used_at"])
        else:
            echo_rows([(_row(plan), str(folder)) for folder, plan in placed], "There are no plans.")
        return
    with opened() as project:
        found = plans.plans(project, limit)
    if as_json:
        echo_json({"plans": found}, times=["used_at"])
    elif found:
        echo("\n".join(f"{'*' if plan.is_current else ' '} {_row(plan)}" for plan in found))
    else:
        tell("This folder has no plan yet. `pal ask MESSAGE` starts one.")


@plans.command()
@click.argument("name", required=False)
@json_output
def new(name: str | None, as_json: bool) -> None:
    """Start an empty plan, and make it the current one."""
    from pal.cli.calling import opened
    from pal.engine import plans

    with opened() as project:
        _report(plans.new(project, name), "Started the plan {}.", as_json)


@plans.command()
@json_output
def current(as_json: bool) -> None:
    """Show the current plan."""
    from pal.cli.calling import opened
    from pal.engine import plans

    with opened() as project:
        plan = plans.current(project)
    if as_json:
        echo_json(plan, times=["used_at"])
        return
    parts = {"Branch": plan.branch, "Staged": ", ".join(plan.staged), "Checks": "; ".join(plan.checks)}
    echo("\n".join([_row(plan), *(f"{name}: {value}" for name, value in parts.items() if value), *_steps(plan)]))


@plans.command()
@click.argument("names", metavar="[PLAN] NAME", nargs=-1, required=True)
@json_output
def rename(names: tuple[str, ...], as_json: bool) -> None:
    """Name a plan; by default the current one."""
    from pal.cli.calling import opened
    from pal.engine import plans

    if len(names) > 2:
        raise click.UsageError("Give a plan and its new name; quote a name with spaces.")
    with opened() as project:
        _report(plans.rename(project, *reversed(names)), "The plan is now called {}.", as_json)


@plans.command()
@click.argument("plan")
@json_output
def resume(plan: str, as_json: bool) -> None:
    """Make a plan the current one."""
    from pal.cli.calling import opened
    from pal.engine import plans

    with opened() as project:
        _report(plans.resume(project, plan), "Resumed {}. `pal ask --continue` goes on with its conversation.", as_json)


@plans.command()
@click.argument("plan")
@_even_staged
@json_output
def delete(plan: str, yes: bool, as_json: bool) -> None:
    """Delete a plan for good, with its history and undo. Its id does from any folder."""
    from pal.cli.calling import opened
    from pal.engine import plans

    with opened() as project:
        _report(plans.delete(project, plan, even_staged=yes), "Deleted the plan {}.", as_json)


@plans.command()
@json_output
def steps(as_json: bool) -> None:
    """Show the steps that Plan wrote, and which are built."""
    from pal.cli.calling import opened
    from pal.engine import plans

    with opened() as project:
        plan = plans.current(project)
    if as_json:
        echo_json({"steps": plan.steps})
    elif plan.steps:
        echo("\n".join(_steps(plan)))
    else:
        tell("The current plan has no steps. `pal ask --plan TASK` writes some.")


@plans.command("continue")
@click.argument("step", metavar="[STEP|all]", required=False)
@model_options
@autonomy_option
@json_events
def build_steps(step: str | None, autonomy: "Autonomy | None", as_json: bool) -> int:
    """Build the next step, a given one, or all."""
    if step not in (None, "all") and not (step and step.isdecimal() and len(step) < 9):
        raise click.UsageError("Give a step's number, or all.")
    from pal.cli.calling import advance
    from pal.engine import turns

    choices, number = chosen(autonomy), int(step) if step and step != "all" else None
    return advance(
        lambda project: turns.build_steps(project, choices, number=number, every=step == "all"),
        as_json=as_json,
    )


@plans.command()
@json_output
def branches(as_json: bool) -> None:
    """List the current plan's branches."""
    from pal.base.text import plural
    from pal.cli.calling import opened
    from pal.engine import plans

    with opened() as project:
        found = plans.branches(project)
    if as_json:
        echo_json({"branches": found})
    for branch in [] if as_json else found:
        staged = f", {plural(len(branch.staged), 'file')} staged" * bool(branch.staged)
        echo(f"{'*' if branch.is_current else ' '} {branch.name}  ({plural(branch.messages, 'message')}{staged})")


@plans.command()
@click.argument("branch")
@json_output
def checkout(branch: str, as_json: bool) -> None:
    """Switch to a branch. A new one starts as a copy."""
    from pal.cli.calling import call
    from pal.engine import plans

    is_new = call(lambda project: plans.checkout(project, branch))
    if as_json:
        echo_json({"branch": branch, "is_new": is_new})
    else:
        tell(f"On the new branch {branch}, a copy of the one before." if is_new else f"On the branch {branch}.")


@plans.command("delete-branch")
@click.argument("branch")
@_even_staged
@json_output
def delete_branch(branch: str, yes: bool, as_json: bool) -> None:
    """Delete a branch other than the current one."""
    from pal.cli.calling import call
    from pal.engine import plans

    call(lambda project: plans.delete_branch(project, branch, even_staged=yes))
    if as_json:
        echo_json({"deleted": branch})
    else:
        tell(f"Deleted the branch {branch}.")


@plans.command()
@json_output
def log(as_json: bool) -> None:
    """List what happened on this branch, numbered for rewind."""
    from pal.base.text import listed
    from pal.cli.calling import opened
    from pal.engine import rewind

    with opened() as project:
        entries = rewind.log(project)
    if as_json:
        echo_json({"entries": entries}, times=["at"])
    elif not entries:
        tell("Nothing has happened in this plan yet.")
    for entry in [] if as_json else entries:
        staged = f"  (staged {listed(entry.staged)})" * bool(entry.staged)
        echo(f"{entry.number:>3}  {_when(entry.at)}  {entry.kind:<8}  {entry.text}{staged}")


@plans.command()
@json_output
def convo(as_json: bool) -> None:
    """Print this branch's conversation."""
    from pal.cli.calling import opened
    from pal.engine import rewind

    with opened() as project:
        said = rewind.conversation(project)
    if as_json:
        echo_json({"messages": said})
    elif not said:
        tell("Nothing has been said in this plan yet.")
    openings = {"user": "\nYou: ", "tool": "  > ", "": "\n--- a fresh conversation ---"}
    for at, each in enumerate([] if as_json else said):
        echo((openings.get(each.who, f"{each.who.title()}: ") + each.text).lstrip("\n" * (at == 0)))


@plans.command()
@click.argument("number", metavar="[N]", type=int, required=False)
@click.option("--code", is_flag=True, help="Only the staged edits, and the files that the plan wrote since.")
@click.option("--conversation", is_flag=True, help="Only the conversation.")
@click.option("--undo", is_flag=True, help="Take back the latest rewind.")
@json_output
def rewind(number: int | None, code: bool, conversation: bool, undo: bool, as_json: bool) -> None:
    """Go back to before the latest message, or to entry N of the log."""
    if undo and (number is not None or code or conversation):
        raise click.UsageError("--undo takes nothing else.")
    from pal.cli.calling import call
    from pal.engine import rewind

    both = code == conversation
    done = call(
        lambda project: (
            rewind.undo_rewind(project)
            if undo
            else rewind.rewind(project, number, code=code or both, conversation=conversation or both)
        )
    )
    if as_json:
        echo_json(done)
    else:
        _report_rewind(done, undo)


def _report_rewind(done: "Rewind", is_undo: bool) -> None:
    from pal.base.text import listed, plural, shorten

    what = " and ".join(["the code"] * done.code + ["the conversation"] * done.conversation)
    tell(f"Took back the rewind of {what}." if is_undo else f"Rewound {what}. `pal plans rewind --undo` takes it back.")
    if done.messages:
        tell(f"Took back {plural(len(done.messages), 'message')}, from: {shorten(done.messages[0], 60)}")
    lists = {"Restored": done.restored, "Left alone, as you changed them since": done.left_alone, "Staged": done.staged}
    for label, paths in lists.items():
        if paths:
            tell(f"{label}: {listed(paths)}.")
    if done.kept_as:
        tell(f"What was said and staged since the rewind is on the branch {done.kept_as}.")


def _report(plan: "Plan", sentence: str, as_json: bool) -> None:
    if as_json:
        echo_json(plan, times=["used_at"])
    else:
        tell(sentence.format(plan.name or plan.id[:8]))


def _row(plan: "Plan") -> str:
    from pal.base.text import plural

    facts = [
        plan.staged and f"{plural(len(plan.staged), 'file')} staged",
        plan.steps and f"{sum(step.built for step in plan.steps)} of {plural(len(plan.steps), 'step')} built",
        plan.loaded and f"{plan.loaded} loaded",
        plan.is_open and "open in another Pal",
    ]
    about = ", ".join(str(fact) for fact in facts if fact)
    what = ": ".join(filter(None, [plan.name, plan.title])) or "no message yet"
    return f"{plan.id[:8]}  {_when(plan.used_at)}  {what}{f'  ({about})' * bool(about)}"


def _steps(plan: "Plan") -> list[str]:
    return [f"[{'x' if step.built else ' '}] {step.number}. {step.text}" for step in plan.steps]


def _when(at: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(at))


for command in loaded.COMMANDS:
    plans.add_command(command)
COMMANDS = (plans,)
