"""The layers that an isolated command sees over the project: kept output, then staged files, then its own writes."""

import contextlib
import os
import posixpath
import shutil
import stat
import tempfile
import time
from collections.abc import Iterable, Mapping
from pathlib import Path

import msgspec
from msgspec import Struct

from pal.base import system
from pal.base.errors import PalError
from pal.base.files import digest, later_second, read_file, replace_file
from pal.base.home import home_folder, pal_home

PLANS_WITH_LAYERS = 10


class Shown(Struct, frozen=True):
    data: bytes | None  # None hides the file.
    mode: int | None = None


class Layers:
    """Those of one command. Only `kept` outlasts it: it holds the ignored output of the plan's earlier commands."""

    def __init__(self, plan: str, root: Path) -> None:
        self.root = root
        self._plan = home_folder("layers", plan)
        self.kept = home_folder("layers", plan, "kept")
        self.scratch = Path(tempfile.mkdtemp(prefix=f"{os.getpid()}-", dir=home_folder("layers", "running")))
        self.staged, self.written = self.scratch / "staged", self.scratch / "written"
        for folder in (self.staged, self.written):
            folder.mkdir()
        self.written.chmod(stat.S_IMODE(root.stat().st_mode))

    def show(self, staged: Mapping[str, Shown], hidden: Iterable[str]) -> None:
        """Build tools go by modification times, so each file must look newer than all that was built without it."""
        os.utime(self._plan)
        _clear_leftovers()
        _drop_outdated(self.kept, self.root)
        before, stamps = self._stamps(), {}
        # A file that is no longer staged is older than what was built from its staged version.
        files = {path: file for path in before if (file := self._on_disk(path))} | dict(staged)
        files |= dict.fromkeys(hidden, Shown(None))
        for path, file in sorted(files.items(), key=lambda item: (item[1].data is None, item[0])):
            with contextlib.suppress(FileExistsError, NotADirectoryError):  # A file and a folder changed places.
                (self.staged / path).parent.mkdir(parents=True, exist_ok=True)
                if file.data is None:
                    system.make_whiteout(self.staged / path)
                else:
                    stamps[path] = self._put(path, file, before.get(path), is_staged=path in staged)
        replace_file(self._plan / "stamps.json", msgspec.json.encode(stamps), 0o600)

    def keep(self, path: str) -> None:
        """Move something that the command wrote, or its deletion, into the layer that later commands see."""
        self.keep_folder(posixpath.dirname(path))
        _merge(self.written / path, self.kept / path)

    def keep_folder(self, path: str) -> None:
        """Earlier output may be a link, which must not lead what is kept out of the layer."""
        folder = self.kept
        for name in filter(None, path.split("/")):
            folder /= name
            if not _is_folder(folder):
                remove(folder)
                folder.mkdir()

    def forget(self, path: str) -> None:
        if os.path.realpath((self.kept / path).parent) == str((self.kept / path).parent):
            remove(self.kept / path)

    def close(self) -> None:
        remove(self.scratch)

    def _put(self, path: str, shown: Shown, earlier: tuple[str, float] | None, *, is_staged: bool) -> tuple[str, float]:
        (content, stamp), data = earlier or ("", 0.0), shown.data or b""
        with contextlib.suppress(OSError):
            stamp = max(stamp, (self.root / path).stat().st_mtime)
        if content != digest(data):
            stamp = later_second(stamp)
        elif is_staged:  # The user may have built the old version since, in the real folder.
            stamp = max(stamp, time.time())
        file = self.staged / path
        file.write_bytes(data)
        file.chmod(0o644 if shown.mode is None else shown.mode)
        os.utime(file, (stamp, stamp))
        return digest(data), stamp

    def _stamps(self) -> dict[str, tuple[str, float]]:
        with contextlib.suppress(OSError, msgspec.DecodeError):
            return msgspec.json.decode((self._plan / "stamps.json").read_bytes(), type=dict[str, tuple[str, float]])
        return {}

    def _on_disk(self, path: str) -> Shown | None:
        file = self.root / path
        with contextlib.suppress(PalError, OSError):
            if os.path.realpath(file) == str(file) and (data := read_file(file)) is not None:
                return Shown(data, stat.S_IMODE(file.stat().st_mode))
        return None


def delete_layers(plan: str) -> None:
    remove(pal_home() / "layers" / plan)


def remove(path: Path) -> None:
    """Also folders that were made read-only. It never follows a link."""
    with contextlib.suppress(OSError):
        if not _is_folder(path):
            path.unlink()
            return
        path.chmod(0o700)
        for parent, folders, _ in os.walk(path):
            for folder in filter(_is_folder, (Path(parent, name) for name in folders)):
                folder.chmod(0o700)
        shutil.rmtree(path, ignore_errors=True)


def _is_folder(path: Path) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def _merge(source: Path, target: Path) -> None:
    if _is_folder(source):
        source.chmod(source.stat().st_mode | 0o700)
        if _is_folder(target) and not system.is_opaque(source):
            for name in os.listdir(source):
                _merge(source / name, target / name)
            return
        if os.path.lexists(target):  # What that hid must stay hidden.
            system.make_opaque(source)
    remove(target)
    source.rename(target)


def _drop_outdated(kept: Path, real: Path) -> None:
    """Kept output must not hide what an install or a build has put in the real folder since."""
    with contextlib.suppress(OSError):
        for name in set(os.listdir(kept)).intersection(os.listdir(real)):
            if _is_folder(kept / name) and _is_folder(real / name) and not system.is_opaque(kept / name):
                _drop_outdated(kept / name, real / name)
            elif (real / name).lstat().st_ctime_ns >= (kept / name).lstat().st_ctime_ns:
                remove(kept / name)


def _clear_leftovers() -> None:
    """What killed Pals left, and the output of plans that have long run nothing."""
    layers = pal_home() / "layers"
    with contextlib.suppress(OSError, ValueError):
        for scratch in (layers / "running").iterdir():
            if not system.is_alive(int(scratch.name.partition("-")[0])):
                remove(scratch)
        used = {plan: plan.stat().st_mtime for plan in layers.iterdir() if plan.name != "running"}
        for plan in sorted(used, key=used.__getitem__)[:-PLANS_WITH_LAYERS]:
            if used[plan] < time.time() - 3600:
                remove(plan)
