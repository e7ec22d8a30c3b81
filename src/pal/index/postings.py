"""The three tantivy indexes. They are apart because BM25 measures a text against the average length in its index."""

import contextlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Literal

import msgspec
import tantivy

from pal.index.records import Record

Level = Literal["files", "chunks", "commits"]
_TEXT_FIELDS: dict[Level, tuple[str, ...]] = {
    "files": ("body", "path", "defines", "refers", "imports"),
    "chunks": ("body", "name", "quotes"),
    "commits": ("body",),
}
_WRITER_HEAP_BYTES = 64_000_000


def _schema(level: Level) -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    for name in _TEXT_FIELDS[level]:  # The terms arrive split and stemmed.
        builder.add_text_field(name, tokenizer_name="whitespace", index_option="freq")
    for name in ("key", "kind", "start"):
        builder.add_unsigned_field(name, indexed=name != "start", fast=True)
    return builder.build()


SCHEMAS = {level: _schema(level) for level in _TEXT_FIELDS}


class Postings:
    """On disk, or with no folder in memory."""

    def __init__(self, folder: Path | None, *, create: bool = True) -> None:
        self._folder = folder
        self._indexes: dict[Level, tantivy.Index] = {}
        self._writers: dict[Level, tantivy.IndexWriter] = {}
        for level, schema in SCHEMAS.items():
            if folder and create:
                (folder / level).mkdir(parents=True, exist_ok=True)
            elif folder and not (folder / level / "meta.json").exists():
                raise FileNotFoundError(folder / level)
            self._indexes[level] = tantivy.Index(schema, path=str(folder / level) if folder else None)
            self._indexes[level].config_reader(reload_policy="manual")

    def searchers(self) -> dict[Level, tantivy.Searcher]:
        return {level: index.searcher() for level, index in self._indexes.items()}

    def versions(self) -> list[int]:
        """Each commit raises one of these. The facts note them, so that a kill between the two is noticed."""
        assert self._folder is not None
        metas = ((self._folder / level / "meta.json").read_bytes() for level in SCHEMAS)
        return [msgspec.json.decode(meta)["opstamp"] for meta in metas]

    def remove(self, level: Level, key: int) -> None:
        self._writer(level).delete_documents_by_query(tantivy.Query.term_query(SCHEMAS[level], "key", key))

    def add(self, level: Level, fields: str) -> None:
        self._writer(level).add_json(fields)

    def add_file(self, record: Record) -> None:
        if record.of_file:
            self.add("files", record.of_file)
        for fields in record.of_chunks:
            self.add("chunks", fields)

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        """Commit what is written inside, or nothing."""
        try:
            yield
            with ThreadPoolExecutor(len(SCHEMAS)) as together:
                list(together.map(tantivy.IndexWriter.commit, self._writers.values()))
        finally:
            while self._writers:
                level, writer = self._writers.popitem()
                writer.wait_merging_threads()
                self._indexes[level].reload()

    def _writer(self, level: Level) -> tantivy.IndexWriter:
        """Opening and committing one is slow, and most updates have nothing to write."""
        if level not in self._writers:
            self._writers[level] = self._indexes[level].writer(_WRITER_HEAP_BYTES, num_threads=1)
        return self._writers[level]
