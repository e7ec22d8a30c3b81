"""Bringing the stored index in step with the files."""

import contextlib
import os
import sqlite3
import stat
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import tantivy

from pal.base.errors import PalError
from pal.base.files import MEGABYTE, digest, read_file
from pal.base.secrets import is_secret_file
from pal.base.text import decode
from pal.index.postings import add_file, open_postings, open_writer

MAX_INDEXED_BYTES = MEGABYTE
_MINIFIED_LINE_LENGTH = 500
# A file written this recently could change again without its timestamp moving.
_TIMESTAMP_GRAIN_NS = 2 * 10**9
_GENERATED = (".lock", "-lock.json", "-lock.yaml", "go.sum", ".map", ".svg", ".po", ".min.js", ".min.css")


@dataclass(frozen=True)
class Update:
    files: int
    changed: int
    removed: int


def searchable_text(root: Path, path: str) -> str:
    """A file's text, or nothing if it is secret, a link, binary, huge, generated or minified."""
    if is_secret_file(path) or path.endswith(_GENERATED) or os.path.islink(root / path):
        return ""
    try:
        text = decode(read_file(root / path, limit=MAX_INDEXED_BYTES) or b"", path).text
    except PalError:
        return ""
    return "" if text.isspace() or len(text) > _MINIFIED_LINE_LENGTH * (text.count("\n") + 10) else text


def update(
    root: Path, paths: list[str], folder: Path, on_file: Callable[[int, int], None]
) -> tuple[tantivy.Index, Update]:
    """The caller holds the lock. Postings are committed before facts, so that a kill only makes work repeat."""
    (folder / "postings").mkdir(parents=True, exist_ok=True)
    with contextlib.closing(sqlite3.connect(folder / "facts.db")) as facts:
        facts.execute("CREATE TABLE IF NOT EXISTS files (path TEXT PRIMARY KEY, stamp TEXT, digest TEXT)")
        postings = open_postings(folder / "postings")
        known = {path: (stamp, content) for path, stamp, content in facts.execute("SELECT * FROM files")}
        stamps = _stamps(root, paths)
        gone = known.keys() - stamps.keys()
        touched = [path for path, stamp in stamps.items() if not stamp or known.get(path, ("",))[0] != stamp]
        changed = 0
        with facts, contextlib.ExitStack() as stack:
            writer = _LazyWriter(postings, stack)
            for path in gone:
                writer.replace(path, "")
                facts.execute("DELETE FROM files WHERE path = ?", (path,))
            for done, path in enumerate(touched, 1):
                text = searchable_text(root, path)
                content = digest(text.encode()) if text else ""
                if content != known.get(path, ("", ""))[1]:
                    writer.replace(path, text)
                    changed += 1
                facts.execute("INSERT OR REPLACE INTO files VALUES (?, ?, ?)", (path, stamps[path], content))
                on_file(done, len(touched))
        [(files,)] = facts.execute("SELECT COUNT(*) FROM files WHERE digest != ''")
    postings.reload()
    if bool(files) != bool(postings.searcher().num_docs):
        raise ValueError("facts and postings disagree")
    return postings, Update(files, changed, len(gone))


class _LazyWriter:
    """Opening and committing a writer is slow, and most updates find nothing to write."""

    def __init__(self, postings: tantivy.Index, stack: contextlib.ExitStack) -> None:
        self._postings = postings
        self._stack = stack
        self._writer: tantivy.IndexWriter | None = None

    def replace(self, path: str, text: str) -> None:
        self._writer = self._writer or self._stack.enter_context(open_writer(self._postings))
        self._writer.delete_documents_by_term("path", path)
        add_file(self._writer, path, text)


def _stamps(root: Path, paths: list[str]) -> dict[str, str]:
    """What the file system says of each regular file; empty where that is too recent to trust."""
    settled, prefix = time.time_ns() - _TIMESTAMP_GRAIN_NS, os.path.join(root, "")
    stamps = {}
    for path in paths:
        try:
            status = os.lstat(prefix + path)
        except OSError:
            continue
        if stat.S_ISREG(status.st_mode):
            recent = max(status.st_mtime_ns, status.st_ctime_ns) > settled
            stamps[path] = "" if recent else f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
    return stamps
