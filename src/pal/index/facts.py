"""What the index knows for certain, in SQLite: files, their symbols, and the commits that touched them."""

import sqlite3
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from pal.index.chunks import Chunk
from pal.index.imports import module_parts
from pal.index.kinds import Kind
from pal.index.records import File, Record, key_of
from pal.index.symbols import Symbols

T = TypeVar("T")
# The bulky columns have a table of their own, so that a scan of the files stays short.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS notes (name TEXT PRIMARY KEY, body BLOB);
CREATE TABLE IF NOT EXISTS files (
    key INTEGER PRIMARY KEY, path TEXT, digest TEXT, kind INTEGER, size INTEGER, is_converted INTEGER, problem TEXT,
    stamp INTEGER, stem TEXT, folder TEXT
);
CREATE INDEX IF NOT EXISTS files_by_stem ON files (stem);
CREATE INDEX IF NOT EXISTS files_by_folder ON files (folder);
CREATE TABLE IF NOT EXISTS counts (key INTEGER PRIMARY KEY, definitions, imports, refs, map_size);
CREATE TABLE IF NOT EXISTS parts (key INTEGER PRIMARY KEY, chunks BLOB, symbols BLOB);
CREATE TABLE IF NOT EXISTS commits (key INTEGER PRIMARY KEY, body BLOB);
CREATE TABLE IF NOT EXISTS churn (key INTEGER PRIMARY KEY, body BLOB);
"""
_FILE = "SELECT key, path, digest, kind, size, is_converted, problem FROM files"
_KINDS = tuple(Kind)
_AMONG = "IN (SELECT value FROM json_each(?))"


class Totals(msgspec.Struct, frozen=True):
    files: int = 0
    documents: int = 0
    code_tokens: int = 0
    map_tokens: int = 0  # Unfolded.
    definitions: int = 0
    imports: int = 0
    references: int = 0


def names_of(path: str) -> tuple[str, str]:
    """What an import or a question may call a file: its stem, and its folder's name."""
    return module_parts(path)[-1].lower(), ["", *path.split("/")][-2].lower()


class Facts:
    def __init__(self, path: Path | None) -> None:
        self.db = sqlite3.connect(path or ":memory:", timeout=30)
        try:
            # A power cut may cost the latest update, which `Postings.versions` then gives away.
            self.db.executescript(f"PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; {_SCHEMA}")
        except sqlite3.Error:
            self.db.close()
            raise

    def close(self) -> None:
        self.db.close()

    def note(self, name: str, kind: type[T]) -> T | None:
        row = self.db.execute("SELECT body FROM notes WHERE name = ?", (name,)).fetchone()
        return msgspec.msgpack.decode(row[0], type=kind) if row else None

    def set_note(self, name: str, value: object) -> None:
        self.db.execute("INSERT OR REPLACE INTO notes VALUES (?, ?)", (name, msgspec.msgpack.encode(value)))

    def stamps(self) -> dict[str, int]:
        return self.note("stamps", dict[str, int]) or {}

    def sum_up(self) -> None:
        """After a write. Every search needs these, and a note is read far quicker than a table."""
        # In order, because the system looks up neighbouring paths faster.
        self.set_note("stamps", dict(self.db.execute("SELECT path, stamp FROM files ORDER BY path")))
        self.set_note("totals", self._count())

    def put(self, record: Record | File, stamp: int) -> None:
        file = record.file if isinstance(record, Record) else record
        row = (*msgspec.structs.astuple(file), stamp, *names_of(file.path))
        self.db.execute("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row)
        if isinstance(record, Record):
            self.db.execute("INSERT OR REPLACE INTO counts VALUES (?, ?, ?, ?, ?)", (file.key, *record.counts))
            self.db.execute("INSERT OR REPLACE INTO parts VALUES (?, ?, ?)", (file.key, record.chunks, record.symbols))

    def remove(self, path: str) -> None:
        for table in ("files", "counts", "parts"):
            self.db.execute(f"DELETE FROM {table} WHERE key = ?", (key_of(path),))

    def files(self, keys: Collection[int] | None = None) -> dict[int, File]:
        """Those that have text."""
        return self._files("digest != ''") if keys is None else self._files(f"digest != '' AND key {_AMONG}", keys)

    def named(self, names: Collection[str], *, or_folder: bool = False) -> dict[int, File]:
        condition = f"stem {_AMONG} OR folder {_AMONG}" if or_folder else f"stem {_AMONG}"
        return self._files(f"digest != '' AND ({condition})", *[names] * (1 + or_folder))

    def totals(self) -> Totals:
        return self.note("totals", Totals) or Totals()

    def _count(self) -> Totals:
        of_files = (
            f"TOTAL(size > 0), TOTAL(size > 0 AND kind = {Kind.DOCUMENT}), TOTAL(size * (kind <= {Kind.TEST})) / 4"
        )
        of_counts = "TOTAL(map_size) / 4, TOTAL(definitions), TOTAL(imports), TOTAL(refs)"
        [row] = self.db.execute(f"SELECT * FROM (SELECT {of_files} FROM files), (SELECT {of_counts} FROM counts)")
        return Totals(*map(round, row))

    def problems(self) -> list[str]:
        return sorted(file.problem for file in self._files("problem != ''").values())

    def chunks(self, key: int) -> list[Chunk]:
        return self._part("chunks", key, list[Chunk]) or []

    def symbols(self, key: int) -> Symbols:
        return self._part("symbols", key, Symbols) or Symbols()

    def commit_keys(self) -> set[int]:
        return {key for (key,) in self.db.execute("SELECT key FROM commits")}

    def bodies(self, table: str, kind: type[T], keys: Collection[int] | None = None) -> dict[int, T]:
        """Rows of `commits` or `churn`."""
        sql, decoder = f"SELECT key, body FROM {table}", msgspec.msgpack.Decoder(kind)
        rows = self._rows(sql) if keys is None else self._rows(f"{sql} WHERE key {_AMONG}", keys)
        return {key: decoder.decode(body) for key, body in rows}

    def set_bodies(self, table: str, bodies: dict[int, Any]) -> None:
        self.db.execute(f"DELETE FROM {table}")
        rows = ((key, msgspec.msgpack.encode(body)) for key, body in bodies.items())
        self.db.executemany(f"INSERT INTO {table} VALUES (?, ?)", rows)

    def _part(self, column: str, key: int, kind: type[T]) -> T | None:
        row = self.db.execute(f"SELECT {column} FROM parts WHERE key = ?", (key,)).fetchone()
        return msgspec.msgpack.decode(row[0], type=kind) if row and row[0] else None

    def _files(self, condition: str, *lists: Collection[object]) -> dict[int, File]:
        return {
            key: File(key, path, digest, _KINDS[kind], size, bool(is_converted), problem)
            for key, path, digest, kind, size, is_converted, problem in self._rows(f"{_FILE} WHERE {condition}", *lists)
        }

    def _rows(self, sql: str, *lists: Collection[object]) -> Iterator[Any]:
        return self.db.execute(sql, [msgspec.json.encode(list(each)).decode() for each in lists])
