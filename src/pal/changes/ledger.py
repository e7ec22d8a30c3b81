"""What is staged, and what undo would drop: a view over the events of a thread's current branch."""

from collections.abc import Iterable, Mapping

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from pal.base.files import digest
from pal.store.events import (
    Applied,
    Event,
    FileChange,
    Pending,
    Restaged,
    Rewound,
    Staged,
    Suggested,
    Undone,
    Unstaged,
    UserMessage,
)

LEDGER_EVENTS = (UserMessage, Staged, Unstaged, Restaged, Suggested, Applied, Undone, Rewound)
MAX_CHECKS = 5


class Ledger(Struct):
    pending: Pending = Pending()
    staged: dict[str, FileChange] = field(default_factory=dict)  # The pending changes, by path.
    earlier: list[Pending] = field(default_factory=list)  # What undo goes back to: one for each turn that staged.
    turn_has_staged: bool = False

    @classmethod
    def of(cls, events: Iterable[Event]) -> "Ledger":
        ledger = cls()
        for event in events:
            ledger.add(event)
        return ledger

    @property
    def digest(self) -> str:
        """What an approval to apply is bound to."""
        return digest(msgspec.json.encode(self.pending.changes))

    def add(self, event: Event) -> None:
        match event:
            case UserMessage():
                self.turn_has_staged = False
            case Staged(changes):
                self._stage(changes)
            case Suggested(checks, summary) if self.staged:
                known = list(dict.fromkeys([*self.pending.checks, *checks]))[-MAX_CHECKS:]
                self.pending = Pending(self.pending.changes, known, [*self.pending.summaries, *filter(None, [summary])])
            case Restaged(changes):
                self._step_to(self._with(changes))
            case Rewound(pending=pending) | Undone(restaged=Pending() as pending):
                self._step_to(pending)
            case Unstaged():
                self._set(self.earlier.pop())
                self.turn_has_staged = False
            case Applied():
                self._set(Pending())
                self.earlier, self.turn_has_staged = [], False

    def _stage(self, changes: list[FileChange]) -> None:
        if not self.turn_has_staged:
            self.earlier.append(self.pending)
        self._set(self._with(changes))
        self.turn_has_staged = self.pending.changes != self.earlier[-1].changes
        if not self.turn_has_staged:  # The turn took its own edits back.
            self.earlier.pop()

    def _with(self, changes: list[FileChange]) -> Pending:
        merged = self.staged | {change.path: change for change in changes}
        left = [merged[path] for path in sorted(merged) if not merged[path].is_empty]
        return replace(self.pending, changes=left) if left else Pending()

    def _step_to(self, pending: Pending) -> None:
        if pending.changes != self.pending.changes:
            self.earlier.append(self.pending)
        self._set(pending)
        self.turn_has_staged = False

    def _set(self, pending: Pending) -> None:
        self.pending, self.staged = pending, {change.path: change for change in pending.changes}


def renames(staged: Mapping[str, FileChange]) -> dict[str, FileChange]:
    """The deletion that goes with each renamed file, by its new path."""
    targets = {change.origin: path for path, change in staged.items() if change.origin and change.base is None}
    return {path: staged[origin] for origin, path in targets.items() if origin in staged and staged[origin].new is None}
