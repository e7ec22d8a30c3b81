"""Contents by SHA-256. They are stored once, and each thread sees only those that it put."""

from msgspec import Struct

from pal.base.errors import PalError
from pal.base.files import digest
from pal.store.database import Database


class Blobs(Struct, frozen=True):
    db: Database
    thread: str

    def put(self, data: bytes) -> str:
        name = digest(data)
        with self.db.transaction():
            self.db.execute("INSERT INTO blobs VALUES (?, ?) ON CONFLICT DO NOTHING", name, data)
            self.db.execute("INSERT INTO blob_owners VALUES (?, ?) ON CONFLICT DO NOTHING", self.thread, name)
        return name

    def get(self, name: str) -> bytes:
        """By its hash, or the start of it."""
        rows = self.db.query(
            "SELECT hash, data FROM blob_owners JOIN blobs USING (hash)"
            " WHERE thread = ? AND hash BETWEEN ? AND ? LIMIT 2",
            *(self.thread, name, name.ljust(64, "f")),
        )
        if len(rows) != 1:
            raise PalError(f"Nothing is stored as {name}.")
        data = bytes(rows[0][1])
        if digest(data) != rows[0][0]:
            raise PalError(f"The stored content {name} is damaged. Restore the store from a backup.")
        return data
