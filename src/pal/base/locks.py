"""A lock between processes. An empty SQLite file makes one that is portable and dies with its holder."""

import contextlib
import sqlite3
from collections.abc import Callable, Iterator
from pathlib import Path

from pal.base.errors import PalError


@contextlib.contextmanager
def locked(path: Path, waits_on: Callable[[], bool]) -> Iterator[bool]:
    """Whether it is held. `waits_on` is asked five times a second while another has it."""
    with contextlib.closing(sqlite3.connect(path, timeout=0.2, isolation_level=None)) as lock:
        while not lock.in_transaction:
            try:
                lock.execute("BEGIN IMMEDIATE")
            except sqlite3.DatabaseError as error:
                if error.sqlite_errorcode == sqlite3.SQLITE_NOTADB:
                    path.write_bytes(b"")
                elif error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                    raise PalError(f"Cannot lock {path}: {error}. Set PAL_HOME to a writable folder.") from error
                elif not waits_on():
                    break
        yield lock.in_transaction
