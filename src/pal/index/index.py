"""A project's index. Every search first looks for changed files, so no answer is stale."""

import contextlib
import functools
import os
import shutil
import sqlite3
import threading
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TypeVar

from msgspec import Struct
from tantivy import Searcher

from pal.base.errors import PalError
from pal.base.files import digest
from pal.base.home import home_folder, pal_home
from pal.base.signals import Notice, Notify, Progress
from pal.index.pack import Excerpt, pack
from pal.index.rank import rank
from pal.index.update import Update, searchable_text, update
from pal.index.walk import list_files
from pal.index.words import parse_question

T = TypeVar("T")
# Raise it when chunks, words or fields change: the old index is then thrown away.
FORMAT = 1
MAX_FILES_LISTED = 10
_NO_PROJECT = "Your home folder and those above it are searched only after `pal index` has been run there."


class Found(Struct, frozen=True):
    files: list[str] = []
    excerpts: list[Excerpt] = []

    def as_text(self) -> str:
        """For people: each excerpt under its path and lines, then the other files."""
        parts = [f"{each.path}:{each.start}-{each.end}\n{each.text.rstrip()}" for each in self.excerpts]
        if others := [path for path in self.files if all(path != each.path for each in self.excerpts)]:
            parts.append("\n".join(["Weaker matches:", *others]))
        return "\n\n".join(parts) or "Nothing in this folder matches."


class Index:
    def __init__(self, root: Path, notify: Notify) -> None:
        self.root = root
        self._notify = notify
        self._name = digest(os.fsencode(root))[:16]
        self._stopped = threading.Event()
        self._last_listed: frozenset[str] = frozenset()

    @property
    def is_built(self) -> bool:
        return (pal_home() / "index" / self._name / f"v{FORMAT}").exists()

    @property
    def needs_consent(self) -> bool:
        """The home folder and those above it are no projects, until the user runs `pal index` there."""
        return Path(os.path.realpath(os.path.expanduser("~"))).is_relative_to(self.root) and not self.is_built

    def files(self) -> list[str]:
        paths = [] if self.needs_consent else list_files(self.root)
        self._last_listed = frozenset(paths)
        return paths

    def ignores(self, path: str) -> bool:
        """Whether an existing file is left out of the project."""
        return path not in self._last_listed and not self.needs_consent and path not in self.files()

    def refresh(self) -> Update:
        return self._fresh(list_files(self.root), lambda _, outcome: outcome)

    def search(
        self,
        query: str,
        budget: int,
        staged: Mapping[str, str | None] | None = None,
        is_held: Callable[[str], bool] = lambda text: False,
    ) -> Found:
        """`staged` texts are searched in place of their files; excerpts that are already held are left out."""
        question, overlay = parse_question(query), staged or {}
        if not (question.words or question.code_names):
            return Found()
        if self.needs_consent:
            self._notify(Notice(_NO_PROJECT))
            return Found()

        @functools.cache
        def text_of(path: str) -> str:
            return overlay.get(path) or searchable_text(self.root, path)

        hits = self._fresh(self.files(), lambda searcher, _: rank(question, searcher, overlay))
        files = list(dict.fromkeys(hit.path for hit in hits))[:MAX_FILES_LISTED]
        return Found(files, pack(hits, question, budget, text_of, is_held))

    def stop(self) -> None:
        """Make the updates that are under way in other threads give up soon."""
        self._stopped.set()
        self._stopped = threading.Event()

    def _fresh(self, paths: list[str], use: Callable[[Searcher, Update], T]) -> T:
        base, stopped = home_folder("index", self._name), self._stopped

        def on_file(done: int, total: int) -> None:
            _check(stopped)
            if done % 100 == 0 or (done == total and total > 100):
                self._notify(Progress("Indexing", done, total))

        def attempt() -> T:
            postings, outcome = update(self.root, paths, base / f"v{FORMAT}", on_file)
            return use(postings.searcher(), outcome)

        with _lock(base / "lock", stopped):
            with _unless_damaged():
                if self.is_built:
                    return attempt()
            for old in base.glob("v*"):
                shutil.rmtree(old)
            try:
                return attempt()
            except (ValueError, sqlite3.Error) as error:
                raise PalError(f"Cannot write the index in {base}: {error}. Is the disk full?") from error


def _check(stopped: threading.Event) -> None:
    if stopped.is_set():
        raise PalError("Indexing was stopped.")


@contextlib.contextmanager
def _lock(path: Path, stopped: threading.Event) -> Iterator[None]:
    """Tantivy allows one writer. An empty SQLite file makes a lock that is portable and dies with its holder."""
    with contextlib.closing(sqlite3.connect(path, timeout=0.2, isolation_level=None)) as lock:
        while True:
            try:
                lock.execute("BEGIN IMMEDIATE")
                break
            except sqlite3.DatabaseError as error:
                if error.sqlite_errorcode == sqlite3.SQLITE_NOTADB:
                    path.write_bytes(b"")
                elif error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                    raise PalError(f"Cannot lock {path}: {error}. Set PAL_HOME to a writable folder.") from error
                _check(stopped)
        yield


@contextlib.contextmanager
def _unless_damaged() -> Iterator[None]:
    try:
        yield
    except (ValueError, sqlite3.Error):
        pass
    except BaseException as error:
        if type(error).__name__ != "PanicException":  # How Rust reports some damaged files; it cannot be imported.
            raise
