"""Answering a stored pause, from any process."""

import contextlib
from collections.abc import AsyncIterator
from pathlib import Path

from pal.base.errors import PalError, UsageError
from pal.base.signals import Notice
from pal.base.text import shorten, valid_unicode
from pal.engine import review, views
from pal.engine.agent import load_agent
from pal.engine.outcome import Outcome
from pal.engine.project import Project
from pal.engine.run import Run
from pal.engine.thread import HeldThread, holding, wait_for_lease
from pal.engine.turns import run_turn
from pal.models.model import Model
from pal.store.events import ApprovalAnswered, ApprovalRequested, RunStarted, latest
from pal.store.inbox import Answer


async def answer(project: Project, approval_id: str | None, *, approved: bool) -> Outcome:
    """Record the answer and go on. An id works from any folder."""
    thread_id, folder, request = _by_id(project, approval_id) if approval_id else _just_shown(project)
    if folder != project.folder:
        if not folder.is_dir():
            raise PalError(f"Approval {request.id} is for {folder}, which no longer exists.")
        with Project(folder, project.settings, project.emit) as elsewhere:
            return await answer(elsewhere, request.id, approved=approved)
    if request.subject.startswith(views.APPLY_SUBJECT):
        async with _answered(project, thread_id, request, approved) as (thread, yes):
            if yes:
                return review.apply_held(project, thread, project.settings.agent.autonomy, approved=True)
            project.emit(Notice("Nothing was written."))
            return Outcome("done", thread=thread.id, staged=review.diffs(project, thread.id, thread.ledger))
    paused = latest(project.store.threads.history(thread_id, only=[RunStarted]), RunStarted)
    assert paused is not None, "only a run asks about a call"
    async with (
        contextlib.aclosing(Model(paused.model, project.settings)) as model,  # First: it may lack its key.
        _answered(project, thread_id, request, approved) as (thread, _),
    ):
        return await run_turn(Run(project, thread, load_agent(paused.agent), model, paused.autonomy))


@contextlib.asynccontextmanager
async def _answered(
    project: Project, thread_id: str, request: ApprovalRequested, approved: bool
) -> AsyncIterator[tuple[HeldThread, bool]]:
    """Hold the thread with the answer recorded, unless the request lapsed or was answered while we waited."""
    project.store.inbox.post(thread_id, Answer(request.id, approved))
    async with holding(project, await wait_for_lease(project, thread_id, follow=True)) as thread:
        was_pending = request in views.pending_approvals(thread.events)
        thread.take_answers()
        if not was_pending:
            raise PalError(f"Approval {request.id} was settled by another Pal in the meantime.")
        yield thread, ApprovalAnswered(request.id, approved=True) in thread.events


def _pending(project: Project, thread: str) -> list[ApprovalRequested]:
    return views.pending_approvals(project.store.threads.history(thread, only=views.APPROVAL_EVENTS))


def _by_id(project: Project, approval_id: str) -> tuple[str, Path, ApprovalRequested]:
    approval_id = valid_unicode(approval_id).strip()
    for thread, folder in project.store.threads.starting_with(approval_id.partition("-")[0]).items():
        for request in _pending(project, thread):
            if request.id == approval_id:
                return thread, folder, request
    raise UsageError(
        f"No approval {shorten(approval_id, 40)} is waiting: it is mistyped, answered, or its edits have changed."
    )


def _just_shown(project: Project) -> tuple[str, Path, ApprovalRequested]:
    """Without an id, an answer must not land on a request that the user may not have in mind."""
    threads = project.store.threads
    current = threads.recent(project.folder, limit=1)
    waiting = [
        (thread, request)
        for thread in threads.recent(project.folder, review.PLANS_SEARCHED, having=ApprovalRequested)
        for request in _pending(project, thread)
    ]
    likely = [each for each in waiting if each[0] in current]
    if len(likely) == 1:
        return likely[0][0], project.folder, likely[0][1]
    if not waiting:
        raise UsageError("Nothing is waiting for approval in this folder.")
    choices = ", ".join(f"{request.id} ({shorten(request.action, 60)})" for _, request in waiting)
    which = "Several approvals are" if likely else "Only earlier conversations are"
    raise UsageError(f"{which} waiting. Name one: {choices}.")
