"""The numbered steps that Plan wrote, and which are built."""

from collections.abc import Sequence

from msgspec import Struct

from pal.changes.ledger import Ledger
from pal.store.events import Event


class Step(Struct, frozen=True):
    number: int
    text: str
    built: bool


def steps_of(events: Sequence[Event]) -> list[Step]:
    ledger = Ledger.of(events)
    return [Step(number, text, text in ledger.built) for number, text in enumerate(ledger.planned, 1)]


def next_open(events: Sequence[Event]) -> Step | None:
    return next((step for step in steps_of(events) if not step.built), None)
