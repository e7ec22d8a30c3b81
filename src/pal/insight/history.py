"""A repository's history by file. A file keeps its number through renames."""

import contextlib
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct

from pal.base.errors import PalError
from pal.base.files import replace_file
from pal.insight.log import Commit, is_shallow, read_commits, shas_of

T = TypeVar("T")
FORMAT = 1  # Raise it when what is stored changes.
BULK = 30  # A commit of more files is a sweep, and says nothing of how any two belong together.
FIX, REVERT = 1, 2


class History(Struct):
    """The lists run over commits, the oldest first; or over files' numbers."""

    head: str = ""
    branch: str = ""
    indexed_at: float = 0
    is_shallow: bool = False
    shas: list[str] = []
    times: list[int] = []
    authors: list[int] = []
    fixes: bytearray = bytearray()  # FIX, REVERT or 0.
    files: list[list[int]] = []
    paths: list[str] = []
    commits: list[list[int]] = []
    numbers: dict[str, int] = {}  # Also by old names, under which another branch may still change a file.
    author_numbers: dict[str, int] = {}
    ranks: dict[str, int] = {}  # The score of each file that has one, from `risk.ranked`.

    def add(self, commit: Commit) -> None:
        touched = {self._follow(*change): change[0] for change in commit.changes}
        files = [file for file, status in touched.items() if status != "m"]  # Moving a file does not change it.
        for file in files:
            self.commits[file].append(len(self.shas))
        self.files.append(files)
        self.shas.append(commit.sha)
        self.times.append(commit.at)
        self.authors.append(self.author_numbers.setdefault(commit.author, len(self.author_numbers)))
        self.fixes.append(REVERT if commit.is_revert else FIX if commit.is_fix else 0)

    def commits_of(self, path: str) -> list[int]:
        file = self.numbers.get(path)
        return self.commits[file] if file is not None and self.paths[file] == path else []

    def _follow(self, status: str, path: str, old: str) -> int:
        file = self.numbers.get(old or path)
        if file is None or (status == "A" and self.paths[file] != path):
            file = len(self.paths)
            self.paths.append(path)
            self.commits.append([])
        elif old:
            self.paths[file] = path
        self.numbers[path] = file
        return file


class HistoryStore(Struct, frozen=True):
    """Two files in the index's folder, each replaced whole. Whatever is wrong with one, it is made again."""

    root: Path
    folder: Path

    def stored(self) -> History:
        return self._load("history", History) or History()

    def updated(
        self, old: History, head: str, branch: str, rank: Callable[[History], dict[str, int]], most: int | None = None
    ) -> History:
        """`old`, if that is current or over `most` commits would have to be read."""
        if old.is_shallow and not is_shallow(self.root):  # Its oldest commits seemed to add every file.
            self._forget()
        elif old.head == head:
            return old
        if most is not None and not old.head and head and len(shas_of(self.root, head, most=most + 1)) > most:
            return old
        known = {commit.sha: commit for commit in self._load("commits", list[Commit]) or ()}
        shas = shas_of(self.root, head) if head else []
        wanted = [sha for sha in shas if sha not in known]
        if most is not None and len(wanted) > most:
            return old
        known |= {commit.sha: commit for commit in read_commits(self.root, wanted)}
        new = of_commits(known[sha] for sha in shas if sha in known)
        new.head, new.branch, new.indexed_at, new.ranks = head, branch, time.time(), rank(new)
        new.is_shallow = is_shallow(self.root)
        with contextlib.suppress(OSError, PalError):  # It is only a cache.
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if wanted:  # Those of other branches stay, for when the user goes back to one.
                replace_file(self._path("commits"), msgspec.msgpack.encode(list(known.values())), None)
            replace_file(self._path("history"), msgspec.msgpack.encode(new), None)
        return new

    def _forget(self) -> None:
        for name in ("history", "commits"):
            self._path(name).unlink(missing_ok=True)

    def _path(self, name: str) -> Path:
        return self.folder / f"{name}-{FORMAT}.msgpack"

    def _load(self, name: str, kind: type[T]) -> T | None:
        with contextlib.suppress(OSError, msgspec.DecodeError):
            return msgspec.msgpack.decode(self._path(name).read_bytes(), type=kind)
        return None


def of_commits(commits: Iterable[Commit]) -> History:
    history = History()
    for commit in commits:
        history.add(commit)
    return history
