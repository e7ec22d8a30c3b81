"""`pal agent NAME TASK`: one task for any agent."""

from typing import Any

import click

from pal.base.errors import NotFoundError, UsageError, nearest
from pal.cli.options import (
    autonomy_option,
    chosen,
    current_folder,
    from_here,
    json_events,
    model_options,
    names_a_project,
)
from pal.cli.output import tell
from pal.cli.table import with_shared_options
from pal.cli.unattended import stored, works_on_files


@with_shared_options
@click.command("NAME")
@click.argument("name")
@click.argument("message", metavar="TASK...", nargs=-1)
@click.option("--file", "-f", "files", multiple=True, metavar="PATH", help="Attach a file. A zip is the project.")
@click.option("--continue", "-c", "resume", is_flag=True, help="Go on with its latest conversation.")
@model_options
@autonomy_option
@json_events
@click.pass_context
def agent_task(
    context: click.Context, /, name: str, message: tuple[str, ...], files: tuple[str, ...], **how: Any
) -> int:
    """Give an agent one task. Its edits are staged."""
    from pal.cli import ask, runs, talks
    from pal.runtime.agents import Agents

    with stored() as store:
        try:
            agent = Agents(store).get(name)
        except NotFoundError as error:
            commands = getattr(context.parent and context.parent.command, "commands", ())
            meant = nearest(name, commands, cutoff=0.7)
            raise (
                NotFoundError(f"There is no agent or command {name}. Did you mean {meant}?") if meant else error
            ) from None
    zips = [each for each in files if each.lower().endswith(".zip")]
    if zips and (zips[1:] or names_a_project() or not (works_on_files(agent) or agent.workflow)):
        raise UsageError("A zip is worked on as the project: it takes an agent that reads files, and no other project.")
    if zips:
        context.meta["project"] = from_here(zips[0])
        current_folder()
        tell(f"Add `-C {zips[0]}` to `pal diff`, `pal apply` and the like. The zip itself stays as it is.")
    files = tuple(each for each in files if each not in zips)
    if agent.is_mode:
        code = context.invoke(ask.ask, message=message, files=files, plan=name == "plan", build=name == "build", **how)
    elif agent.workflow is None:
        code = talks.talk_to(name, message=message, files=files, topic=None, which=None, at_once=True, **how)
    elif files or how.pop("resume"):
        raise UsageError(f"{name} is a workflow, which takes only its input: text, JSON or @FILE.")
    else:
        code = context.invoke(runs.create, agent=name, given=" ".join(message) or "{}", model=chosen().model, **how)
    return int(code)
