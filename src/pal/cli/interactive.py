"""The commands that open a session, and running the other commands inside one."""

import inspect
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from pal.base.errors import UsageError
from pal.cli.options import Handler, autonomy_option, chosen, current_folder, from_here, model_options, offering
from pal.cli.output import has_screen

if TYPE_CHECKING:
    from pal.base.settings import Autonomy
    from pal.store.conversations import Conversation
    from pal.terminal.session import Session

_OF_THE_SHELL = ("as_json", "debug", "project")


def _session_options(handler: Handler) -> Handler:
    for option in (
        autonomy_option,
        model_options,
        click.option("--continue", "-c", "resume", is_flag=True, help="Go on with the latest conversation."),
        click.option(
            "--file", "-f", "files", multiple=True, metavar="PATH", help="Attach a file to the first message."
        ),
        click.option(
            "--agent",
            default="ask",
            metavar="NAME",
            shell_complete=offering("pal.engine.agent:all_agent_names"),
            help="Start with ask, plan or build, or talk to any other agent.",
        ),
        click.argument("message", nargs=-1),
    ):
        handler = option(handler)
    return handler


@click.command()
@_session_options
def cli(
    message: tuple[str, ...], agent: str, files: tuple[str, ...], resume: bool, autonomy: "Autonomy | None"
) -> None:
    """Open a session in this folder. So does `pal` alone."""
    _open_with(current_folder(), message, agent, files, resume, autonomy)


@click.command()
@_session_options
def chat(
    message: tuple[str, ...], agent: str, files: tuple[str, ...], resume: bool, autonomy: "Autonomy | None"
) -> None:
    """Open a session with no project."""
    _open_with(no_project(), message, agent, files, resume, autonomy)


def _open_with(
    folder: Path,
    message: tuple[str, ...],
    agent: str,
    files: tuple[str, ...],
    resume: bool,
    autonomy: "Autonomy | None",
) -> None:
    from pal.engine.agent import agent_names

    if agent.lower() in agent_names() or not has_screen():
        open_session(folder, message, agent, files, resume, autonomy)
        return
    from pal.cli.talks import talk_to

    click.get_current_context().meta["folder"] = folder
    how = {"message": message, "files": files, "resume": resume, "autonomy": autonomy}
    talk_to(agent.lower(), topic=None, which=None, as_json=False, **how)


def no_project() -> Path:
    from pal.base.home import chat_folder, home_folder, pal_home

    return home_folder(*chat_folder().relative_to(pal_home()).parts)


def open_session(
    folder: Path,
    words: Sequence[str],
    agent: str,
    files: Sequence[str],
    resume: bool,
    autonomy: "Autonomy | None",
    conversation: "Conversation | None" = None,
) -> None:
    if not has_screen():
        raise UsageError("A session needs a terminal. In a script or a pipe, use `pal ask MESSAGE`.")
    from pal.base.text import valid_unicode
    from pal.terminal import start

    program, message = click.get_current_context().find_root().command, valid_unicode(" ".join(words)).strip()
    opening = start.Start(
        folder, chosen(), autonomy, agent.lower(), list(map(from_here, files)), resume, message, conversation
    )
    start.run(opening, lambda session, arguments: _run_inside(program, session, arguments))


def _run_inside(program: click.Command, session: "Session", arguments: Sequence[str]) -> None:
    """The command's output, its questions and its project are the session's."""
    if {"--help", "-h"} & {*itertools.takewhile(lambda word: word != "--", arguments)}:
        session.out.echo(_help_of(program, arguments))
        return
    try:
        with program.make_context("pal", list(arguments), obj=session) as context:
            context.meta["folder"] = session.project.folder
            program.invoke(context)
    except click.ClickException as error:
        raise UsageError(error.format_message()) from error


def _help_of(command: click.Command, arguments: Sequence[str]) -> str:
    """Its own options and subcommands, for a user who has seen its line in /help."""
    for word in arguments:
        command = command.commands.get(word, command) if isinstance(command, click.Group) else command
    context, formatter = click.Context(command), click.HelpFormatter()
    own = (each for each in command.params if isinstance(each, click.Option) and each.name not in _OF_THE_SHELL)
    options = (each.get_help_record(context) for each in own)
    inner = command.commands.items() if isinstance(command, click.Group) else ()
    rows = [*filter(None, options), *((name, each.get_short_help_str(60)) for name, each in inner)]
    with formatter.indentation():
        formatter.write_text(inspect.cleandoc(command.help or "").partition("\n\n")[2])
        formatter.write_dl(rows) if rows else None
    return formatter.getvalue().strip("\n")


COMMANDS = (cli, chat)
