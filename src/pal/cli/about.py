"""Commands about Pal itself."""

import json
import re

import click

from pal import __version__
from pal.base.errors import UsageError
from pal.cli.options import current_folder, echo, echo_json, json_output, tell


@click.command()
def version() -> None:
    """Print Pal's version."""
    click.echo(f"pal {__version__}")


@click.command()
@json_output
def config(as_json: bool) -> None:
    """Show the effective settings, and where each came from."""
    from pal.base.config import load_config

    loaded = load_config(current_folder())
    if loaded.warning:
        tell(loaded.warning)
    rows = [
        (key, _hidden(key, value) if isinstance(value, str) else value, source) for key, value, source in loaded.rows()
    ]
    if as_json:
        echo_json({key: {"value": value, "source": source} for key, value, source in rows})
        return
    for key, value, source in rows:
        shown = ", ".join(value) if isinstance(value, tuple) else str(value).lower() if type(value) is bool else value
        shown = json.dumps(shown) if isinstance(shown, dict) else shown
        echo(f"{key:<28} {'unset' if shown in (None, '') else shown:<32} ({source})")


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


COMMANDS = (version, config, doctor)
