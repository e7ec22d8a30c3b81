"""The options that several commands share, and the project that they name."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from pal.base.errors import UsageError
from pal.cli.output import hosting, tell

if TYPE_CHECKING:
    from pal.base.settings import Autonomy
    from pal.engine.choosing import Choices

COMPLETING = "_PAL_COMPLETE"  # The variable by which a shell's completion script calls back.
MODES = click.Choice(["explore", "own_key"])
MODE_HELP = "explore: through OpenRouter. own_key: never through it."
_ABOUT_EVENTS = "Print JSON Lines events, ending with a result."
json_events = click.option("--json", "as_json", is_flag=True, help=_ABOUT_EVENTS)
json_output = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
autonomy_option = click.option(
    "--autonomy",
    type=click.Choice(["none", "basic", "plus", "semi", "full"]),
    help="What runs unasked, for this command alone. See `pal autonomy --help`.",
)
pids_option = click.option(
    "--pid", "pids", multiple=True, type=click.IntRange(1, 2**22), metavar="N", help="Look only at this process."
)
# For a command that ends in another command: the options after that one's name are its own.
SHELL_WORDS = {"allow_interspersed_args": False}
Handler = TypeVar("Handler", bound=Callable[..., Any])


def prints_events(command: click.Command) -> bool:
    return any(isinstance(each, click.Option) and each.help == _ABOUT_EVENTS for each in command.params)


def limit_option(usual: int | None) -> Callable[[Handler], Handler]:
    most = click.IntRange(1, 10**6)
    return click.option(
        "--limit", type=most, default=usual, metavar="N", help=f"At most so many (default: {usual or 'all'})."
    )


def wait_options(what: str) -> Callable[[Handler], Handler]:
    wait = click.option("--wait", is_flag=True, help=f"Wait for {what}.")
    timeout = click.option(
        "--timeout", type=click.IntRange(1, 10**6), default=600, metavar="SECONDS", help="For --wait (default: 600)."
    )
    return lambda handler: wait(timeout(handler))


def offering(*sources: str) -> Callable[[click.Context, click.Parameter, str], list[str]]:
    """Completion from lists, or functions that give one, which are imported only when a shell asks."""

    def complete(context: click.Context, option: click.Parameter, typed: str) -> list[str]:
        import pkgutil

        lists = (found() if callable(found := pkgutil.resolve_name(source)) else found for source in sources)
        return [word for words in lists for word in words if word.startswith(typed)]

    return complete


def model_options(handler: Handler) -> Handler:
    """`chosen` gives their values."""
    thinking = click.Choice(["default", "off", "low", "medium", "high"])
    for option in (
        _noted("--thinking", type=thinking, help="How much the model thinks."),
        _noted("--mode", type=MODES, help=MODE_HELP),
        _noted("--model", "-m", metavar="[P:]M", help="The model, or a capability. A bare name is Ollama's."),
        _noted(
            "--provider",
            metavar="P",
            shell_complete=offering("pal.models.providers:PROVIDERS"),
            help="Such as ollama, openai or custom.",
        ),
    ):
        handler = option(handler)
    return handler


def chosen(autonomy: "Autonomy | None" = None) -> "Choices":
    from pal.engine.choosing import Choices

    noted = click.get_current_context().meta.get
    return Choices(noted("provider"), noted("model"), autonomy, noted("mode"), noted("thinking"))


def _noted(*names: str, **settings: Any) -> Callable[[Handler], Handler]:
    """An option whose value goes to the context, and not to the handler."""

    def note(context: click.Context, option: click.Parameter, given: str | None) -> None:
        if given is not None:
            context.meta[str(option.name)] = given

    return click.option(*names, callback=note, expose_value=False, **settings)


def shell_text(words: tuple[str, ...]) -> str:
    """One word is shell text. Several were split by the user's shell already, and are kept as they are."""
    import shlex
    import subprocess

    return words[0] if len(words) == 1 else subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def from_here(path: str) -> str:
    """A path that exists from the working folder is meant so; any other is the project's, unless it is to be made."""
    is_new = click.get_current_context().meta.get("is_below") and not os.path.exists(current_folder() / path)
    return os.path.abspath(path) if is_new or os.path.exists(path) else path


def use_whole_repository() -> None:
    """Make the repository the project, as git does, unless one is named or it holds the home folder."""
    from pal.base.git import repository_root

    meta, here = click.get_current_context().meta, current_folder()
    top = None if hosting() or names_a_project() else repository_root(here)
    if top and top != here and not Path(os.path.realpath(os.path.expanduser("~"))).is_relative_to(top):
        meta |= {"folder": top, "is_below": True}


def folder_option(*aliases: str) -> Callable[[Handler], Handler]:
    """`current_folder` gives its value."""

    def note(context: click.Context, option: click.Parameter, given: str | None) -> None:
        if given is None:
            return
        if hosting():
            raise UsageError("A session stays in its folder. For another one, type that command in a shell.")
        context.meta["project"] = given

    about = "The project: a folder or a zip."
    return click.option(
        "--dir", "-C", *aliases, "project", metavar="PATH", callback=note, expose_value=False, help=about
    )


def names_a_project() -> bool:
    return "project" in click.get_current_context().meta


def current_folder() -> Path:
    """The project: what `--dir` names, or else the working folder."""
    meta = click.get_current_context().meta
    if "folder" not in meta:
        meta["folder"] = _named_folder(meta["project"]) if "project" in meta else _working_folder()
    return Path(meta["folder"])


def _named_folder(given: str) -> Path:
    path = Path(os.path.realpath(os.path.expanduser(given)))
    if path.is_dir():
        return path
    if not path.is_file():
        raise UsageError(f"There is no folder or zip file {given}. Check the path.")
    import zipfile

    if path.suffix.lower() != ".zip" and not zipfile.is_zipfile(path):
        raise UsageError(f"{given} is a file. Name its folder, or a zip.")
    from pal.base.text import listed
    from pal.documents.archive import unpack

    unpacked = unpack(path)
    left_out = f" Left out: {listed(unpacked.skipped)}." if unpacked.skipped else ""
    tell(f"{given} is unpacked in {unpacked.folder}, and edits go there.{left_out}")
    return unpacked.folder


def _working_folder() -> Path:
    try:
        return Path(os.path.realpath(Path.cwd()))
    except FileNotFoundError as error:
        raise UsageError("The current folder no longer exists. Move to one that does.") from error
