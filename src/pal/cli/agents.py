"""Commands that make and change agents."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pal.base.errors import UsageError
from pal.cli.agent_task import agent_task
from pal.cli.options import json_output
from pal.cli.output import at_terminal, echo, echo_json, echo_rows, tell
from pal.cli.talks import agent_chat
from pal.cli.unattended import stored

if TYPE_CHECKING:
    from pal.engine.agent import Agent
    from pal.store.store import Store

_name = click.argument("name")
_source = click.option(
    "--from", "source", type=click.Path(path_type=Path), help="An agent's folder, or a file of its fields."
)
_USUAL_TOOLS = ["search", "read", "edit", "write", "run", "delegate", "delegation", "live"]
_TEMPLATES = ["basic", "research", "tool-use", "connector", "personal", "scheduled", "approval"]


@click.command()
@_name
@click.option(
    "--template", "-t", type=click.Choice(_TEMPLATES), default="basic", show_default=True, help="What it starts as."
)
@json_output
def init(name: str, template: str, as_json: bool) -> None:
    """Make an agent from a template."""
    from pal.runtime.agent_files import read_folder
    from pal.runtime.agents import Agents, template_folder

    with stored() as store:
        Agents(store).check_free(name)
        _save(store, read_folder(folder := template_folder(template), name), folder, is_new=True, as_json=as_json)


class _OrAnAgent(click.Group):
    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] in self.commands or args[0].startswith("-") or ctx.resilient_parsing:
            return super().resolve_command(ctx, args)
        return "", agent_task, args


@click.group("agent", cls=_OrAnAgent, subcommand_metavar="NAME TASK... | COMMAND [ARGS]...")
def agent_group() -> None:
    """Give an agent a task, or make and change your own.

    \b
    pal agent coding "add a discount" --file shop.zip
    pal agent docs "what is the notice period?" --file contract.pdf
    """


agent_group.add_command(agent_chat)


@agent_group.command()
@_name
@click.option("--describe", metavar="TEXT", help="Have the model draft it, for you to edit before it is saved.")
@click.option("--yes", "-y", is_flag=True, help="Save the model's draft as it is.")
@_source
@click.option("--prompt", metavar="TEXT", help="Its system prompt.")
@click.option("--description", metavar="TEXT", help="What it does, in one line.")
@click.option("--model", "-m", metavar="[P:]M", help="Its model, or a capability.")
@click.option("--tool", "tools", multiple=True, metavar="NAME", help="In place of the usual ones; none for no tool.")
@click.option("--connector", "connectors", multiple=True, metavar="NAME", help="A connector that it may use.")
@click.option("--workflow", type=click.Path(path_type=Path), help="A graph in YAML or JSON.")
@json_output
def create(name: str, describe: str | None, yes: bool, source: Path | None, as_json: bool, **given: Any) -> None:
    """Make an agent from a description, files or options."""
    from pal.engine.agent import FILE_NAME
    from pal.runtime import agent_files
    from pal.runtime.agents import Agents

    fields = {key: value for key, value in given.items() if value}
    fields |= {"systemPrompt": fields.pop("prompt")} if "prompt" in fields else {}
    if not (describe is not None or source or {"tools", "connectors", "workflow"} & {*fields}):
        fields["tools"] = _USUAL_TOOLS
    fields |= {"tools": []} if fields.get("tools") == ("none",) else {}
    fields |= {"workflow": agent_files.read_fields(fields["workflow"])} if "workflow" in fields else {}
    with stored() as store:
        Agents(store).check_free(name)
        if source and source.is_dir() and not (fields or describe):
            return _save(store, agent_files.read_folder(source, name), source, is_new=True, as_json=as_json)
        begun = _drafted(name, describe, fields.get("model")) if describe is not None else _fields_at(source, name)
        plain = {} if {"systemPrompt", "workflow"} & {*begun, *fields} else {"systemPrompt": f"You are {name}."}
        agent = agent_files.agent_from(plain | begun | fields | {"name": name})
        if describe is None or yes:
            return _save(store, agent, None, is_new=True, as_json=as_json)
        agent_files.write_folder(draft := _draft_folder(name), agent)
        if _has_editor():
            return _edit(store, name, draft, FILE_NAME, is_new=True, as_json=as_json)
        echo_json(agent) if as_json else echo(agent_files.texts_of(agent)[FILE_NAME].rstrip())
        return tell(f"This draft is not saved yet. Edit it in {draft}, then: pal agent create {name} --from {draft}")


@agent_group.command("list")
@json_output
def list_agents(as_json: bool) -> None:
    """List the agents."""
    from pal.base.text import shorten
    from pal.runtime.agents import Agents
    from pal.runtime.listings import ListedAgent

    with stored() as store:
        found = [ListedAgent.of(*each) for each in Agents(store).each(Agents(store).names()).items()]
    if as_json:
        return echo_json({"agents": found})
    kinds = [
        "built in" if each.built_in else "workflow" * each.has_workflow or "BROKEN" * bool(each.error) for each in found
    ]
    return echo_rows(
        [(e.name, kind, e.error or shorten(e.description, 100)) for e, kind in zip(found, kinds, strict=True)]
    )


@agent_group.command()
@_name
@json_output
def show(name: str, as_json: bool) -> None:
    """Show an agent, and what it still lacks."""
    from pal.engine.agent import MEMORY_FILE
    from pal.engine.named import memory_of
    from pal.runtime.agent_files import texts_of
    from pal.runtime.agents import Agents, folder_of

    with stored() as store:
        agent = Agents(store).get(name)
        if as_json:
            return echo_json(agent)
        for file, text in reversed(texts_of(agent).items()):
            echo(f"# {folder_of(name) / file}\n{text}")
        if memory := memory_of(agent, lambda notice: None):
            echo(f"# {folder_of(name) / MEMORY_FILE}\n{memory}")
        return _advise(store, agent)


@agent_group.command()
@_name
@click.option("--workflow", "of_workflow", is_flag=True, help="Edit its workflow, and not agent.md.")
@click.option("--policy", "of_policy", is_flag=True, help="Edit its policy.")
@_source
@json_output
def edit(name: str, of_workflow: bool, of_policy: bool, source: Path | None, as_json: bool) -> None:
    """Change an agent in your editor, or replace it from files. It is checked before it is saved."""
    from pal.engine.agent import FILE_NAME
    from pal.runtime import agent_files
    from pal.runtime.agents import Agents, copy_files, folder_of

    with stored() as store:
        Agents(store).check_own(name)
        if source:
            agent = agent_files.agent_from(_fields_at(source, name) | {"name": name})
            return _save(store, agent, source if source.is_dir() else None, is_new=False, as_json=as_json)
        if not _has_editor():
            raise UsageError(f"There is no terminal, and EDITOR is not set. Use --from, or edit {folder_of(name)}.")
        if ((draft := _draft_folder(name)) / FILE_NAME).exists():
            tell(f"Going on with the edit that was not saved. Delete {draft} to begin anew.")
        else:
            copy_files(folder_of(name), draft)
        workflow = next((each for each in agent_files.WORKFLOW_NAMES if (draft / each).exists()), "workflow.yaml")
        file = workflow if of_workflow else agent_files.POLICY_FILE if of_policy else FILE_NAME
        return _edit(store, name, draft, file, is_new=False, as_json=as_json)


@agent_group.command()
@_name
@click.option("--copy", is_flag=True, help="It is a copy from another machine, which is gone.")
def delete(name: str, copy: bool) -> None:
    """Delete an agent. Its folder is put aside, and its runs and conversations stay."""
    from pal.base.text import listed
    from pal.runtime.agents import Agents

    with stored() as store:
        kept = Agents(store).delete(name, is_only_a_copy=copy)
        left = [each.id[:8] for each in store.conversations.where(kind="agent", name=name)]
    tell(f"Deleted {name}." + f" Its files are in {kept}." * bool(kept))
    if left:
        tell(f"Its conversations stay, with their notes: {listed(left)}. `pal topic delete ID` removes one.")


def _fields_at(source: Path | None, name: str) -> dict[str, Any]:
    from pal.runtime.agent_files import read_fields, read_folder, written_fields

    return {} if not source else written_fields(read_folder(source, name)) if source.is_dir() else read_fields(source)


def _drafted(name: str, wish: str, model: str | None) -> dict[str, Any]:
    from pal.cli.calling import call
    from pal.engine.choosing import Choices
    from pal.runtime.agent_files import written_fields
    from pal.runtime.drafting import drafted

    return written_fields(call(lambda project: drafted(project, name, wish, Choices(model=model))))


def _draft_folder(name: str) -> Path:
    from pal.base.home import home_folder

    return home_folder("agents", ".drafts", name)


def _has_editor() -> bool:
    return at_terminal() or bool(os.environ.get("VISUAL") or os.environ.get("EDITOR"))


def _edit(store: "Store", name: str, draft: Path, file: str, *, is_new: bool, as_json: bool) -> None:
    from pal.runtime.agent_files import read_folder

    again = f"pal agent create {name} --from {draft}" if is_new else f"pal agent edit {name}"
    while True:
        try:
            click.edit(filename=str(draft / file))
            return _save(store, read_folder(draft, name), draft, is_new=is_new, as_json=as_json)
        except (UsageError, click.ClickException) as error:
            if not (at_terminal() and click.confirm(f"{error}\nEdit it again?", default=True, err=True)):
                raise UsageError(f"{error} Nothing was saved; `{again}` goes on from your edit.") from error


def _save(store: "Store", agent: "Agent", written: Path | None, *, is_new: bool, as_json: bool) -> None:
    import shutil

    from pal.runtime.agents import Agents

    folder = Agents(store).save(agent, is_new=is_new, written=written)
    shutil.rmtree(_draft_folder(agent.name))
    if as_json:
        return echo_json(agent)
    echo(f"Saved {agent.name} in {folder}.")
    _advise(store, agent)
    use = f'runs create --agent {agent.name} --input "..."' if agent.workflow else f"agent chat {agent.name}"
    return tell(f"Try it: pal {use}") if is_new else None


def _advise(store: "Store", agent: "Agent") -> None:
    from pal.runtime.readiness import setup_of

    for line in setup_of(store, agent).advice:
        tell(line)


COMMANDS = (init, agent_group)
