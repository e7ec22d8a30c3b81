"""What the repository knows, put to work in a turn. It never waits long: with no history at hand, it says less."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from pal.base.errors import PalError
from pal.base.home import sessions_path
from pal.base.markup import block
from pal.base.text import listed
from pal.changes.diff import FileDiff
from pal.engine.project import Project
from pal.index.kinds import Kind, kind_of
from pal.insight.boundaries import boundaries_of
from pal.memory.sessions.records import Hit

if TYPE_CHECKING:
    from pal.insight.repository import Known, Repository

MOST_UNREAD_COMMITS = 5000  # Reading these takes about half a second. More are left to `pal index`.
_MOST_FILES, _MOST_CHECKS = 20, 3


def at_hand(project: Project, *, with_imports: bool = False) -> "Repository | None":
    from pal.insight.repository import Repository  # A question needs none of it.

    if project.is_chat or project.index.needs_consent:
        return None
    repository = Repository(project.index, most_commits=MOST_UNREAD_COMMITS, reads_files=with_imports)
    with contextlib.suppress(PalError):  # Advice that cannot be had stops no turn.
        _ = repository.history
        return repository
    return None


def about_files(project: Project, paths: Sequence[str], is_held: Callable[[str], bool]) -> str:
    """For an agent that is about to change these, or just has."""
    new = [path for path in paths if kind_of(path) in (Kind.SOURCE, Kind.OTHER) and not is_held(f"- {path}: ")][:3]
    if not (new and (repository := at_hand(project))):
        return ""
    lines = [f"- {path}: {'; '.join(facts)}." for path in new if (facts := list(_facts(repository.about(path))))]
    return block("history", "\n".join(lines)) if lines else ""


def earlier_session(project: Project, message: str, plan: str) -> Hit | None:
    memory = project.settings.memory
    if not (memory.enabled and memory.sessions and sessions_path().exists()):
        return None
    from pal.memory.sessions.archive import opened
    from pal.memory.sessions.related import recalled

    with contextlib.suppress(PalError), opened() as archive:
        return recalled(archive, project.folder, message, plan)
    return None


def fast_checks(project: Project, changed: Sequence[str]) -> list[str]:
    """Only where tests are known for the change: a whole suite is for the user or the model to name."""
    if (repository := at_hand(project, with_imports=True)) is None:
        return []
    repository.files |= set(changed)
    known = [repository.about(path) for path in changed[:_MOST_FILES]]
    return repository.tiers(known).fast[:_MOST_CHECKS] if any(each.tests for each in known) else []


def by_risk(project: Project, diffs: list[FileDiff]) -> list[FileDiff]:
    """The riskiest first, each with its warnings."""
    if not (diffs and (repository := at_hand(project))):
        return diffs
    changed = {each.path for each in diffs}
    return [
        replace(
            each,
            risk=repository.level_of(each.origin or each.path),
            warnings=list(_warnings(repository, each, changed)),
        )
        for each in sorted(diffs, key=lambda each: repository.gravity(each.path, each.origin))
    ]


def _warnings(repository: "Repository", diff: FileDiff, changed: set[str]) -> Iterator[str]:
    was = diff.origin or diff.path
    is_studied = len(changed) <= _MOST_FILES and repository.history.commits_of(was)
    known = repository.about(diff.path, was) if is_studied else None
    if repository.level_of(was) == "high":
        yield f"High risk: {'; '.join(known.risk.reasons[:2])}." if known else "High risk."
    for boundary in boundaries_of(diff.path):
        yield f"At the {boundary.label} boundary: {boundary.stake}."
    for neighbor in known.usual[:2] if known else ():
        if neighbor.path not in changed:
            yield f"It {neighbor.reason}, but not here."


def _facts(known: "Known") -> Iterator[str]:
    yield from ["it often needs fixes"] * (known.risk.level == "high")
    yield from (each.reason for each in known.usual[:3])
    if tests := [test for test in known.tests[:3] if test not in (each.path for each in known.usual[:3])]:
        yield f"its tests are in {listed(tests)}"
