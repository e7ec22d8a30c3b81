"""How chunks are laid out in tantivy."""

import re
from pathlib import Path
from typing import Literal

import tantivy

from pal.index.chunks import chunk_file
from pal.index.languages import language_of
from pal.index.words import ANALYZER, spaced, tails

Kind = Literal["source", "test", "prose"]
_TEST = re.compile(
    r"(^|/)(\w*_)?(tests?|specs?|__tests__|testdata)/|(^|/)(test_|conftest\.|tests?\.)|[._](test|spec)\.|[a-z]Tests?\.\w+$"
)
_WRITER_HEAP_BYTES = 50_000_000


def _schema() -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    for name in ("body", "name", "folders"):
        builder.add_text_field(name, tokenizer_name="words", index_option="freq")
    for name in ("path", "symbol", "filename", "kind"):
        builder.add_text_field(name, stored=name in ("path", "symbol"), tokenizer_name="raw", index_option="basic")
    for name in ("start", "end"):
        builder.add_unsigned_field(name, stored=True)
    return builder.build()


SCHEMA = _schema()


def open_postings(folder: Path | None) -> tantivy.Index:
    """On disk, or with no folder in memory."""
    postings = tantivy.Index(SCHEMA, path=None if folder is None else str(folder))
    postings.register_tokenizer("words", ANALYZER)
    postings.config_reader(reload_policy="manual")
    return postings


def open_writer(postings: tantivy.Index) -> tantivy.IndexWriter:
    return postings.writer(_WRITER_HEAP_BYTES, num_threads=1)


def kind_of(path: str) -> Kind:
    if _TEST.search(path):
        return "test"
    return "source" if language_of(path) else "prose"


def add_file(writer: tantivy.IndexWriter, path: str, text: str) -> None:
    of_file = {"path": path, "kind": kind_of(path), "folders": spaced(path), "filename": tails(path.lower(), "/")}
    for chunk in chunk_file(path, text):
        of_chunk = {"start": chunk.start, "end": chunk.end, "body": spaced(chunk.text), "name": spaced(chunk.name)}
        symbols = tails(chunk.name.lower(), ".") if chunk.defines else []
        writer.add_document(tantivy.Document.from_dict({**of_file, **of_chunk, "symbol": symbols}, SCHEMA))
