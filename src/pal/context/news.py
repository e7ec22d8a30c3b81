"""What the model is told of things that happened outside the conversation since the last message."""

from collections.abc import Collection, Iterator, Sequence

from pal.base.text import listed
from pal.store.events import (
    Applied,
    CheckEnded,
    Concluded,
    Event,
    Restaged,
    Rewound,
    Undone,
    Unstaged,
    UserMessage,
    after_latest,
    latest,
)


def notes(conversation: Sequence[Event], staged: Collection[str]) -> Iterator[str]:
    if staged and latest(conversation, UserMessage) is None:
        yield f"Edits from earlier are still staged in {', '.join(sorted(staged))}."
    for event in after_latest(conversation, UserMessage):
        match event:
            case Applied():
                yield "The staged edits were applied."
            case Undone(restaged=restaged) if restaged:
                yield "A check failed, so the apply was rolled back. The edits are staged again."
            case Unstaged(paths) | Undone(paths) if paths:
                yield f"The user undid your latest edits to {', '.join(paths)}."
            case Restaged(why=why):
                yield why
            case Rewound():
                now = f"edits are staged in {listed(sorted(staged))}" if staged else "nothing is staged"
                yield f"The user rewound the plan, and {now}. Files may differ from what you saw."
            case Concluded(reformatted=changes) if changes:
                yield f"A commit hook reformatted {listed([each.path for each in changes])}. Read before you edit."


def unseen_failure(events: Sequence[Event]) -> CheckEnded | None:
    """The latest check, if it failed after the last message."""
    check = latest(after_latest(events, UserMessage), CheckEnded)
    return check if check and check.outcome == "failed" else None
