"""Actions on a conversation: say something, go on, or stop it."""

import contextlib
from collections.abc import Sequence

from msgspec import Struct

from pal.base.errors import UsageError
from pal.base.messages import Usage
from pal.base.settings import Autonomy
from pal.base.signals import Notice, TextDelta
from pal.base.text import plural, valid_unicode
from pal.changes.ledger import Ledger
from pal.changes.workspace import Workspace
from pal.context.attachments import gather, piped
from pal.engine import review, views
from pal.engine.agent import load_agent
from pal.engine.loop import drive
from pal.engine.offline import answer_without_model
from pal.engine.outcome import Outcome
from pal.engine.project import Project
from pal.engine.run import Run
from pal.engine.thread import HeldThread, holding, wait_for_lease
from pal.models.choice import default_model, how_to_connect, named_model
from pal.models.model import Model
from pal.store.events import (
    Cleared,
    ModelReplied,
    RunEnded,
    RunStarted,
    UserMessage,
    after_latest,
    before_latest,
    latest,
)
from pal.store.inbox import Attachment, Cancel, Say
from pal.store.leases import Lease


class Turn(Struct, frozen=True):
    """What is left out is taken from the conversation that goes on, or else from the settings."""

    message: str = ""
    files: Sequence[str] = ()
    stdin: bytes = b""
    agent: str | None = None
    provider: str | None = None
    model: str | None = None
    autonomy: Autonomy | None = None
    resume: bool = False


async def ask(project: Project, turn: Turn) -> Outcome:
    """A fresh conversation gets a new plan, unless edits are staged: then it joins theirs, so none is stranded."""
    store, settings = project.store, project.settings
    thread_id = _current_plan(project) if turn.resume else (review.plan_with_edits(project) or [None])[0]
    events = store.threads.history(thread_id) if thread_id else []
    workspace = Workspace(project.folder, Ledger.of(events).staged, store.blobs(thread_id)) if thread_id else None
    say = _message(turn, project, workspace)

    previous = latest(events, RunStarted) if turn.resume else None
    waiting = bool(thread_id and any(isinstance(item, Say) for item in store.inbox.waiting(thread_id).values()))
    # A new message never inherits Build or full autonomy: what it may do is what its own flags say.
    cut_short = previous if say is None and (waiting or views.is_unfinished(views.conversation(events))) else None
    agent = load_agent(turn.agent or (cut_short.agent if cut_short else "ask"))
    autonomy = turn.autonomy or (cut_short.autonomy if cut_short else settings.agent.autonomy)
    name = await named_model(turn.provider, turn.model, settings)
    name = name or (previous.model if previous else await default_model(settings))
    if name is None:
        if agent.name != "ask" or say is None:
            raise UsageError(f"{agent.name.title()} needs a model: {how_to_connect(settings)}")
        return await answer_without_model(project, say)

    async with contextlib.aclosing(Model(name, settings)) as model:
        lease = await wait_for_lease(project, thread_id) if turn.resume and thread_id else _lease(project, thread_id)
        async with holding(project, lease) as thread:
            if thread.events and not turn.resume:
                _start_afresh(project, thread)
            return await run_turn(Run(project, thread, agent, model, autonomy), say)


async def run_turn(run: Run, say: Say | None = None) -> Outcome:
    project, thread = run.project, run.thread
    start = len(thread.events)
    status = await drive(run, say)
    replies = [event for event in thread.events[start:] if isinstance(event, ModelReplied)]
    last = latest(after_latest(thread.conversation, UserMessage), ModelReplied)
    if status == "done" and not replies and last:
        project.emit(Notice("That turn was already finished. Its answer was:"))
        project.emit(TextDelta(last.reply.text))
    applied = []
    if status == "done" and run.autonomy == "full" and "stage" in run.agent.effects:
        if Ledger.of(before_latest(thread.events, UserMessage)).staged:
            project.emit(Notice("Edits from an earlier turn were never approved, so nothing was applied."))
        else:
            applied = review.apply_held(project, thread, run.autonomy, approved=False).applied
    return Outcome(
        status,
        answer=last.reply.text if last and status == "done" else "",
        usage=sum((event.usage for event in replies), Usage()),
        model=run.model.name,
        thread=thread.id,
        staged=review.diffs(project, thread.id, thread.ledger),
        applied=applied,
        approval=views.pending_approvals(thread.events)[-1] if status == "paused" else None,
    )


async def cancel(project: Project) -> bool:
    """Stop the folder's latest run, in whichever process it is. False if it had already ended."""
    if not project.store.threads.recent(project.folder, limit=1, having=RunStarted):
        return False
    thread_id = _current_plan(project)
    seen = project.store.threads.last_seq(thread_id)
    project.store.inbox.post(thread_id, Cancel())
    async with holding(project, await wait_for_lease(project, thread_id, follow=True)) as thread:
        closing = views.closing_results(thread.events, "the user cancelled.")
        thread.record(*closing, *([RunEnded("interrupted")] if closing else []), taking=thread.inbox())
    return RunEnded("interrupted") in [entry.event for entry in project.store.threads.since(thread_id, seen)]


def _current_plan(project: Project) -> str:
    if threads := project.store.threads.recent(project.folder, limit=1, having=RunStarted):
        return threads[0]
    raise UsageError("This folder has no conversation yet. Start one with `pal ask MESSAGE`.")


def _message(turn: Turn, project: Project, workspace: Workspace | None) -> Say | None:
    """Piped text is the message if there is no other; otherwise it is attached."""
    text, from_pipe = valid_unicode(turn.message).strip(), piped(turn.stdin)
    attachments = gather(text, turn.files, project.folder, workspace, project.emit, for_editing=turn.agent == "build")
    if text and from_pipe.strip():
        attachments.append(Attachment("stdin", from_pipe))
    text = text or from_pipe.strip()
    if not text and (attachments or not turn.resume):
        raise UsageError('There is no message. Give one, as in: pal ask "where is the login handler?"')
    return Say(text, attachments) if text else None


def _lease(project: Project, plan: str | None) -> Lease:
    """A plan that another Pal has open is left to it."""
    store = project.store
    return (store.leases.acquire(plan) if plan else None) or store.threads.create(project.folder)


def _start_afresh(project: Project, thread: HeldThread) -> None:
    thread.record(*views.closing_results(thread.events, "the user went on."), Cleared(), taking=thread.inbox())
    if count := len(thread.ledger.staged):
        project.emit(Notice(f"Starting from the edits still staged in {plural(count, 'file')}. `pal undo` drops them."))
