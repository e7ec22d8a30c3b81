"""A thread while this process holds its lease."""

import asyncio
import contextlib
import threading
from collections.abc import AsyncIterator, Iterable, Sequence

from pal.base.errors import PalError
from pal.base.signals import Notice
from pal.changes.apply import Disk
from pal.changes.ledger import Ledger
from pal.changes.workspace import Workspace
from pal.engine import views
from pal.engine.project import Project
from pal.store.events import ApprovalAnswered, ApprovalRequested, Event
from pal.store.inbox import Answer, Item
from pal.store.leases import LEASE_SECONDS, Lease

POLL_SECONDS = 0.1


class HeldThread:
    def __init__(self, project: Project, lease: Lease) -> None:
        self.id = lease.thread
        self.events = project.store.threads.history(self.id)
        self.ledger = Ledger.of(self.events)
        self.blobs = project.store.blobs(self.id)
        self.disk = Disk(project.folder, self.blobs, self.record)
        self._project = project
        self._lease = lease

    @property
    def conversation(self) -> Sequence[Event]:
        return views.conversation(self.events)

    @property
    def workspace(self) -> Workspace:
        return Workspace(self._project.folder, self.ledger.staged, self.blobs)

    def inbox(self) -> dict[str, Item]:
        return self._project.store.inbox.waiting(self.id)

    def record(self, *events: Event, taking: Iterable[str] = (), posting: Item | None = None) -> None:
        """Store events together with their effect on the inbox, all or none. Only then is anyone told."""
        store = self._project.store
        with store.db.transaction():
            entries = store.threads.append(self._lease, events)
            for item_id in taking:
                store.inbox.take(self.id, item_id)
            if posting:
                store.inbox.post(self.id, posting)
        self.events += events
        for event in events:
            self.ledger.add(event)
        for entry in entries:
            self._project.emit(entry)

    def request_approval(self, subject: str, action: str, reason: str) -> ApprovalRequested:
        """Asking again about the same thing keeps its id."""
        for pending in views.pending_approvals(self.events):
            if pending.subject == subject:
                return pending
        approval_id = f"{self.id[:8]}-{self._project.store.threads.last_seq(self.id) + 1}"
        request = ApprovalRequested(approval_id, subject, action, reason)
        self.record(request)
        return request

    def take_answers(self) -> None:
        """Where two people answered one request, a no wins."""
        answers = {item_id: item for item_id, item in self.inbox().items() if isinstance(item, Answer)}
        if answers:
            given = [
                ApprovalAnswered(pending.id, all(votes))
                for pending in views.pending_approvals(self.events)
                if (votes := [answer.approved for answer in answers.values() if answer.approval == pending.id])
            ]
            self.record(*given, taking=answers)


async def wait_for_lease(project: Project, thread: str, *, follow: bool = False) -> Lease:
    """Wait for whoever holds the thread. With `follow`, their events are passed on meanwhile."""
    store = project.store
    seen = store.threads.last_seq(thread)
    if lease := store.leases.acquire(thread):
        return lease
    project.emit(Notice("Another Pal is working on this plan; waiting for it. `pal cancel` stops it."))
    while lease is None:
        await asyncio.sleep(POLL_SECONDS)
        lease = store.leases.acquire(thread)
        for entry in store.threads.since(thread, seen) if follow else []:
            seen = entry.seq
            project.emit(entry)
    return lease


@contextlib.asynccontextmanager
async def holding(project: Project, lease: Lease) -> AsyncIterator[HeldThread]:
    """Keeps the lease alive, and first rolls back any apply or undo that a crash cut short."""
    leases, done = project.store.leases, threading.Event()

    def keep_alive() -> None:  # In a thread, so that no long step can starve it.
        while not done.wait(LEASE_SECONDS / 6):
            with contextlib.suppress(PalError):  # The next write reports it.
                leases.renew(lease)

    keeper = threading.Thread(target=keep_alive, daemon=True)
    keeper.start()
    try:
        thread = HeldThread(project, lease)
        if interrupted := thread.ledger.unfinished_write:
            thread.disk.roll_back(interrupted)
            project.emit(Notice("An apply or undo was cut short earlier. Its files were put back as they were."))
        yield thread
    finally:
        done.set()
        keeper.join()
        with contextlib.suppress(PalError):  # It lapses anyway, and must not hide the error that got us here.
            leases.release(lease)
