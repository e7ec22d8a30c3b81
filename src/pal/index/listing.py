"""Knowing cheaply that nothing changed. A file's stamp moves with its bytes, and a folder's with its names."""

import math
import os
import time
from collections.abc import Iterable
from operator import attrgetter
from pathlib import Path

from msgspec import Struct

from pal.base.git import git, repository_root
from pal.index.kinds import is_searchable
from pal.index.walk import IGNORE_FILES, list_files, unignored_folders

UNSETTLED, MISSING = 0, 1
_STAMPED = attrgetter("st_size", "st_mtime_ns", "st_ctime_ns", "st_mode")
_BATCH = 500
# Something written this recently could change again without its timestamp moving.
_TIMESTAMP_GRAIN_NS = 2 * 10**9


class Stamper:
    def __init__(self, root: Path) -> None:
        self._prefix = os.path.join(root, "")
        self._settled = time.time_ns() - _TIMESTAMP_GRAIN_NS

    def __call__(self, path: str) -> int:
        try:
            status = os.lstat(self._prefix + path)
        except OSError:
            return MISSING
        changed, written = status.st_ctime_ns, status.st_mtime_ns
        # An archive may date its files in the future, and those would never settle.
        if changed > self._settled or self._settled < written < self._settled + 2 * _TIMESTAMP_GRAIN_NS:
            return UNSETTLED
        return hash(_STAMPED(status))

    def of(self, paths: Iterable[str]) -> dict[str, int]:
        return {path: self(path) for path in paths}

    def moved(self, stamps: dict[str, int], deadline: float = math.inf) -> list[str]:
        """Batches go in random order, so that a deadline leaves none out for good."""
        paths, known, moved = list(stamps), list(stamps.values()), []
        for start in sorted(range(0, len(paths), _BATCH), key=lambda _: os.urandom(4)):
            batch, expected = paths[start : start + _BATCH], known[start : start + _BATCH]
            if not self._are_as(batch, expected):
                moved += [path for path in batch if stamps[path] == UNSETTLED or self(path) != stamps[path]]
            if time.monotonic() > deadline:
                break
        return moved

    def _are_as(self, paths: list[str], stamps: list[int]) -> bool:
        """Every search pays for this, so the loop stays in C."""
        try:
            return list(map(hash, map(_STAMPED, map(os.lstat, map(self._prefix.__add__, paths))))) == stamps
        except OSError:
            return False


class Listing(Struct):
    """A project's files, and the stamps of everything that could change which they are."""

    files: list[str]
    searchable: list[str]
    folders: dict[str, int]  # Each ends in a slash, but for the root, which is empty.
    rules: dict[str, int]  # Ignore files.
    of_git: dict[str, int]  # What a commit, a checkout or `git add` writes.
    made_at: int


def refreshed(root: Path, old: Listing | None) -> Listing:
    """`old` itself, where it still holds."""
    stamper = Stamper(root)
    if old and stamper.moved(old.rules):
        old = None
    moved = stamper.moved(old.folders) if old else []
    if old and not moved and not stamper.moved(old.of_git):
        return old
    files = list_files(root)
    known = old.folders.keys() - moved if old else set()
    folders = _with_hollow_folders(root, _folders_of(files), known, moved)
    git_rules, of_git = _git_files(root)
    rules = [*git_rules, *(path for path in files if path.endswith(IGNORE_FILES)), *IGNORE_FILES]
    was_judged, was_searchable = (set(old.files), set(old.searchable)) if old else ((), ())
    searchable = [path for path in files if (path in was_searchable if path in was_judged else is_searchable(path))]
    stamps = {each: old.folders[each] if old and each in known else stamper(each) for each in sorted(folders)}
    return Listing(files, searchable, stamps, stamper.of(rules), stamper.of(of_git), time.time_ns())


def _folders_of(files: list[str]) -> set[str]:
    folders = {""}
    for path in files:
        while (path := path[: path.rfind("/", 0, -1) + 1]) not in folders:
            folders.add(path)
    return folders


def _with_hollow_folders(root: Path, filled: set[str], known: set[str], moved: list[str]) -> set[str]:
    """Folders with no listed file are watched too: the first file in one changes no other folder's stamp."""
    folders = filled | known | {folder for folder in moved if os.path.isdir(root / folder)}
    unseen = sorted(folders - known)
    while unseen:
        inner = [child for folder in unseen for child in _subfolders(root, folder) if child not in folders]
        unseen = unignored_folders(root, inner)
        folders.update(unseen)
    return folders


def _subfolders(root: Path, folder: str) -> list[str]:
    try:
        with os.scandir(os.path.join(root, folder)) as entries:
            return [f"{folder}{entry.name}/" for entry in entries if entry.is_dir(follow_symlinks=False)]
    except OSError:
        return []


def _git_files(root: Path) -> tuple[list[str], list[str]]:
    """Git's ignore files outside the project, and the files that record its state; relative to the root."""
    top = repository_root(root)
    names = ("info/exclude", "config", "index", "HEAD", "logs/HEAD")
    done = top and git(root, "rev-parse", *(part for name in names for part in ("--git-path", name)))
    paths = os.fsdecode(done.stdout).splitlines() if done else []
    if top is None or len(paths) != len(names):
        return [], []
    above = ["../" * up + ".gitignore" for up in range(1, len(root.relative_to(top).parts) + 1)]
    relative = [os.path.relpath(root / path, root) for path in paths]
    return [*above, *relative[:2]], relative[2:]
