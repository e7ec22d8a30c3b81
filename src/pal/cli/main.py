"""The `pal` command, and the one place where errors become a line and an exit code."""

import gc
import io
import os
import sys
from typing import NoReturn

import click

from pal import __version__
from pal.base.errors import PalError, explain
from pal.cli.options import COMPLETING, prints_events
from pal.cli.output import echo_json, has_screen
from pal.cli.table import Commands, with_shared_options

TOPICS = {
    "Talk": ("cli", "chat", "web", "ask", "plans", "compact", "memory", "approve", "deny", "cancel"),
    "Edits": ("diff", "apply", "reject", "undo", "run", "debug"),
    "Search, with no model": ("context", "map", "graph", "index", "convert", "security"),
    "The repository, with no model": (
        "explain",
        "safe",
        "plan",
        "changed-now",
        "review",
        "handoff",
        "verify",
        "task",
        "sessions",
    ),
    "Unattended": ("init", "agent", "runs", "schedule", "webhooks", "serve", "worker", "keys"),
    "Together": ("topic", "team", "channel", "delegation", "live", "console"),
    "Knowledge": ("knowledge", "wiki", "connect", "eval"),
    "Tools and other programs": ("tools", "mcp", "acp"),
    "Models": ("setup", "models", "helper"),
    "Figures": ("tokens", "stats", "bench", "experiment"),
    "Settings": ("config", "autonomy", "permissions", "trust", "completion", "doctor", "version"),
}


class _ByTopic(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        left = max(map(len, self.commands))
        for topic, names in TOPICS.items():
            with formatter.section(topic):
                room = formatter.width - left - 4
                formatter.write_dl([(name.ljust(left), self.commands[name].get_short_help_str(room)) for name in names])


@click.group(cls=_ByTopic, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, message="pal %(version)s")
def pal() -> None:
    """An AI agent for the code in the current folder. With no command, it opens a session.

    \b
    pal ask "where is the login handler?"
    pal ask --build "rate-limit it", then pal diff and pal apply
    """


with_shared_options(pal)
pal.commands = Commands()  # type: ignore[assignment]  # click only reads it.


def main() -> NoReturn:
    gc.set_threshold(100_000)  # Start-up makes many objects and no garbage; by default it is searched a hundred times.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    if instruction := os.environ.get(COMPLETING):
        from click.shell_completion import shell_complete

        sys.exit(shell_complete(pal, {}, "pal", COMPLETING, instruction))
    try:
        with pal.make_context("pal", _with_command(sys.argv[1:])) as context:
            code = pal.invoke(context) or 0
        sys.stdout.flush()
    except click.exceptions.Exit as done:
        code = done.exit_code
    except click.exceptions.NoArgsIsHelpError as bare:
        click.echo(bare.format_message())
        code = 0
    except BrokenPipeError:  # The reader has had enough, as `head` does.
        _close_stdout()
        code = 1
    except (Exception, KeyboardInterrupt) as error:
        code = _report(error)
        try:
            sys.stdout.flush()
        except OSError:
            _close_stdout()
    sys.exit(code)


def _with_command(words: list[str]) -> list[str]:
    """At a terminal, `pal` alone or with only a session's options means `pal cli`. A first word `help` means --help."""
    if words[:1] == ["help"]:
        return [*words[1:], "--help"]
    is_named = any(word in pal.commands or word in ("-h", "--help", "--version") for word in words)
    is_bare = not words or (words[0].startswith("-") and not is_named)
    return ["cli", *words] if is_bare and has_screen() else words


def _close_stdout() -> None:
    """Python flushes it at exit, and would complain again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _report(error: BaseException) -> int:
    from pal.base.text import printable

    if "--debug" in sys.argv:
        import traceback

        traceback.print_exception(error)
    if isinstance(error, click.UsageError):
        where = error.ctx.command_path if error.ctx else "pal"
        said = " ".join(error.format_message().split())
        line, code = f"{said}{'.' * (said[-1:] not in '.?!')} See `{where} --help`.", 2
        if "No such command" in line and where == "pal":
            line += ' To send a message, write `pal ask "MESSAGE"`, with --build for edits.'
        if "--json" in sys.argv and error.ctx and prints_events(error.ctx.command):
            from pal.engine.outcome import Outcome

            echo_json(Outcome("failed", error=printable(line)))
    elif isinstance(error, KeyboardInterrupt | click.Abort):
        line, code = "Interrupted.", 130
    else:
        line, code = explain(error), error.exit_code if isinstance(error, PalError) else 1
    click.echo(f"pal: {printable(line)}", err=True)
    return code
