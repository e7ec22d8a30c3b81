"""Actions on staged edits: diff, apply and undo."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal

from msgspec import Struct

from pal.base.errors import PalError
from pal.base.settings import Autonomy
from pal.base.signals import Notice
from pal.base.text import plural
from pal.changes.diff import FileDiff, diff_of
from pal.changes.ledger import LEDGER_EVENTS, Ledger
from pal.changes.workspace import Workspace
from pal.engine.gate import ApplyStep
from pal.engine.outcome import Outcome
from pal.engine.project import Project
from pal.engine.thread import HeldThread, holding, wait_for_lease
from pal.engine.views import APPLY_SUBJECT
from pal.store.events import Staged, Unstaged

PLANS_SEARCHED = 20


class Undo(Struct, frozen=True):
    undid: Literal["staging", "apply"]
    restored: list[str]
    left_alone: list[str] = []  # Changed by someone else since the apply.


def latest_plan(project: Project, folder: Path, wanted: Callable[[Ledger], object]) -> tuple[str, Ledger] | None:
    """The folder's newest plan that has something to act on, so that a question in between hides no edits."""
    threads = project.store.threads
    for thread in threads.recent(folder, PLANS_SEARCHED, having=Staged):
        ledger = Ledger.of(threads.history(thread, only=LEDGER_EVENTS))
        if wanted(ledger):
            return thread, ledger
    return None


def plan_with_edits(project: Project) -> tuple[str, Ledger] | None:
    return latest_plan(project, project.folder, lambda ledger: ledger.staged or ledger.unfinished_write)


def _plan_to_review(project: Project) -> tuple[str, Ledger] | None:
    plan = plan_with_edits(project)
    for parent in () if plan else project.folder.parents:
        if latest_plan(project, parent, lambda ledger: ledger.staged):
            project.emit(Notice(f"Edits are staged in {parent}. Run the command there."))
    return plan


def staged_workspace(project: Project) -> Workspace:
    """The folder as a search sees it: with the edits of its current plan, if there are any."""
    thread, ledger = plan_with_edits(project) or ("", Ledger())
    return Workspace(project.folder, ledger.staged, project.store.blobs(thread))


def diffs(project: Project, thread: str, ledger: Ledger) -> list[FileDiff]:
    return [diff_of(change, project.store.blobs(thread)) for change in ledger.changes]


async def diff(project: Project) -> list[FileDiff]:
    plan = _plan_to_review(project)
    if plan and plan[1].unfinished_write and (lease := project.store.leases.acquire(plan[0])):
        async with holding(project, lease) as thread:
            plan = thread.id, thread.ledger
    return diffs(project, *plan) if plan else []


async def apply(project: Project, *, approved: bool) -> Outcome:
    plan = _plan_to_review(project)
    if plan is None:
        return Outcome("done")
    async with holding(project, await wait_for_lease(project, plan[0])) as thread:
        return apply_held(project, thread, project.settings.agent.autonomy, approved=approved)


def apply_held(project: Project, thread: HeldThread, autonomy: Autonomy, *, approved: bool) -> Outcome:
    ledger = thread.ledger
    if not ledger.staged:
        return Outcome("done", thread=thread.id)
    verdict = project.gate.decide(ApplyStep(autonomy), approved=approved)
    if verdict.answer == "deny":
        raise PalError(verdict.reason)
    if verdict.answer == "ask":
        action = f"apply: {plural(len(ledger.staged), 'staged file')}"
        request = thread.request_approval(APPLY_SUBJECT + ledger.digest, action, verdict.reason)
        return Outcome("paused", thread=thread.id, staged=diffs(project, thread.id, ledger), approval=request)
    paths = sorted(ledger.staged)
    thread.disk.apply(ledger.changes)
    return Outcome("done", thread=thread.id, applied=paths)


async def undo(project: Project, *, skip: bool = False) -> Undo:
    """Take back the latest turn's staged edits or, with none staged, the latest apply."""
    plan = plan_with_edits(project) or latest_plan(
        project, project.folder, lambda ledger: ledger.before_turns or ledger.applies
    )
    if plan:
        async with holding(project, await wait_for_lease(project, plan[0])) as thread:
            ledger = thread.ledger
            if ledger.before_turns:
                before, now = ledger.before_turns[-1], ledger.staged
                paths = sorted(path for path in before | now if before.get(path) != now.get(path))
                thread.record(Unstaged(paths))
                return Undo("staging", paths)
            if ledger.applies:
                return Undo("apply", *thread.disk.undo(ledger.applies[-1], skip=skip))
    raise PalError("There is nothing to undo in this folder.")
