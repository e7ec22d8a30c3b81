"""Writing staged edits to the project, and taking them back. A journal in the thread makes both all or nothing."""

import contextlib
import tempfile
from collections.abc import Callable
from pathlib import Path

from msgspec import Struct

from pal.base.errors import PalError
from pal.base.files import digest, read_file, replace_file, scratch_name
from pal.base.git import git
from pal.changes.workspace import mode_of, project_path
from pal.store.blobs import Blobs
from pal.store.events import Applied, Event, FileChange, Undone, WriteRolledBack, WriteStarted


class Disk(Struct, frozen=True):
    root: Path
    blobs: Blobs
    record: Callable[[Event], object]

    def apply(self, changes: list[FileChange]) -> Applied:
        """Edits that the user made since staging are merged in. One conflict stops everything."""
        rebased = {change.path: self._onto_disk(change) for change in changes}
        if conflicts := [path for path, write in rebased.items() if write is None]:
            raise PalError(
                f"Nothing was written: {', '.join(conflicts)} changed on disk, in conflict with the staged edit."
                " Drop the staged edit with `pal undo` and ask again, or revert your own."
            )
        writes = [write for write in rebased.values() if write and write.base != write.new]
        applied = Applied(writes, self._write(writes))
        self.record(applied)
        return applied

    def undo(self, applied: Applied, *, skip: bool) -> tuple[list[str], list[str]]:
        """Restore the files that still hold what Pal wrote. Returns those restored, and those left alone."""
        now = {write.path: self._hash_on_disk(write.path) for write in applied.writes}
        restored = [write.path for write in applied.writes if now[write.path] in (write.new, write.base)]
        if restored or skip:
            self._write([self._reverse(write) for write in applied.writes if now[write.path] == write.new])
            self._remove_if_empty(applied.new_folders)
            self.record(Undone(restored, skip))
        return restored, [path for path in now if path not in restored]

    def roll_back(self, started: WriteStarted) -> None:
        for write in started.writes:
            with contextlib.suppress(OSError):
                scratch_name(self.root / write.path).unlink()
            if self._hash_on_disk(write.path) == write.new:
                self._put(self._reverse(write))
        self._remove_if_empty(started.new_folders)
        self.record(WriteRolledBack())

    def _write(self, writes: list[FileChange]) -> list[str]:
        """Returns the folders that it had to make."""
        parents = {parent for write in writes if write.new for parent in Path(write.path).parents}
        started = WriteStarted(writes, sorted(p.as_posix() for p in parents if not (self.root / p).exists()))
        self.record(started)
        for write in writes:
            try:
                self._put(write)
            except BaseException as error:
                self.roll_back(started)
                if isinstance(error, OSError):
                    raise PalError(f"Nothing was changed: cannot write {write.path}: {error.strerror}.") from error
                raise
        return started.new_folders

    def _put(self, write: FileChange) -> None:
        path = self.root / write.path
        if write.new is None:
            path.unlink(missing_ok=True)
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            replace_file(path, self.blobs.get(write.new), write.mode)

    def _reverse(self, write: FileChange) -> FileChange:
        return FileChange(write.path, write.new, write.base, mode_of(self.root / write.path) or write.mode)

    def _read(self, path: str) -> bytes | None:
        if project_path(self.root, path) != path:
            raise PalError(f"{path} has become a link since it was staged. Run `pal undo` and ask again.")
        return read_file(self.root / path, path)

    def _hash_on_disk(self, path: str) -> str | None:
        """What cannot be read equals no content that Pal knows, and so is left alone."""
        try:
            data = self._read(path)
        except PalError:
            return "unreadable"
        return None if data is None else digest(data)

    def _onto_disk(self, change: FileChange) -> FileChange | None:
        """The same change, starting from what is on disk now; None if the two conflict."""
        current = self._read(change.path)
        base, new = None if current is None else self.blobs.put(current), change.new
        if base not in (change.base, change.new):
            if current is None or change.base is None or change.new is None:
                return None
            merged = _merge(current, self.blobs.get(change.base), self.blobs.get(change.new))
            if merged is None:
                return None
            new = self.blobs.put(merged)
        return FileChange(change.path, base, new, mode_of(self.root / change.path) or change.mode)

    def _remove_if_empty(self, folders: list[str]) -> None:
        for folder in reversed(folders):
            with contextlib.suppress(OSError):
                (self.root / folder).rmdir()


def _merge(yours: bytes, base: bytes, staged: bytes) -> bytes | None:
    versions = {"yours": yours, "base": base, "staged": staged}
    with tempfile.TemporaryDirectory() as folder:
        for name, data in versions.items():
            Path(folder, name).write_bytes(data)
        done = git(Path(folder), "merge-file", "--stdout", *versions)
    return done.stdout if done and done.returncode == 0 else None
