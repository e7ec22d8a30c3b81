"""What comes after a turn or an apply. Like the loop, it reads what is due from the events, so any step can pause."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from pal.base.signals import Notice
from pal.changes.ledger import Ledger
from pal.engine import applying, debugging, steps, views
from pal.engine.outcome import Outcome
from pal.engine.planned import next_open
from pal.engine.work import Work
from pal.store.events import (
    Applied,
    CheckEnded,
    CheckStarted,
    DebugStarted,
    Event,
    RunStatus,
    StepBuilt,
    Undone,
    UserMessage,
    after_latest,
    latest,
    opens_turn,
)
from pal.store.parts import Errand

FollowUp = Callable[[Work], Awaitable[RunStatus]]


async def carry_on(work: Work, status: RunStatus = "done") -> Outcome:
    try:
        while status == "done" and (follow_up := due(work.thread.events) or _auto_apply(work)):
            work.has_just_built = False
            status = await follow_up(work)
    except asyncio.CancelledError:
        if (task := asyncio.current_task()) and task.cancelling():  # Our own caller is being cancelled too.
            raise
        status = "interrupted"
    return work.outcome(status)


def due(events: Sequence[Event]) -> FollowUp | None:
    is_debugging = debugging.session(events) is not None
    match views.last_milestone(events):
        case UserMessage() if views.is_unfinished(views.conversation(events)):
            return None
        case UserMessage(errand=Errand(kind="repair")):
            return debugging.offer_fix if is_debugging else applying.retry
        case UserMessage(errand=Errand(goes_on=True)) if latest(after_latest(events, UserMessage), StepBuilt):
            return steps.build_next if next_open(events) else None
        case DebugStarted() | Applied() | CheckStarted() if is_debugging:
            return debugging.run_command
        case CheckEnded() if is_debugging:
            return debugging.judge
        case CheckEnded(outcome="failed"):
            return applying.roll_back
        case Undone(restaged=restaged) if restaged:
            return applying.repair
        case Applied() | CheckStarted() | CheckEnded():
            return applying.verify
    return None


def _auto_apply(work: Work) -> FollowUp | None:
    events = work.thread.events
    if not (work.has_just_built and work.rights.auto_apply and work.thread.ledger.staged):
        return None
    asked_at = max(at for at, e in enumerate(events) if opens_turn(e) and not (e.errand and e.errand.is_sequel))
    if Ledger.of(events[:asked_at]).staged:
        work.project.emit(Notice("Edits from an earlier turn were never approved, so nothing was applied."))
        return None
    return applying.offer
