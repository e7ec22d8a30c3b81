"""Which of a folder's plans an action works on."""

import contextlib
from collections.abc import AsyncIterator
from pathlib import Path

from pal.base.errors import UsageError
from pal.base.signals import Notice
from pal.changes.apply import merged_view
from pal.changes.journal import JOURNAL_EVENTS, Journal
from pal.changes.ledger import LEDGER_EVENTS, Ledger, ledger_of
from pal.changes.workspace import Workspace
from pal.context.loaded import LOADED_EVENTS, loaded_items
from pal.engine.planned import next_open
from pal.engine.project import Project
from pal.engine.thread import HeldThread, holding, wait_for_lease
from pal.engine.views import open_apply
from pal.store.events import Applied, Concluded, Staged, UserMessage
from pal.store.threads import folder_key

PLANS_SEARCHED = 20


def latest_plan(project: Project) -> str | None:
    """The one that was last used or resumed, whose conversation a message can continue."""
    return project.plan or next(iter(project.store.threads.recent(project.folder, limit=1)), None)


def plans_with_edits(project: Project, folder: Path, *, plans_only: bool = True) -> list[str]:
    recent = project.store.threads.recent(folder, PLANS_SEARCHED, having=Staged, plans_only=plans_only)
    return [plan for plan in recent if ledger_of(project.store, plan).staged]


def turn_to_edits(project: Project) -> None:
    """A command is about a named agent's edits if no plan has any, and the user last spoke to that agent."""
    store, folder = project.store, project.folder
    if project.plan or not store.conversations.where(folder=folder_key(folder)) or plans_with_edits(project, folder):
        return
    last_planned = max((plan.used_at for plan in store.catalog.of(folder, limit=1)), default=0)
    for each in filter(None, map(store.conversations.get, plans_with_edits(project, folder, plans_only=False))):
        if each.kind != "live" and each.used_at > last_planned:
            project.plan = each.id
            project.emit(Notice(f"These are the edits of {each.name}, in the topic {each.topic}."))
            return
        there = store.conversations.get(each.room) or each
        how = (
            f"live attach {each.id[:8]}"
            if each.kind == "live"
            else f"{there.kind} chat {there.name} --conversation {there.id[:8]}"
        )
        project.emit(Notice(f"{each.name} has staged edits here. `pal {how}` goes to them."))


def lasting_plan(project: Project) -> str | None:
    """The plan that a fresh conversation belongs in. None means a new one, as the latest holds nothing to carry on."""
    if project.plan:
        return project.plan
    for plan in project.store.catalog.of(project.folder, limit=1):
        events = project.store.shelves.abridged(plan.id, (*LEDGER_EVENTS, *LOADED_EVENTS, Concluded))
        is_unused = not any(isinstance(event, UserMessage) for event in events)
        is_loaded = any(not item.is_automatic for item in loaded_items(events).values())
        ledger = Ledger.of(events)  # With an earlier state, undo can bring rejected edits back.
        if plan.name or is_loaded or ledger.staged or ledger.earlier or next_open(events) or open_apply(events):
            return plan.id
        # A question that a second Pal asked meanwhile must not hide staged edits.
        return next(iter(plans_with_edits(project, project.folder)), plan.id if is_unused else None)
    return None


def current_plan(project: Project) -> str | None:
    return lasting_plan(project) or latest_plan(project)


def existing(plan: str | None) -> str:
    if plan is None:
        raise UsageError("This folder has no plan yet. `pal ask MESSAGE` starts one.")
    return plan


@contextlib.asynccontextmanager
async def current_held(project: Project, *, or_new: bool = False) -> AsyncIterator[HeldThread]:
    plan = current_plan(project)
    is_new = or_new and plan is None
    lease = project.store.threads.create(project.folder) if is_new else await wait_for_lease(project, existing(plan))
    with holding(project, lease) as thread:
        yield thread


def staged_workspace(project: Project) -> Workspace:
    """The folder as a search sees it: with the edits of its current plan, if there are any."""
    plan = lasting_plan(project)
    return merged_view(
        project.folder, ledger_of(project.store, plan).staged if plan else {}, project.store.blobs(plan or "")
    )


def journals(project: Project) -> dict[str, Journal]:
    """Of the folder's recent plans that wrote to it."""
    recent = project.store.threads.recent(project.folder, PLANS_SEARCHED, having=Applied, plans_only=False)
    return {plan: journal_of(project, plan) for plan in recent}


def journal_of(project: Project, plan: str) -> Journal:
    return Journal.of(project.store.threads.since(plan, 0, JOURNAL_EVENTS))
