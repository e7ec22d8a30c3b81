"""The syntax errors and security mistakes that a staged edit brings."""

from functools import lru_cache

from pal.base.problems import Problem
from pal.base.text import NotTextError, decode
from pal.changes.syntax import new_syntax_errors
from pal.insight.audit import new_findings
from pal.store.blobs import Blobs
from pal.store.parts import FileChange


def problems_in(change: FileChange, source: FileChange, blobs: Blobs) -> list[Problem]:
    """`source` is the change itself, or the deletion that makes it a rename."""
    return list(_problems(change.path, source.base, change.new, blobs)) if change.new else []


@lru_cache(maxsize=4096)  # Every staged file is looked at before each model call.
def _problems(path: str, base: str | None, new: str, blobs: Blobs) -> tuple[Problem, ...]:
    try:
        after = decode(blobs.get(new), path).text
        before = decode(blobs.get(base), path).text if base else None
    except NotTextError:
        return ()
    return (*new_syntax_errors(path, before, after), *new_findings(path, before, after))
