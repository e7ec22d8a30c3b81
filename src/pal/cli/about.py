"""Commands about Pal itself."""

import json
import re

import click

from pal import __version__
from pal.base.errors import UsageError
from pal.cli.options import COMPLETING, current_folder, json_output
from pal.cli.output import echo, echo_json, hosting, tell


@click.command()
@json_output
def version(as_json: bool) -> None:
    """Print Pal's version."""
    echo_json({"version": __version__}) if as_json else click.echo(f"pal {__version__}")


@click.command()
@click.argument("words", metavar="[WORD]", nargs=-1)
@json_output
def config(words: tuple[str, ...], as_json: bool) -> None:
    """Show the effective settings, and where each came from.

    With a WORD, only those whose names hold it.
    """
    from pal.base.config import load_config
    from pal.base.home import pal_home, shown_path

    if len(words) > 1:
        raise click.UsageError(f"This only shows settings. Change them in {shown_path(pal_home() / 'config.yaml')}.")
    word = "".join(words)
    loaded = load_config(current_folder(), session.project.overrides if (session := hosting()) else None)
    if loaded.warning:
        tell(loaded.warning)
    rows = [
        (key, _hidden(key, value) if isinstance(value, str) else value, source)
        for key, value, source in loaded.rows()
        if word.lower() in key.lower()
    ]
    if not rows:
        tell(f"No setting with {word} in its name has a value.")
    if as_json:
        echo_json({key: {"value": value, "source": source} for key, value, source in rows})
        return
    for key, value, source in rows:
        echo(f"{key:<28} {_shown(value) or 'unset':<32} ({source})")


def _shown(value: object) -> str:
    if isinstance(value, tuple):
        return ", ".join(map(_shown, value))
    return "" if value is None else json.dumps(value) if isinstance(value, dict | bool) else str(value)


def _hidden(key: str, value: str) -> str:
    """A key's command may be just `echo KEY`."""
    return "(a command)" if key.startswith("keys.") else re.sub(r"//[^/]*@", "//***@", value)


@click.command()
@json_output
def doctor(as_json: bool) -> int:
    """Check the installation, and say how to fix what is wrong."""
    import asyncio

    from pal.base.config import load_config
    from pal.cli.screen import Screen
    from pal.engine.doctor import Finding, examine
    from pal.engine.project import Project

    try:
        loaded = load_config(current_folder())
    except UsageError as error:
        findings, code = [Finding("config", "fail", str(error))], error.exit_code
    else:
        sources = ", ".join(dict.fromkeys(loaded.sources.values())) or "defaults"
        findings = [Finding("config", "warn" if loaded.warning else "ok", loaded.warning or sources)]
        with Project(current_folder(), loaded.settings, Screen()) as project:  # Its store may be what is wrong.
            findings += asyncio.run(examine(project))
        code = int(any(finding.status == "fail" for finding in findings))
    if as_json:
        echo_json({"checks": findings})
    else:
        for finding in findings:
            echo(f"{finding.status:<5} {finding.check:<8} {finding.detail}")
    return code


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print the script that completes Pal's commands in a shell.

    \b
    bash: eval "$(pal completion bash)" in ~/.bashrc
    zsh:  eval "$(pal completion zsh)" in ~/.zshrc, after compinit
    fish: pal completion fish | source in config.fish
    """
    from click.shell_completion import shell_complete

    shell_complete(click.get_current_context().find_root().command, {}, "pal", COMPLETING, f"{shell}_source")


COMMANDS = (completion, version, config, doctor)
