"""The store, on SQLite and, where it is installed, on a real PostgreSQL."""

import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from pal.base.errors import PalError
from pal.store import keeper, leases, schema
from pal.store.events import ModelCalled, RunEnded, RunStarted, Staged, UserMessage
from pal.store.inbox import Cancel, Say
from pal.store.leases import LeaseLostError
from pal.store.store import open_store
from support.driver import wait_until

FOLDER = Path("/project")


@pytest.fixture
def connect(database):
    """Opens one more connection to the same new store."""
    opened = []

    def another():
        opened.append(store := open_store())
        return store

    yield another
    for store in opened:
        store.close()


def said(text):
    return UserMessage(text, text, "ask")


def texts(store, thread):
    return [event.text for event in store.threads.history(thread)]


def test_moving_a_head_loses_nothing(connect):
    store = connect()
    lease = store.threads.create(FOLDER)
    store.threads.append(lease, [said("a"), said("b\0'); DROP TABLE events; --"), said("c")])

    store.threads.move_head(lease, "other", 1)
    store.threads.append(lease, [said("d")])

    assert texts(store, lease.thread) == ["a", "d"]
    assert [(entry.seq, entry.event.text) for entry in connect().threads.since(lease.thread, 2)] == [(3, "c"), (4, "d")]
    store.threads.move_head(lease, "main", 3)
    assert texts(store, lease.thread) == ["a", "b\0'); DROP TABLE events; --", "c"]
    with pytest.raises(PalError, match="no event 9"):
        store.threads.move_head(lease, "main", 9)


def test_finding_threads(connect):
    store = connect()
    old, new = store.threads.create(FOLDER), store.threads.create(FOLDER)
    store.threads.create(Path("/elsewhere"))
    store.threads.append(new, [Staged([]), ModelCalled("m")])
    time.sleep(0.02)  # Some clocks tick that slowly.
    store.threads.append(old, [RunStarted("ask", "m", "semi")])
    store.threads.append(new, [RunEnded("done")])

    assert store.threads.recent(FOLDER, 5) == [old.thread, new.thread]
    assert store.threads.recent(FOLDER, 5, having=Staged) == [new.thread]
    assert store.threads.history(new.thread, only=[Staged]) == [Staged([])]
    assert store.threads.starting_with(old.thread[:8]) == {old.thread: FOLDER}


def test_a_holder_that_lost_its_lease_can_write_no_more(connect, monkeypatch):
    one, two = connect(), connect()
    stalled = one.threads.create(FOLDER)
    assert two.leases.acquire(stalled.thread) is None
    with monkeypatch.context() as patch:
        patch.setattr(leases, "LEASE_SECONDS", -1)
        one.leases.renew(stalled)

    successor = two.leases.acquire(stalled.thread)

    with pytest.raises(LeaseLostError):
        one.threads.append(stalled, [said("late")])
    one.leases.release(stalled)
    two.threads.append(successor, [said("mine")])
    assert texts(one, stalled.thread) == ["mine"]


def test_a_lease_is_renewed_for_as_long_as_it_is_kept(connect, monkeypatch):
    monkeypatch.setattr(keeper, "_RENEW_SECONDS", 0.02)
    store = connect()
    lease = store.threads.create(FOLDER)

    with keeper._Keeper().keeping(store.leases, lease):
        for _ in range(3):
            store.db.execute("UPDATE leases SET expires_at = 0")
            wait_until(lambda: store.leases.is_held(lease.thread))
    store.db.execute("UPDATE leases SET expires_at = 0")
    time.sleep(0.1)

    assert not store.leases.is_held(lease.thread)


@pytest.mark.parametrize("count", [0, 1, 100, 101, 250])
def test_any_number_of_events_goes_below_a_head_that_was_moved_back(connect, count):
    store = connect()
    lease = store.threads.create(FOLDER)
    store.threads.append(lease, [said("kept"), said("left behind")])
    store.threads.move_head(lease, "other", 1)

    entries = store.threads.append(lease, [said(str(n)) for n in range(count)])

    assert texts(store, lease.thread) == ["kept", *map(str, range(count))]
    assert store.threads.since(lease.thread, 2) == entries
    assert store.threads.heads(lease.thread) == {"main": 2, "other": 2 + count if count else 1}


