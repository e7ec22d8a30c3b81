"""Opening the store."""

import contextlib
from pathlib import Path

from pal.base.home import home_folder
from pal.store.blobs import Blobs
from pal.store.catalog import Catalog
from pal.store.database import Database, SQLite
from pal.store.inbox import Inbox
from pal.store.leases import Leases
from pal.store.notes import Notes
from pal.store.schema import migrate, stored_version
from pal.store.seats import Seats
from pal.store.threads import Threads
from pal.store.work_log import WorkLog


class Store:
    def __init__(self, db: Database) -> None:
        migrate(db)
        self.db = db
        self.leases = Leases(db)
        self.threads = Threads(db, self.leases)
        self.seats = Seats(db)
        self.inbox = Inbox(db)
        self.catalog = Catalog(db, self.leases)
        self.notes = Notes(db)
        self.work_log = WorkLog(db)

    def blobs(self, thread: str) -> Blobs:
        return Blobs(self.db, thread)

    def close(self) -> None:
        self.db.close()


def store_path() -> Path:
    return home_folder() / "pal.db"


def open_store(path: Path | None = None) -> Store:
    path = path or store_path()
    # Closing a writable connection folds a leftover log into the file; closing a read-only one leaves a new log behind.
    with contextlib.closing(SQLite(path, read_only=Path(f"{path}-wal").exists())) as untouched:
        stored_version(untouched)
    db = SQLite(path)
    db.prepare_for_writing()
    return Store(db)
