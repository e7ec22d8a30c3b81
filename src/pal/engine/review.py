"""Actions on staged edits: diff, reject, try a command on them, apply and undo."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from pal.base.errors import PalError, UsageError
from pal.base.settings import Autonomy
from pal.base.signals import Notice
from pal.base.text import listed, shorten
from pal.changes.apply import taking_back
from pal.changes.diff import FileDiff, diffs_of
from pal.changes.journal import JOURNAL_EVENTS, Journal
from pal.changes.reject import without_files, without_hunks
from pal.engine import applying, follow_up, plans, rewind, views
from pal.engine.current import PLANS_SEARCHED, current_held, current_plan, ledger_of, plans_with_edits
from pal.engine.outcome import Outcome
from pal.engine.project import Project
from pal.engine.thread import HeldThread, holding, wait_for_lease
from pal.engine.work import Work, working
from pal.sandbox.command import Command
from pal.store.events import Applied, CheckEnded, CheckStarted, Restaged, Rewound, Undone, Unstaged

if TYPE_CHECKING:
    from pal.changes.runner import Ran


class Undo(Struct, frozen=True, omit_defaults=True):
    undid: Literal["staging", "apply", "rewind"]
    restored: list[str]
    left_alone: list[str]  # Changed by someone else since the apply.
    commits: list[str] = []  # Those of the apply, which stay.


def diff(project: Project) -> list[FileDiff]:
    plan = current_plan(project)
    if plan and (staged := ledger_of(project, plan).staged):
        return diffs_of(staged, project.store.blobs(plan))
    _point_to_other_edits(project)
    return []


def _point_to_other_edits(project: Project) -> None:
    for plan in plans_with_edits(project, project.folder)[:1]:
        name = plans.label(project, plan)
        project.emit(Notice(f"Edits are staged in another plan. `pal plans resume {name}` goes there."))
    for parent in project.folder.parents:
        if plans_with_edits(project, parent):
            project.emit(Notice(f"Edits are staged in {parent}. Run the command there."))


async def reject(project: Project, paths: Sequence[str], hunks: Sequence[int] = ()) -> list[str]:
    """Returns the files whose staged edits changed."""
    if hunks and len(paths) != 1:
        raise UsageError("Hunks are numbered within one file. Name just that file.")
    async with current_held(project) as thread:
        workspace = thread.workspace
        if not workspace.staged:
            raise UsageError("Nothing is staged, so there is nothing to reject.")
        changes = without_hunks(workspace, paths[0], hunks) if hunks else without_files(workspace, paths)
        rejected = [change.path for change in changes]
        thread.record(
            Restaged(changes, f"The user rejected {'some of ' * bool(hunks)}the edits to {listed(rejected)}.")
        )
        return rejected


async def run(project: Project, asked: Command) -> "Ran":
    """The user's own command needs no approval. What it writes in isolation joins the staged edits."""
    command = project.runner.placed(asked)
    if (why := project.runner.why_not_isolated) and not asked.real_folder:
        project.emit(Notice(f"Commands are not isolated, because {why}."))
    elif command.real_folder and not asked.real_folder:
        raise UsageError("That is an install, which must act on the real folder. Pass --real-folder to allow it.")
    async with current_held(project, or_new=True) as thread:
        thread.record(taking=thread.cancellations())
        seconds = project.settings.commands.long_timeout
        ran = await thread.until_cancelled(project.runner.run(command, thread.workspace, seconds))
        if ran.changes:
            changed = listed([change.path for change in ran.changes])
            thread.record(Restaged(ran.changes, f"The user ran `{shorten(asked.text, 80)}`, which changed {changed}."))
        return ran


async def apply(project: Project, *, approved: bool, autonomy: Autonomy | None = None, checks: bool = True) -> Outcome:
    """With nothing staged, it goes on with the checks of an apply that was interrupted."""
    if (plan := current_plan(project)) is None:
        _point_to_other_edits(project)
        return Outcome("done")
    async with working(project, await wait_for_lease(project, plan), autonomy) as work:
        if work.thread.ledger.staged:
            return await apply_staged(work, approved=approved, checks=checks)
        if isinstance(views.last_milestone(work.thread.events), Applied | CheckStarted | CheckEnded):
            return await follow_up.carry_on(work)
        _point_to_other_edits(project)
        return work.outcome("done")


async def apply_staged(work: Work, *, approved: bool, checks: bool = True) -> Outcome:
    step, subject, action = applying.question(work)
    verdict = work.project.gate.decide(step, approved=approved)
    if verdict.answer == "deny":
        raise PalError(verdict.reason)
    if verdict.answer == "ask":
        work.thread.request_approval(subject + views.UNCHECKED * (not checks), action, verdict, work.rights.level)
        return work.outcome("paused")
    for each in diffs_of(work.thread.ledger.staged, work.thread.blobs):
        for problem in each.problems:
            work.project.emit(Notice(problem.describe(each.path)))
    applying.write(work, with_checks=checks)
    return await follow_up.carry_on(work)


async def undo(project: Project, *, skip: bool = False) -> Undo:
    """Take back a rewind that was just made, else the latest change to the staged edits, else the latest apply."""
    if current_plan(project):
        async with current_held(project) as thread:
            last = views.last_milestone(thread.events)
            if isinstance(last, Rewound) and not last.undoes:
                done = rewind.take_back_rewind(project, thread)
                return Undo("rewind", done.restored, done.left_alone)
            if thread.ledger.earlier:
                return _unstage(thread)
    threads = project.store.threads
    recent = threads.recent(project.folder, PLANS_SEARCHED, having=Applied)
    journals = {plan: Journal.of(threads.since(plan, 0, JOURNAL_EVENTS)) for plan in recent}
    applied_at = {plan: journal.applies[-1].at for plan, journal in journals.items() if journal.applies}
    if applied_at:
        with holding(project, await wait_for_lease(project, max(applied_at, key=applied_at.__getitem__))) as thread:
            if thread.journal.applies:
                return _unapply(thread, skip=skip)
    raise PalError("There is nothing to undo in this folder.")


def _unstage(thread: HeldThread) -> Undo:
    before, now = {change.path: change for change in thread.ledger.earlier[-1].changes}, thread.ledger.staged
    paths = sorted(path for path in before | now if before.get(path) != now.get(path))
    thread.record(Unstaged(paths))
    return Undo("staging", paths, [])


def _unapply(thread: HeldThread, *, skip: bool) -> Undo:
    last = thread.journal.applies[-1]
    back, left_alone = taking_back(thread.disk, [last.write])
    restored = [write.path for write in last.write.writes if write.path not in left_alone]
    if restored or skip:
        thread.disk.write(back, lambda: thread.record(Undone(restored, skip)))
    return Undo("apply", restored, left_alone, last.commits)
