"""Commands on the index. They need no model."""

import click

from pal.base.errors import UsageError
from pal.cli.options import current_folder, echo_json, json_output


@click.command()
@json_output
def index(as_json: bool) -> None:
    """Index this folder now, rather than at the first question."""
    from pal.base.config import load_config
    from pal.base.text import plural
    from pal.cli.screen import Screen
    from pal.index.index import Index

    load_config()
    done = Index(current_folder(), Screen()).refresh()
    if as_json:
        echo_json(done)
    else:
        click.echo(f"{plural(done.files, 'file')} in the index: {done.changed:,} updated, {done.removed:,} removed.")


@click.command()
@click.argument("query", nargs=-1, required=True)
@click.option("--budget", type=click.IntRange(0), metavar="TOKENS", help="Room for excerpts (default: context.budget).")
@json_output
def context(query: tuple[str, ...], budget: int | None, as_json: bool) -> None:
    """Show the code that `pal ask` would send for QUERY (- reads stdin)."""
    from pal.base.config import load_config
    from pal.base.text import printable, valid_unicode
    from pal.cli.screen import Screen
    from pal.cli.stdin import read_stdin
    from pal.context.attachments import piped
    from pal.engine.project import Project
    from pal.engine.review import staged_texts

    settings = load_config().settings
    text = piped(read_stdin(wait=True) or b"") if query == ("-",) else valid_unicode(" ".join(query))
    if not text.strip():
        raise UsageError("The query is empty. Say what to look for.")
    with Project(current_folder(), settings, Screen()) as project:
        found = project.index.search(text, settings.context.budget if budget is None else budget, staged_texts(project))
    if as_json:
        echo_json(found)
    else:
        click.echo(printable(found.as_text()))


COMMANDS = (index, context)
