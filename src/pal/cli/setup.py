"""Commands about Pal itself."""

import re

import click

from pal import __version__
from pal.base.errors import UsageError
from pal.cli.options import echo_json, json_output


@click.command()
def version() -> None:
    """Print Pal's version."""
    click.echo(f"pal {__version__}")


@click.command()
@json_output
def config(as_json: bool) -> None:
    """Show the effective settings, and where each came from."""
    from pal.base.config import load_config
    from pal.base.text import printable

    rows = [
        (key, re.sub(r"//[^/]*@", "//***@", value) if isinstance(value, str) else value, source)
        for key, value, source in load_config().rows()
    ]
    if as_json:
        echo_json({key: {"value": value, "source": source} for key, value, source in rows})
        return
    for key, value, source in rows:
        shown = "unset" if value is None else str(value).lower() if isinstance(value, bool) else value
        click.echo(printable(f"{key:<28} {shown:<32} ({source})"))


@click.command()
@json_output
def doctor(as_json: bool) -> int:
    """Check the installation, and say how to fix what is wrong."""
    from pal.base.config import load_config
    from pal.base.text import printable
    from pal.cli.screen import Screen
    from pal.cli.session import call
    from pal.engine.doctor import Finding, examine

    try:
        loaded = load_config()
    except UsageError as error:
        findings, code = [Finding("config", "fail", str(error))], error.exit_code
    else:
        sources = ", ".join(dict.fromkeys(loaded.sources.values())) or "defaults"
        findings = [Finding("config", "ok", sources), *call(examine, Screen(), loaded.settings)]
        code = int(any(finding.status == "fail" for finding in findings))
    if as_json:
        echo_json({"checks": findings})
    else:
        for finding in findings:
            click.echo(printable(f"{finding.status:<5} {finding.check:<8} {finding.detail}"))
    return code


COMMANDS = (version, config, doctor)
