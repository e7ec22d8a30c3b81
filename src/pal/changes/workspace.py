"""The project as it would be with its staged edits. Tools see files only through this, and it writes none."""

import contextlib
import os
import re
import stat
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from pal.base.errors import PalError
from pal.base.files import MAX_FILE_BYTES, MEGABYTE, read_file
from pal.base.home import is_pals_own
from pal.base.text import NotTextError, TextFile, decode
from pal.store.blobs import Blobs
from pal.store.events import FileChange

# File systems that ignore case, trailing dots or long names give .git more than one spelling.
_GIT_FOLDER = re.compile(r"\.git[. ]*|git~1", re.IGNORECASE)
_MAX_NAME_BYTES = 255


def project_path(root: Path, path: str) -> str:
    """The one name of a file inside the project, with links followed. Anything else is refused."""
    if not path.strip() or re.search(r"[\x00-\x1f]", path):
        raise PalError(f"{path!r} is not a usable path.")
    real = Path(os.path.realpath(root / path))
    if not real.is_relative_to(root):
        raise PalError(f"{path} is outside the project. Use a path inside it.")
    relative = real.relative_to(root)
    if any(map(_GIT_FOLDER.fullmatch, relative.parts)) or is_pals_own(real, root):
        raise PalError(f"{path} is git's or Pal's own data, which is off limits.")
    if any(len(os.fsencode(part)) > _MAX_NAME_BYTES for part in relative.parts):
        raise PalError(f"A name in that path is over {_MAX_NAME_BYTES} bytes long.")
    return relative.as_posix()


def mode_of(path: Path) -> int | None:
    try:
        return stat.S_IMODE(path.stat().st_mode)
    except (FileNotFoundError, NotADirectoryError):
        return None


class Workspace(Struct, frozen=True):
    root: Path
    staged: Mapping[str, FileChange]
    blobs: Blobs

    def resolve(self, path: str) -> str:
        return project_path(self.root, path)

    def content(self, path: str) -> bytes | None:
        path = self.resolve(path)
        if change := self.staged.get(path):
            return self.blobs.get(change.new) if change.new else None
        return read_file(self.root / path, path)

    def file(self, path: str) -> TextFile | None:
        data = self.content(path)
        return None if data is None else decode(data, path)

    def mode(self, path: str) -> int | None:
        path = self.resolve(path)
        return self.staged[path].mode if path in self.staged else mode_of(self.root / path)

    def staged_texts(self) -> dict[str, str | None]:
        """None stands for a deleted or binary file."""
        texts: dict[str, str | None] = dict.fromkeys(self.staged)
        for path, change in self.staged.items():
            with contextlib.suppress(NotTextError):
                texts[path] = decode(self.blobs.get(change.new), path).text if change.new else None
        return texts

    def with_staged(self, on_disk: list[str]) -> list[str]:
        """A list of files with the new ones added and the deleted ones taken out."""
        deleted = {path for path, change in self.staged.items() if change.new is None}
        return sorted({*on_disk, *self.staged} - deleted)

    def change(self, path: str, data: bytes | None, mode: int | None = None) -> FileChange:
        """The change that gives a file these bytes, or deletes it. It is staged once it is recorded."""
        path = self.resolve(path)
        if data is not None:
            self._check_room(path, data)
        if earlier := self.staged.get(path):
            base = earlier.base
        else:
            original = read_file(self.root / path, path)
            base = None if original is None else self.blobs.put(original)
        return FileChange(path, base, None if data is None else self.blobs.put(data), mode or self.mode(path))

    def _check_room(self, path: str, data: bytes) -> None:
        if len(data) > MAX_FILE_BYTES:
            raise PalError(f"{path} would be over the limit of {MAX_FILE_BYTES // MEGABYTE} MB.")
        for parent in Path(path).parents:
            if parent.as_posix() in self.staged or (self.root / parent).is_file():
                raise PalError(f"{parent.as_posix()} is a file, so it cannot hold {path}.")
        if any(other.startswith(f"{path}/") for other in self.staged):
            raise PalError(f"{path} is a folder. Name a file in it.")
