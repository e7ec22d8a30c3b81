"""What a thread is made of. These are stored as JSON and printed by `--json`: add fields only with defaults."""

from collections.abc import Sequence
from typing import Literal, TypeVar

from msgspec import Struct

from pal.base.messages import Dialect, Reply, ToolSpec, Usage
from pal.base.settings import Autonomy

RunStatus = Literal["done", "paused", "failed", "interrupted"]


class Source(Struct, frozen=True, omit_defaults=True):
    """Lines that were sent to the model, 1-based and inclusive."""

    path: str
    start: int
    end: int
    place: str = ""  # In a document: "page 3".


class FileChange(Struct, frozen=True):
    """One file going from the blob `base` to the blob `new`. None means that there is no file."""

    path: str
    base: str | None
    new: str | None
    mode: int | None = None


class Cleared(Struct, frozen=True, tag="cleared"):
    """A fresh conversation starts here. Staged edits stay."""


class RunStarted(Struct, frozen=True, tag="run_started"):
    agent: str
    model: str
    autonomy: Autonomy


class RunEnded(Struct, frozen=True, tag="run_ended"):
    status: RunStatus
    error: str = ""


class Prefix(Struct, frozen=True, tag="prefix"):
    """The start of every request, stored whole so that no later change of files or of Pal breaks the cache."""

    model: str
    dialect: Dialect
    window: int | None
    system: str
    tools: list[ToolSpec]
    rules: dict[str, str]  # The hash of each rule file in `system`, by folder.


class UserMessage(Struct, frozen=True, tag="user_message"):
    text: str  # As typed.
    content: str  # As sent: with notes, excerpts and attachments.
    agent: str
    sources: list[Source] = []
    rules: dict[str, str] = {}
    rewrite_target: str | None = None
    documents: dict[str, str] = {}  # The blob of each attached document that was too large to send, by name.


class ModelCalled(Struct, frozen=True, tag="model_called"):
    model: str


class ModelReplied(Struct, frozen=True, tag="model_replied"):
    model: str
    reply: Reply
    usage: Usage


class ToolStarted(Struct, frozen=True, tag="tool_started"):
    call_id: str
    title: str


class ToolFinished(Struct, frozen=True, tag="tool_finished"):
    call_id: str
    output: str  # For the model.
    summary: str  # For the screen.
    failed: bool = False
    ends_turn: bool = False
    rules: dict[str, str] = {}


class ApprovalRequested(Struct, frozen=True, tag="approval_requested"):
    id: str
    subject: str  # What the answer is bound to: one tool call, or the hash of the staged edits.
    action: str
    reason: str


class ApprovalAnswered(Struct, frozen=True, tag="approval_answered"):
    id: str
    approved: bool


class Staged(Struct, frozen=True, tag="staged"):
    changes: list[FileChange]


class Unstaged(Struct, frozen=True, tag="unstaged"):
    """The latest turn's staged edits were taken back."""

    paths: list[str]


class WriteStarted(Struct, frozen=True, tag="write_started"):
    """The journal of an apply or undo. With no outcome after it, the next Pal rolls it back."""

    writes: list[FileChange]
    new_folders: list[str]


class WriteRolledBack(Struct, frozen=True, tag="write_rolled_back"):
    pass


class Applied(Struct, frozen=True, tag="applied"):
    writes: list[FileChange]
    new_folders: list[str]


class Undone(Struct, frozen=True, tag="undone"):
    """These files of the latest apply were put back."""

    paths: list[str]
    skipped: bool = False  # The others stay as they are for good, and the next undo goes further back.


Event = (
    Cleared
    | RunStarted
    | RunEnded
    | Prefix
    | UserMessage
    | ModelCalled
    | ModelReplied
    | ToolStarted
    | ToolFinished
    | ApprovalRequested
    | ApprovalAnswered
    | Staged
    | Unstaged
    | WriteStarted
    | WriteRolledBack
    | Applied
    | Undone
)


class Entry(Struct, frozen=True):
    """An event in its place in a thread."""

    thread: str
    seq: int
    at: float
    event: Event


def kind_of(event_type: type[Event]) -> str:
    return str(event_type.__struct_config__.tag)


E = TypeVar("E", bound=Event)


def latest(events: Sequence[Event], kind: type[E]) -> E | None:
    return next((event for event in reversed(events) if isinstance(event, kind)), None)


def after_latest(events: Sequence[Event], *kinds: type[Event]) -> Sequence[Event]:
    """What follows the last event of these kinds; everything, if there is none."""
    return events[len(before_latest(events, *kinds)) :]


def before_latest(events: Sequence[Event], *kinds: type[Event]) -> Sequence[Event]:
    """Up to and including the last event of these kinds."""
    return events[: next((at for at in range(len(events), 0, -1) if isinstance(events[at - 1], kinds)), 0)]
