"""Notes, which last from one conversation to the next."""

import time
from collections.abc import Sequence

import msgspec
from msgspec import Struct

from pal.store.database import Database
from pal.store.purging import purge_notes, purge_quotations

EVERY_PROJECT = ""


class Note(Struct, frozen=True):
    id: str
    folder: str  # Its project, or EVERY_PROJECT.
    text: str
    thread: str | None  # The plan in which it was typed. None if it was added or edited by a command.
    written_at: float
    used_at: float
    uses: int = 0
    kind: str = ""  # A learning has these three.
    source: str = ""
    retired_at: float = 0


class Notes:
    def __init__(self, db: Database) -> None:
        self._db = db

    def of(self, folders: Sequence[str]) -> list[Note]:
        """The newest first."""
        sql = f"SELECT * FROM notes WHERE folder IN ({', '.join('?' * len(folders))}) ORDER BY written_at DESC, id"
        return [Note(*row) for row in self._db.query(sql, *folders)]

    def folders(self) -> list[str]:
        return [folder for (folder,) in self._db.query("SELECT DISTINCT folder FROM notes ORDER BY folder")]

    def put(self, note: Note) -> None:
        with self._db.transaction():
            self.drop([note.id])
            self._db.execute("INSERT INTO notes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", *msgspec.structs.astuple(note))

    def drop(self, ids: Sequence[str]) -> None:
        for each in ids:
            self._db.execute("DELETE FROM notes WHERE id = ?", each)

    def mark_used(self, ids: Sequence[str]) -> None:
        for each in ids:
            self._db.execute("UPDATE notes SET used_at = ?, uses = uses + 1 WHERE id = ?", time.time(), each)

    def purge(self, notes: Sequence[Note]) -> None:
        """With the copies that Pal sent along with messages, and quotations of the plans that they were typed in."""
        with self._db.transaction():
            self.drop(ids := [note.id for note in notes])
            purge_notes(self._db, ids)
            purge_quotations(self._db, {note.thread for note in notes if note.thread})
        self._db.scrub()
