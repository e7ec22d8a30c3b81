"""Everything that the index keeps of one file. Workers make these, so that the writer only has to store them."""

import hashlib
from pathlib import Path

import msgspec
from msgspec import Struct

from pal.base.text import split_lines
from pal.documents.formats import is_document
from pal.index.chunks import Chunk, chunk_code, chunk_prose
from pal.index.contents import Content, read_content
from pal.index.imports import keys_of_spec, module_parts
from pal.index.kinds import Kind, kind_of
from pal.index.symbols import Symbols, symbols_of
from pal.index.words import quoted_phrases, tails, terms_in


class File(Struct, frozen=True):
    key: int
    path: str
    digest: str  # Of its searched text; empty if there is none.
    kind: Kind
    size: int  # Characters of that text.
    is_converted: bool = False
    problem: str = ""


class Record(Struct, frozen=True):
    file: File
    chunks: bytes = b""  # MessagePack, as it is stored.
    symbols: bytes = b""
    counts: tuple[int, ...] = (0, 0, 0, 0)  # Definitions, imports, references, and characters in the map.
    of_file: str = ""  # JSON, as tantivy takes it.
    of_chunks: tuple[str, ...] = ()


def key_of(name: str) -> int:
    """A number for a path or commit. It comes from the name alone, so no table has to hand it out."""
    return int.from_bytes(hashlib.blake2b(name.encode(), digest_size=7).digest())


def read_record(job: tuple[Path, str, str], *, in_worker: bool = True) -> Record | File:
    """Only the File, where its text still has the digest that the job gives."""
    root, path, known_digest = job
    content = read_content(root, path, in_worker=in_worker)
    file = _file(path, content)
    return file if file.digest == known_digest else _record(file, content)


def _file(path: str, content: Content) -> File:
    kind = Kind.DOCUMENT if content.is_converted else kind_of(path)
    if kind == Kind.DOCUMENT and is_document(path) and content.text and not content.is_converted:
        kind = Kind.OTHER
    return File(key_of(path), path, content.digest, kind, len(content.text), content.is_converted, content.problem)


def record_of(path: str, content: Content) -> Record:
    return _record(_file(path, content), content)


def _record(file: File, content: Content) -> Record:
    path = file.path
    if not content.text:
        return Record(file)
    lines = split_lines(content.text)
    symbols = Symbols() if content.is_converted else symbols_of(path, content.text)
    chunks = chunk_prose(lines) if file.kind == Kind.DOCUMENT else chunk_code(lines, symbols.definitions)
    of_chunks = [_chunk_fields(file, chunk, "".join(lines[chunk.start - 1 : chunk.end])) for chunk in chunks]
    shared = {"key": file.key, "kind": int(file.kind)}
    of_file = {
        "body": " ".join(fields["body"] for fields in of_chunks),
        "path": terms_in(" ".join(module_parts(path))),
        "defines": " ".join(name for each in (*symbols.definitions, *symbols.constants) for name in tails(each.name)),
        "refers": " ".join(symbols.references),
        "imports": " ".join({key for spec in symbols.imports for key in keys_of_spec(path, spec)}),
    }
    names = [path.rpartition("/")[2], *(definition.short_name for definition in symbols.definitions)]
    in_map = 2 * path.count("/") + len(", ".join(names)) + 1
    return Record(
        file,
        msgspec.msgpack.encode(chunks),
        msgspec.msgpack.encode(symbols),
        (len(symbols.definitions), len(symbols.imports), sum(map(len, symbols.references.values())), in_map),
        msgspec.json.encode(of_file | shared).decode(),
        tuple(
            msgspec.json.encode({**fields, **shared, "start": chunk.start}).decode()
            for chunk, fields in zip(chunks, of_chunks, strict=True)
        ),
    )


def _chunk_fields(file: File, chunk: Chunk, text: str) -> dict[str, str]:
    quotes = quoted_phrases(text) if file.kind in (Kind.SOURCE, Kind.OTHER) else ""
    return {"body": terms_in(text), "name": terms_in(chunk.name), "quotes": quotes}
