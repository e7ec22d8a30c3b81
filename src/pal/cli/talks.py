"""Commands that talk to a named agent or a room, and that list topics."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click

from pal.base.errors import UsageError, did_you_mean
from pal.cli import interactive
from pal.cli.options import (
    Handler,
    autonomy_option,
    chosen,
    current_folder,
    from_here,
    json_events,
    json_output,
    model_options,
)
from pal.cli.output import PAUSED, echo, echo_json, echo_rows, has_screen, tell
from pal.cli.unattended import stored, works_on_files

if TYPE_CHECKING:
    from pal.engine.outcome import Outcome
    from pal.engine.project import Project
    from pal.store.conversations import Conversation, Kind
    from pal.store.store import Store

_name = click.argument("name")
_topic = click.option("--topic", "-t", metavar="TOPIC", help="What it is about. It groups conversations.")


def chat_options(handler: Handler) -> Handler:
    for option in (
        json_events,
        autonomy_option,
        model_options,
        click.option("--conversation", "which", metavar="ID", help="Go on with this one."),
        click.option("--continue", "-c", "resume", is_flag=True, help="Go on with the latest conversation."),
        _topic,
        click.argument("message", nargs=-1),
    ):
        handler = option(handler)
    return handler


@click.command("chat")
@_name
@chat_options
@click.option("--file", "-f", "files", multiple=True, metavar="PATH", help="Attach a file to the first message.")
def agent_chat(name: str, **given: Any) -> int:
    """Talk to an agent that remembers you. With no terminal, it answers MESSAGE and ends."""
    return talk_to(name, **given)


def talk_to(name: str, **given: Any) -> int:
    from pal.base.config import existing_knowledge_folder
    from pal.teams.personas import persona

    def folder_for(store: "Store") -> Path:
        if (agent := persona(store, name)).is_mode:
            raise UsageError(f"{name} is built in, and has no memory. Use `pal cli`, or `pal agent create NAME`.")
        if agent.works_in:
            return existing_knowledge_folder()
        return current_folder() if works_on_files(agent) else interactive.no_project()

    return chat_with("agent", name, folder_for, **given)


def chat_with(
    kind: "Kind",
    name: str,
    folder_for: "Callable[[Store], Path]",
    *,
    message: tuple[str, ...],
    topic: str | None,
    resume: bool,
    which: str | None,
    autonomy: Any,
    as_json: bool,
    files: tuple[str, ...] = (),
    at_once: bool = False,
) -> int:
    from pal.cli.calling import advance
    from pal.cli.stdin import read_stdin
    from pal.teams import rooms, topics

    paths, is_session = list(map(from_here, files)), has_screen() and not (as_json or at_once)
    stdin = None if is_session else read_stdin(wait=message == ("-",), expected=not (message or resume or which))
    with stored() as store:
        folder = folder_for(store)
        if not (is_session or message or stdin or resume or which):
            raise UsageError("Give a message, or --continue to go on with the last conversation.")
        is_new = not (resume or which or (topic or "").lower() in topics.names(store))
        if topic and is_new and (hint := did_you_mean(topic, topics.names(store))):
            tell(f"{topic} is a new topic.{hint}")
        conversation = topics.chosen(store, folder, kind, name, topic, which or resume)
    if conversation.path != folder:
        tell(f"That conversation has edits in {conversation.folder}, so it goes on there.")
    click.get_current_context().meta["folder"] = conversation.path
    if is_session:
        interactive.open_session(conversation.path, message, "ask", paths, True, autonomy, conversation)
        return 0
    said = "" if message == ("-",) else " ".join(message)
    turn = partial(_turn, conversation=conversation, autonomy=autonomy, files=paths)
    code = advance(partial(turn, said=said, stdin=stdin or b""), as_json=as_json)
    while code == 0 and conversation.is_room:  # An approval that was answered here ended only that member's turn.
        with stored() as store:
            if not rooms.waiting(store, conversation.id):
                break
        code = advance(partial(turn, said="", stdin=b""), as_json=as_json)
    if code == PAUSED and conversation.is_room:
        tell(f"After that, `pal {kind} chat {name} --conversation {conversation.id[:8]}` goes on with the others.")
    return code


async def _turn(
    project: "Project", conversation: "Conversation", autonomy: Any, files: list[str], said: str, stdin: bytes
) -> "Outcome":
    from pal.context.attachments import piped
    from pal.engine import named, turns
    from pal.teams import direct, rooms, topics

    topics.enter(project, conversation.id)
    if named.has_address(said) and not (conversation.is_room and said.lower().startswith("@agent:")):
        return await direct.send(project, "\n".join([said, piped(stdin)]), chosen(autonomy))
    if not conversation.is_room:
        return await turns.ask(project, turns.Turn(said, files, stdin, conversation.name, chosen(autonomy), True))
    if said.strip() or stdin.strip() or not rooms.waiting(project.store, conversation.id):
        await rooms.post(project, conversation, said, piped(stdin))
    return await rooms.take_turns(project, conversation, chosen(autonomy))


def _room_group(kind: Literal["team", "channel"], about: str) -> click.Group:
    group = click.Group(kind, help=about)

    @group.command(help=f"Make a {kind} of your agents.")
    @_name
    @click.option(
        "--member",
        "members",
        multiple=True,
        metavar="AGENT[:ROLE]",
        help="One of your agents, and what it is there for.",
    )
    @_topic
    @json_output
    def create(
        name: str, members: tuple[str, ...], topic: str | None, as_json: bool, manager: str | None = None
    ) -> None:
        from pal.teams import rooms

        with stored() as store:
            room = rooms.create(store, kind, name, manager, members, topic)
        echo_json(room) if as_json else echo(f"Made the {kind} {name}. Talk to it with: pal {kind} chat {name}")

    if kind == "team":
        manager = click.Option(
            ["--manager"], required=True, metavar="AGENT", help="Gets what names nobody, and sums up."
        )
        create.params.insert(1, manager)

    @group.command("list", help=f"List the {kind}s.")
    @json_output
    def list_rooms(as_json: bool) -> None:
        from pal.store.rooms import rooms_in

        with stored() as store:
            found = [room for room in rooms_in(store).all().values() if room.kind == kind]
        rows = [(room.name, ", ".join(room.labels.values())) for room in found]
        echo_json({"rooms": found}) if as_json else echo_rows(rows, f"No {kind}s. `pal {kind} create` makes one.")

    @group.command(help=f"Delete a {kind}. Its agents and its conversations stay.")
    @_name
    def delete(name: str) -> None:
        from pal.store.rooms import rooms_in
        from pal.teams import rooms

        with stored() as store:
            rooms_in(store).remove(rooms.named(store, kind, name).name)
        tell(f"Deleted the {kind} {name}.")

    @group.command(help=f"Talk in a {kind}. With no terminal, it posts MESSAGE, prints the answers and ends.")
    @_name
    @chat_options
    def chat(name: str, topic: str | None, **given: Any) -> int:
        from pal.teams import rooms

        with stored() as store:
            usual = rooms.named(store, kind, name).topic
        is_new = not (given["resume"] or given["which"])
        return chat_with(kind, name, lambda _: current_folder(), topic=topic or (usual if is_new else None), **given)

    return group


@click.group("topic")
def topic_group() -> None:
    """The topics that hold conversations with agents and rooms."""


@topic_group.command("list")
@json_output
def list_topics(as_json: bool) -> None:
    """List the topics, the last used first."""
    from pal.base.text import plural
    from pal.teams import topics

    with stored() as store:
        found = [topics.described(store, name) for name in topics.names(store)]
    rows = [
        (
            each.name,
            plural(len(each.conversations), "conversation"),
            max((one.used_at for one in each.conversations), default=""),
            ", ".join(dict.fromkeys(one.name for one in each.conversations)),
            "has a summary" * bool(each.summary),
        )
        for each in found
    ]
    echo_json({"topics": found}) if as_json else echo_rows(
        rows, "No topics. `pal agent chat NAME --topic T` starts one."
    )


@topic_group.command()
@_name
@click.argument("which", metavar="[ID]", required=False)
@json_output
def show(name: str, which: str | None, as_json: bool) -> None:
    """Show a topic's conversations and its summary; or what was said in one."""
    from pal.base.text import plural
    from pal.teams import topics
    from pal.teams.naming import by_prefix

    with stored() as store:
        topic = topics.described(store, name)
        if which:
            ids = [each.id for each in topic.conversations]
            said = topics.said_in(store, by_prefix(which, ids, "conversation", f"pal topic show {name}"))
            return (
                echo_json({"messages": said})
                if as_json
                else echo("\n\n".join(f"{each.by}:\n{each.text}" for each in said))
            )
    if as_json:
        return echo_json(topic)
    echo_rows(
        [
            (e.id[:8], e.used_at, e.name, plural(e.messages, "message"), e.model or "", "open" * e.is_open, e.title)
            for e in topic.conversations
        ]
    )
    return echo(f"\n{each.path}\n{each.provenance}\n\n{each.text}") if (each := topic.summary) else None


@topic_group.command()
@click.argument("which", metavar="ID")
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
def delete(which: str, yes: bool) -> None:
    """Delete one conversation for good."""
    from pal.cli.dialog import user
    from pal.teams import topics

    with stored() as store:
        gone = topics.find(store, which)
        what = f'"{topics.listed(store, gone).title}" with {gone.name}'
        if not (
            yes or user().agrees(f"Delete the conversation {what} for good, with any staged edits?", usually=False)
        ):
            raise UsageError("Nothing was deleted. --yes deletes it without asking.")
        topics.delete(store, gone)
    tell(f"Deleted the conversation {gone.id[:8]} with {gone.name}.")


COMMANDS = (
    topic_group,
    _room_group("team", "Agents with a manager, who gets what is addressed to nobody."),
    _room_group("channel", "Rooms in which agents speak only when mentioned."),
)
