"""Where a thread stands. Nothing is kept beside its events, so resuming after a crash is the normal path."""

from collections.abc import Sequence

from pal.base.messages import ToolCall
from pal.store.events import (
    Applied,
    ApprovalAnswered,
    ApprovalRequested,
    Cleared,
    Event,
    ModelReplied,
    RunEnded,
    Staged,
    ToolFinished,
    ToolStarted,
    Unstaged,
    UserMessage,
    after_latest,
    latest,
)

APPLY_SUBJECT = "apply:"
APPROVAL_EVENTS = (ApprovalRequested, ApprovalAnswered, ToolStarted, ToolFinished, Staged, Unstaged, Applied)


def call_subject(call_id: str) -> str:
    return f"call:{call_id}"


def conversation(events: Sequence[Event]) -> Sequence[Event]:
    return after_latest(events, Cleared)


def open_calls(events: Sequence[Event]) -> list[ToolCall]:
    """The latest reply's calls that have no result yet."""
    replied = latest(events, ModelReplied)
    finished = {event.call_id for event in after_latest(events, ModelReplied) if isinstance(event, ToolFinished)}
    return [call for call in replied.reply.calls if call.id not in finished] if replied else []


def awaits_reply(events: Sequence[Event]) -> bool:
    """Silence is an answer after tool results, but not straight after the user's message."""
    said_nothing = False
    for event in reversed(events):
        match event:
            case UserMessage():
                return True
            case ToolFinished():
                return not (said_nothing or event.ends_turn)
            case ModelReplied(reply=reply):
                if reply.text.strip():
                    return False
                said_nothing = True
    return False


def is_unfinished(events: Sequence[Event]) -> bool:
    return bool(open_calls(events)) or awaits_reply(events)


def rounds_this_turn(events: Sequence[Event]) -> int:
    """Going on after a failure is a person's decision, and starts the count again."""
    rounds = 0
    for event in reversed(events):
        if isinstance(event, UserMessage) or (isinstance(event, RunEnded) and event.status == "failed"):
            break
        rounds += isinstance(event, ModelReplied)
    return rounds


def was_started(events: Sequence[Event], call: ToolCall) -> bool:
    return any(isinstance(e, ToolStarted) and e.call_id == call.id for e in after_latest(events, ModelReplied))


def answer_for(events: Sequence[Event], call: ToolCall) -> bool | None:
    """The user's answer for this very call. Starting the call uses it up."""
    asked, answer = "", None
    for event in after_latest(events, ModelReplied):
        if isinstance(event, ApprovalRequested) and event.subject == call_subject(call.id):
            asked = event.id
        elif isinstance(event, ApprovalAnswered) and event.id == asked:
            answer = event.approved
        elif isinstance(event, ToolStarted) and event.call_id == call.id:
            answer = None
    return answer


def pending_approvals(events: Sequence[Event]) -> list[ApprovalRequested]:
    """Oldest first. One lapses when its call moves on, or when the staged edits are no longer those shown."""
    pending: list[ApprovalRequested] = []
    for event in events:
        match event:
            case ApprovalRequested():
                pending.append(event)
            case ApprovalAnswered():
                pending = [each for each in pending if each.id != event.id]
            case ToolStarted() | ToolFinished():
                pending = [each for each in pending if each.subject != call_subject(event.call_id)]
            case Staged() | Unstaged() | Applied():
                pending = [each for each in pending if not each.subject.startswith(APPLY_SUBJECT)]
    return pending


def closing_results(events: Sequence[Event], why: str) -> list[ToolFinished]:
    """Results for calls that will not go on, since a request needs exactly one for each."""
    return [
        ToolFinished(
            call.id, f"{'Stopped, outcome unknown' if was_started(events, call) else 'Not run'}: {why}", "", True
        )
        for call in open_calls(events)
    ]
