"""The numbered steps that Plan wrote, and which are built."""

from collections.abc import Sequence

from msgspec import Struct

from pal.store.events import Event, Planned, StepBuilt, after_latest, latest

STEP_EVENTS = (Planned, StepBuilt)


class Step(Struct, frozen=True):
    number: int
    text: str
    built: bool


def steps_of(events: Sequence[Event]) -> list[Step]:
    planned = latest(events, Planned)
    built = {event.number for event in after_latest(events, Planned) if isinstance(event, StepBuilt)}
    return [Step(number, text, number in built) for number, text in enumerate(planned.steps if planned else [], 1)]


def next_open(events: Sequence[Event]) -> Step | None:
    return next((step for step in steps_of(events) if not step.built), None)
