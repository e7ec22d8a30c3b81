"""How a desk stands: its thread, read as far as it has got, with what is still under way."""

import heapq
import threading
from collections.abc import Callable

from msgspec.structs import replace

from pal.base.home import shown_path
from pal.base.text import shorten
from pal.changes.ledger import Ledger
from pal.engine import chats, follow_up, review, rewind, views
from pal.engine.current import journal_of
from pal.engine.meter import Meter
from pal.engine.planned import Step
from pal.engine.project import Project
from pal.store import events as stored
from pal.store.events import Entry, Event, latest
from pal.store.store import Store
from pal.web.desk import Desk, Live
from pal.web.hunks import ChangedFile
from pal.web.live import View, Wish
from pal.web.transcript import Item, Transcript

_PLANS_SEARCHED = 100


class Standing:
    """All tabs share it, so the thread is read once."""

    def __init__(self, desk: Desk) -> None:
        self.desk, self._lock = desk, threading.Lock()
        self._plan: str | None = None
        self._changes: tuple[str, list[ChangedFile]] = ("", [])

    def look(self, store: Store, wish: Wish) -> View:
        desk = self.desk
        with self._lock:
            with desk.lock:  # Before the thread: what leaves the desk is in the thread by then.
                live, drafts, passing = desk.live, list(desk.drafts.values()), list(desk.passing)
                is_busy, reader = desk.hands.is_busy, desk.reader(store)
            self._catch_up(reader)
            transcript, started, plans = (
                self._transcript,
                self._started,
                store.catalog.of(reader.folder, _PLANS_SEARCHED),
            )
            is_elsewhere = not is_busy and store.leases.is_held(reader.plan or "")
            merged = heapq.merge(transcript.items.values(), passing, key=lambda item: item.seq)
            items = [*merged, *transcript.streaming(live.call, live.text, live.thinking)]
            shown = [
                _as_it_is(item, live, is_busy or is_elsewhere) if item.state == "running" else item
                for item in items[max(len(items) - wish.shown, 0) :]
            ]
            view = self._of_thread | {
                "earlier": len(items) - len(shown),
                "isBusy": is_busy,
                "activity": live.activity,
                "drafts": [d for d in drafts if not (d.state == "sending" and transcript.last_said > d.after)],
                "accepted": sorted(desk.accepted),
                "agent": desk.agent or (started.agent if started else "ask"),
                "autonomy": desk.autonomy or reader.settings.agent.autonomy,
                "model": desk.model or (started and started.asked) or "default",
                "plan": next((each for each in plans if each.id == reader.plan), None),
                "newerPlan": next((each.id for each in plans[:1] if each.id != reader.plan), None),
                "isElsewhere": is_elsewhere,
                "folder": shown_path(reader.folder),
                "uploads": chats.uploads(reader) if reader.is_chat else [],
            }
        return view | {"items": [item.drawn() for item in shown]}

    def _catch_up(self, reader: Project) -> None:
        threads, plan = reader.store.threads, reader.plan or ""
        entries = threads.since(plan, self._seq) if plan == self._plan else []
        if plan != self._plan or any(isinstance(e.event, stored.Rewound | stored.CheckedOut) for e in entries):
            self._start_over(reader)
        elif entries:
            for entry in entries:
                self._add(entry)
                self._meter.add(entry)
        else:
            return
        self._plan = None  # If this fails, the next look reads it all again.
        self._of_thread, self._plan = self._summed_up(reader), plan

    def _start_over(self, reader: Project) -> None:
        threads, plan = reader.store.threads, reader.plan or ""
        while True:  # Until no event came between the two reads.
            self._transcript, self._ledger, self._events = Transcript(), Ledger(), list[Event]()
            last, self._meter = threads.last_seq(plan), Meter(reader, plan)
            line = threads.line(plan)
            if threads.last_seq(plan) == last:
                break
        for entry in line:
            self._add(entry)
        self._seq: int = last

    def _add(self, entry: Entry) -> None:
        self._seq = entry.seq
        self._events.append(entry.event)
        self._transcript.add(entry)
        self._ledger.add(entry.event)

    def _summed_up(self, reader: Project) -> View:
        events, ledger, reading = self._events, self._ledger, self._meter.reading
        conversation = views.conversation(events)
        self._started = latest(conversation, stored.RunStarted)
        if self._changes[0] != ledger.digest:
            self._changes = (
                ledger.digest,
                [ChangedFile.of(each) for each in review.diff(reader)] if ledger.staged else [],
            )
        pending, last = views.pending_approvals(events), views.last_milestone(events)
        written = (write for e in events if isinstance(e, stored.Applied) and reader.is_chat for write in e.writes)
        return {
            "changes": self._changes[1],
            "digest": ledger.digest,
            "checks": ledger.pending.checks,
            "asked": [each for each in pending if not each.subject.startswith(views.APPLY_SUBJECT)],
            "steps": [Step(number, text, text in ledger.built) for number, text in enumerate(ledger.planned, 1)],
            "isCutShort": not pending and (views.is_unfinished(conversation) or follow_up.due(events) is not None),
            "undoes": _undone_next(reader, events, ledger),
            "title": shorten(first.text, 60) if (first := latest(conversation[::-1], stored.UserMessage)) else "",
            "isUnchecked": not (pending or ledger.staged) and views.open_apply(events) is not None,
            "wasRolledBack": bool(ledger.staged and isinstance(last, stored.Concluded) and not last.succeeded),
            "canUndoRewind": rewind.standing_rewind(events) is not None,
            "outputs": sorted(
                {each.path for each in (*written, *ledger.pending.changes) if each.new and reader.is_chat}
            ),
            "total": reading.total,
            "filled": reading.filled,
            "window": reading.window,
        }


def _as_it_is(item: Item, live: Live, is_at_work: bool) -> Item:
    """Of a step that has begun and not ended. A stop or a kill records no end."""
    if not is_at_work:
        return replace(item, state="stopped", label="stopped")
    return replace(item, detail=live.check_output) if item.kind == "check" else item


def _undone_next(reader: Project, events: list[Event], ledger: Ledger) -> str | None:
    last = views.last_milestone(events)
    if isinstance(last, stored.Rewound) and not last.undoes:
        return "rewind"
    if ledger.earlier:
        return "staging"
    return "apply" if latest(events, stored.Applied) and journal_of(reader, reader.plan or "").applies else None


class DeskBoard:
    pace = 1.0

    def __init__(self, standing_now: Callable[[], Standing]) -> None:
        self._standing_now = standing_now
        self._desk: Desk | None = None

    def version(self) -> object:
        return self._desk and self._desk.version

    def look(self, store: Store, wish: Wish) -> View:
        standing = self._standing_now()
        self._desk = standing.desk
        return standing.look(store, wish)
