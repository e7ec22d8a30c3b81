"""Sending what is wrong with its files back to Build."""

from collections import Counter

from pal.base.markup import block
from pal.changes.ledger import renames
from pal.engine.thread import HeldThread
from pal.store.events import ModelCalled, ModelReplied, Reminded, RunEnded, Staged, UserMessage, after_latest

TIMES_TOLD_OF_SYNTAX = 2
_MOST_LINES = 20


def reminder(thread: HeldThread, *, is_free: bool) -> Reminded | None:
    """`is_free` says that the model is about to be called anyway. Only then does it hear of security mistakes."""
    turn = after_latest(thread.conversation, UserMessage)
    since_reply = after_latest(turn, ModelReplied)
    written = sorted({change.path for event in turn if isinstance(event, Staged) for change in event.changes})
    if not written or RunEnded("done") in turn or any(isinstance(e, Reminded | ModelCalled) for e in since_reply):
        return None
    from pal.changes.inspection import problems_in

    told = Counter(topic for event in turn if isinstance(event, Reminded) for topic in event.about)
    staged, moved = thread.ledger.staged, renames(thread.ledger.staged)
    lines, topics = [], set()
    for change in (staged[path] for path in written if path in staged):
        for problem in problems_in(change, moved.get(change.path, change), thread.blobs):
            topic = f"{problem.rule or problem.kind}:{change.path}"
            times = TIMES_TOLD_OF_SYNTAX if problem.kind == "syntax" else is_free and problem.severity != "low"
            if told[topic] < times:
                lines.append(problem.describe(change.path))
                topics.add(topic)
    text = block("problems", "\n".join(lines[:_MOST_LINES])) + "\nFix these in your staged edits."
    return Reminded(text, sorted(topics)) if lines else None
