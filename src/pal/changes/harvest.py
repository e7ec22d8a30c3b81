"""What an isolated command wrote: project files join the staged change, and ignored output is kept for the plan."""

import bisect
import os
import stat
from pathlib import Path

from msgspec import Struct

from pal.base import system
from pal.base.errors import PalError
from pal.base.files import MAX_FILE_BYTES, MEGABYTE, read_file
from pal.base.secrets import is_secret_file
from pal.base.text import listed, valid_unicode
from pal.changes.workspace import Workspace, mode_of
from pal.index.walk import Ignoring
from pal.sandbox.layers import Layers
from pal.store.parts import FileChange

MAX_NEW_FILES = 1000


class Harvest(Struct, frozen=True):
    changes: list[FileChange] = []
    remarks: list[str] = []  # On what could not be staged.


class Harvester:
    def __init__(self, layers: Layers, seen: Workspace, files: list[str]) -> None:
        """`seen` is the workspace as the command saw it, and `files` are the project's."""
        self._layers, self._seen = layers, seen
        self._known = [path for path in seen.with_staged(files) if not is_secret_file(path)]
        self._written: list[str] = []
        self._cleared: list[str] = []  # Whatever was at or below these paths is gone, unless it was written again.
        self._ignored_folders: list[str] = []  # Looked into all the same, as they hold tracked files.
        self._left_out: dict[str, list[str]] = {}

    def harvest(self, now: Workspace, started_ns: int) -> Harvest:
        self.keep_output()
        if any((self._layers.written / ".git" / name).is_file() for name in ("HEAD", "refs/stash")):
            # Git's half of that is thrown away, and the files' half alone would lose the staged edits.
            return Harvest([], ["A stash or a change of git branch lasts for one command only, so nothing was staged."])
        if len(new := set(self._written).difference(self._known)) > MAX_NEW_FILES:
            self._written = [path for path in self._written if path not in new]
            for path in sorted(new):
                self._set_aside(path, f"there are over {MAX_NEW_FILES:,} new files; add them to .gitignore")
        gone = {path for cleared in self._cleared for path in self._known_at(cleared)}.difference(self._written)
        changes = []
        for path in sorted([*self._written, *gone]):
            try:
                changes += self._change(path, now, started_ns, is_gone=path in gone)
            except PalError as error:
                self._left_out.setdefault(str(error).replace(path, "it").rstrip("."), []).append(path)
        remarks = [f"Not staged ({why}): {listed(paths)}." for why, paths in self._left_out.items()]
        return Harvest(_with_renames(changes, now), list(map(valid_unicode, remarks)))

    def keep_output(self) -> None:
        """A level at a time, so that an ignored folder moves as one."""
        ignoring, level = Ignoring(self._seen.root, self._read), self._inside("")
        while level:
            ignored, folders = ignoring.among(level), []
            for path in level:
                folders += self._sort(path, is_ignored=path in ignored or self._is_under_ignored(path))
            level = [path for folder in folders for path in self._inside(folder)]

    def _sort(self, named: str, *, is_ignored: bool) -> list[str]:
        """Returns the entry, if it is a folder to look into."""
        path = named.removesuffix("/")
        entry = self._layers.written / path
        status = entry.lstat()
        if path.rpartition("/")[2].lower() == ".git":
            self._left_out.setdefault("git's own data changes only in the real folder", []).append(path)
        elif is_ignored and not self._known_at(path):
            self._layers.keep(path)
        elif stat.S_ISDIR(status.st_mode):
            entry.chmod(status.st_mode | 0o700)
            if system.is_opaque(entry):
                self._clear(path)
            if is_ignored:
                self._ignored_folders.append(named)
            if not os.listdir(entry):  # No change can hold an empty folder, but the next command may need it.
                self._layers.keep_folder(path)
            return [named]
        elif stat.S_ISCHR(status.st_mode):
            self._clear(path)
        elif not stat.S_ISREG(status.st_mode):
            self._set_aside(path, "not a regular file")
        elif status.st_size > MAX_FILE_BYTES:
            self._set_aside(path, f"over {MAX_FILE_BYTES // MEGABYTE} MB")
        elif is_secret_file(path) or valid_unicode(path) != path:
            self._set_aside(path, "a secret file" if is_secret_file(path) else "its name is not UTF-8")
        else:
            self._clear(path)
            self._written.append(path)
        return []

    def _change(self, path: str, now: Workspace, started_ns: int, *, is_gone: bool) -> list[FileChange]:
        real = now.root / path
        if now.resolve(path) != path:
            raise PalError("it is a link")
        data, mode = (None, None) if is_gone else self._content(path)
        is_on_disk = path not in now.staged and real.is_file()
        if is_on_disk and (data, mode) == (read_file(real, path), mode_of(real)):
            return []
        is_touched = is_on_disk and real.stat().st_ctime_ns > started_ns
        if is_touched or now.staged.get(path) != self._seen.staged.get(path):
            raise PalError("it changed while the command ran")
        change = now.unchecked_change(path, data, mode)
        earlier = now.staged.get(path)
        if earlier and (change.new, change.mode or 0o644) == (earlier.new, earlier.mode or 0o644):
            return []
        return [change] if earlier or not change.is_empty else []

    def _content(self, path: str) -> tuple[bytes | None, int]:
        file = self._layers.written / path
        mode = stat.S_IMODE(file.lstat().st_mode) & 0o777  # A set-user-id bit would show in no diff.
        file.chmod(mode | 0o400)
        return read_file(file, path), mode

    def _clear(self, path: str) -> None:
        self._cleared.append(path)
        self._layers.forget(path)

    def _set_aside(self, path: str, why: str) -> None:
        self._left_out.setdefault(why, []).append(path)
        if not self._known_at(path):  # Kept, it would hide the project's own file from later commands.
            self._layers.keep(path)

    def _inside(self, folder: str) -> list[str]:
        """A folder ends in a slash, and so does the deletion of one."""

        def is_folder(entry: os.DirEntry[str]) -> bool:
            is_deletion = stat.S_ISCHR(entry.stat(follow_symlinks=False).st_mode)
            below = (self._seen.root / folder / entry.name, self._layers.kept / folder / entry.name)
            return any(map(os.path.isdir, below)) if is_deletion else entry.is_dir(follow_symlinks=False)

        with os.scandir(self._layers.written / folder) as entries:
            return sorted(folder + entry.name + "/" * is_folder(entry) for entry in entries)

    def _is_under_ignored(self, path: str) -> bool:
        return path.startswith(tuple(self._ignored_folders))

    def _known_at(self, path: str) -> list[str]:
        """The project's files at or below a path. `0` is the character after the slash."""
        at, first, last = (bisect.bisect_left(self._known, path + end) for end in ("", "/", "0"))
        return [known for known in self._known[at : at + 1] if known == path] + self._known[first:last]

    def _read(self, path: str) -> bytes | None:
        """An ignore file as the command left it."""
        written: Path = self._layers.written / path
        return read_file(written, path, MEGABYTE) if written.is_file() else self._seen.content(path)


def _with_renames(changes: list[FileChange], now: Workspace) -> list[FileChange]:
    """A new file that holds just what a deleted one held was moved."""
    held = {}
    for change in (change for change in changes if change.new is None):
        earlier = now.staged.get(change.path)
        held[earlier.new if earlier else change.base] = change.origin or change.path
    return [
        FileChange(change.path, None, change.new, change.mode, origin=held.pop(change.new))
        if change.new and change.base is None and change.new in held
        else change
        for change in changes
    ]
