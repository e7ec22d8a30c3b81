"""Commands on the index. They need no model."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from pal.base.errors import UsageError
from pal.cli.options import json_output, limit_option
from pal.cli.output import echo, echo_json, hosting, tell

if TYPE_CHECKING:
    from pal.engine.project import Project
    from pal.index.graph import Relation


@contextlib.contextmanager
def _searching() -> Iterator["Project"]:
    """A search has nothing to keep, so with a read-only home it makes do with a scratch index and store."""
    from pal.base.home import is_read_only, pal_home
    from pal.cli.calling import opened

    if not is_read_only(pal_home()) or hosting():
        with opened() as project:
            yield project
        return
    import tempfile

    from pal.store.store import open_store

    tell(f"{pal_home()} is read-only, so the files are indexed anew each time, and staged edits are left out.")
    with (
        tempfile.TemporaryDirectory() as scratch,
        contextlib.closing(open_store(Path(scratch, "pal.db"))) as store,
        opened(store=store) as project,
    ):
        project.index.stand_in = Path(scratch)
        yield project


@click.command()
@json_output
def index(as_json: bool) -> None:
    """Index this folder and its history now."""
    from pal.base.signals import Notice
    from pal.base.text import plural
    from pal.cli.calling import opened
    from pal.engine import lookup
    from pal.engine.narration import overview_parts

    with opened() as project:
        (done, commits), overview = lookup.index(project), project.overview(None)
        for problem in [] if as_json else done.problems:
            project.emit(Notice(problem))
    if as_json:
        counts = {"files": overview.files, "changed": done.changed, "removed": done.removed, "commits": commits}
        echo_json(counts | {"problems": done.problems, "overview": overview})
    else:
        echo(f"{plural(overview.files, 'file')} in the index: {done.changed:,} updated, {done.removed:,} removed.")
        echo(f"{plural(commits, 'commit')} of history.") if commits else None
        echo(" | ".join(overview_parts(overview))) if overview.files else None


@click.command(short_help="Show what `pal ask` would send for a question.")
@click.argument("query", nargs=-1, required=True)
@click.option("--budget", type=click.IntRange(0), metavar="TOKENS", help="Room for excerpts (default: context.budget).")
@click.option("--continue", "-c", "follow_up", is_flag=True, help="As a follow-up in the latest conversation.")
@json_output
def context(query: tuple[str, ...], budget: int | None, follow_up: bool, as_json: bool) -> None:
    """Show the code and passages that `pal ask` would send for QUERY (- reads stdin)."""
    from pal.base.text import valid_unicode
    from pal.cli.stdin import read_stdin
    from pal.context.attachments import piped
    from pal.engine import lookup

    text = piped(read_stdin(wait=True) or b"") if query == ("-",) else valid_unicode(" ".join(query))
    if not text.strip():
        raise UsageError("The query is empty. Say what to look for.")
    with _searching() as project:
        found = lookup.context(project, text, budget, follow_up=follow_up)
    if as_json:
        echo_json(found)
    else:
        echo(found.as_text())


@click.command("map")
@click.argument("folder", default=".")
@click.option("--budget", type=click.IntRange(20), default=2000, show_default=True, metavar="TOKENS", help="Its size.")
@json_output
def project_map(folder: str, budget: int, as_json: bool) -> None:
    """Show the files with their classes and functions, folded to fit."""
    from pal.engine import lookup

    with _searching() as project:
        text = lookup.project_map(project, folder, budget)
    if as_json:
        echo_json({"map": text})
    else:
        echo(text)


@click.command()
@click.argument("relation", type=click.Choice(["definition", "callers", "callees", "imports", "importers"]))
@click.argument("target")
@limit_option(100)
@json_output
def graph(relation: "Relation", target: str, limit: int, as_json: bool) -> None:
    """Find a definition, its callers or callees, or a file's imports.

    TARGET is NAME, CLASS.NAME or PATH:NAME; for imports and importers, a file.
    """
    from pal.base.text import valid_unicode
    from pal.engine import lookup

    with _searching() as project:
        found = lookup.graph(project, relation, valid_unicode(target), limit)
    if as_json:
        echo_json(found)
    else:
        echo(found.as_text())


COMMANDS = (index, context, project_map, graph)
