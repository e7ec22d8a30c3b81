"""What is staged, and what undo would take back: a view over a thread's events."""

from collections.abc import Iterable

import msgspec
from msgspec import Struct, field

from pal.base.files import digest
from pal.store.events import (
    Applied,
    Event,
    FileChange,
    Staged,
    Undone,
    Unstaged,
    UserMessage,
    WriteRolledBack,
    WriteStarted,
)

LEDGER_EVENTS = (UserMessage, Staged, Unstaged, WriteStarted, WriteRolledBack, Applied, Undone)


class Ledger(Struct):
    staged: dict[str, FileChange] = field(default_factory=dict)
    before_turns: list[dict[str, FileChange]] = field(default_factory=list)  # One for each turn that staged.
    applies: list[Applied] = field(default_factory=list)
    unfinished_write: WriteStarted | None = None
    _turn_has_staged: bool = False

    @classmethod
    def of(cls, events: Iterable[Event]) -> "Ledger":
        ledger = cls()
        for event in events:
            ledger.add(event)
        return ledger

    @property
    def changes(self) -> list[FileChange]:
        return [self.staged[path] for path in sorted(self.staged)]

    @property
    def digest(self) -> str:
        """What an approval to apply is bound to."""
        return digest(msgspec.json.encode(self.changes))

    def add(self, event: Event) -> None:
        match event:
            case UserMessage():
                self._turn_has_staged = False
            case Staged(changes):
                if not self._turn_has_staged:
                    self.before_turns.append(self.staged)
                    self._turn_has_staged = True
                merged = self.staged | {change.path: change for change in changes}
                self.staged = {path: change for path, change in merged.items() if change.base != change.new}
                if self.staged == self.before_turns[-1]:  # The turn took its own edits back.
                    self.before_turns.pop()
                    self._turn_has_staged = False
            case Unstaged():
                self.staged, self._turn_has_staged = self.before_turns.pop(), False
            case WriteStarted():
                self.unfinished_write = event
            case WriteRolledBack():
                self.unfinished_write = None
            case Applied(writes):
                self.staged, self.before_turns, self._turn_has_staged = {}, [], False
                self.applies += [event] if writes else []
                self.unfinished_write = None
            case Undone(paths, skipped):
                last = self.applies.pop()
                if not skipped and (left := [write for write in last.writes if write.path not in paths]):
                    self.applies.append(Applied(left, last.new_folders))
                self.unfinished_write = None