def test_a_lease_held_on_another_machine_lasts_until_it_expires(connect):
    store = connect()
    lease = store.threads.create(FOLDER)
    store.db.execute("UPDATE leases SET host = 'elsewhere', pid = 2000000000")

    assert store.leases.acquire(lease.thread) is None


def test_contending_writers_leave_one_gapless_sequence(connect):
    store = connect()
    first = store.threads.create(FOLDER)
    store.leases.release(first)
    start = threading.Barrier(4)

    def write(name):
        own = connect()
        start.wait()
        for n in range(10):
            own.inbox.post(first.thread, Say(f"{name}{n}"))
            while (lease := own.leases.acquire(first.thread)) is None:
                time.sleep(0.002)
            own.threads.append(lease, [said(f"{name}{n}")])
            own.leases.release(lease)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, "abcd"))

    assert [entry.seq for entry in store.threads.since(first.thread, 0)] == list(range(1, 41))
    posted = [item.text for item in store.inbox.waiting(first.thread).values()]
    for stream in (texts(store, first.thread), posted):
        assert sorted(stream, key=lambda text: text[0]) == [f"{name}{n}" for name in "abcd" for n in range(10)]


def test_an_inbox_item_is_taken_once_and_only_with_its_effect(connect):
    store = connect()
    lease = store.threads.create(FOLDER)
    assert store.inbox.post(lease.thread, Cancel(), "once")

    def take_and_crash():
        with store.db.transaction():
            store.inbox.take(lease.thread, "once")
            store.threads.append(lease, [said("lost")])
            raise RuntimeError

    with pytest.raises(RuntimeError):
        take_and_crash()
    assert (store.inbox.waiting(lease.thread), texts(store, lease.thread)) == ({"once": Cancel()}, [])
    store.inbox.take(lease.thread, "once")
    assert not store.inbox.post(lease.thread, Cancel(), "once")
    assert store.inbox.waiting(lease.thread) == {}


def test_blobs_are_stored_once_kept_apart_and_verified(connect):
    store = connect()
    mine, shared, stranger = (store.blobs(store.threads.create(FOLDER).thread) for _ in range(3))
    data = bytes(range(256))

    name = mine.put(data)

    assert shared.put(data) == name
    assert store.db.query("SELECT COUNT(*) FROM blobs") == [(1,)]
    assert mine.get(name) == mine.get(name[:12]) == data
    assert [mine.get(mine.put(odd)) for odd in (b"", b"007")] == [b"", b"007"]
    with pytest.raises(PalError, match="Nothing is stored"):
        stranger.get(name)
    store.db.execute("UPDATE blobs SET data = ?", b"rot")
    with pytest.raises(PalError, match="damaged"):
        mine.get(name)


def test_a_migration_runs_once_and_whole(connect, tmp_path, monkeypatch):
    store = connect()
    lease = store.threads.create(FOLDER)
    store.threads.append(lease, [said("kept")])
    released = schema.stored_version(store.db)
    later = shutil.copytree(schema.MIGRATIONS, tmp_path / "migrations") / "9000_later.sql"
    with monkeypatch.context() as patch:
        patch.setattr(schema, "MIGRATIONS", later.parent)
        later.write_text("CREATE TABLE later (text TEXT);\nnonsense;\n")
        with pytest.raises(Exception, match="nonsense"):
            schema.migrate(store.db)
        assert (schema.stored_version(store.db), store.db.has_table("later")) == (released, False)

        later.write_text("CREATE TABLE later (text TEXT);\n")
        connect()
        assert texts(connect(), lease.thread) == ["kept"]
        assert store.db.has_table("later")
    with pytest.raises(PalError, match="newer Pal"):
        schema.migrate(store.db)
