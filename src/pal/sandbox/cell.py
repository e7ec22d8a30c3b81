"""Running a command on a run's own files, with no network and none of the user's files in sight."""

import os
import shutil
import stat
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Protocol

from msgspec import Struct

from pal.base import system
from pal.base.errors import HaltError, PalError
from pal.base.files import MEGABYTE
from pal.base.settings import Runs
from pal.base.text import shorten, valid_unicode
from pal.sandbox.limits import Limits
from pal.sandbox.process import Process

WORKSPACE = "/workspace"
MAX_BYTES, MAX_FILES = 50 * MEGABYTE, 2000
ENVIRONMENT = {"PATH": "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin", "HOME": "/tmp", "LANG": "C.UTF-8"}
_PROGRAMS = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc/alternatives", "/etc/ld.so.cache")
_KEPT_BYTES = 4 * MEGABYTE


class NoRuntimeError(HaltError):
    def __init__(self, why: str) -> None:
        super().__init__(f"tool runtime unavailable: {why}.")


class Item(Struct, frozen=True):
    """With neither data nor a link, it is a folder."""

    data: bytes | None = None
    is_executable: bool = False
    link: str = ""


class Job(Struct, frozen=True):
    command: str
    env: Mapping[str, str]
    files: Mapping[str, Item]
    seconds: float
    limits: Limits


class Done(Struct, frozen=True):
    stdout: str
    stderr: str
    exit_code: int
    files: dict[str, Item]
    stopped: str = ""  # Why Pal ended it. Its files are then not kept.


class Cell(Protocol):
    name: str

    async def run(self, job: Job) -> Done: ...


def cell_for(settings: Runs) -> Cell:
    reasons = []
    if settings.isolation != "microvm":
        if not (why := _bubblewrap_fault(os.environ.get("PATH", os.defpath))):
            return _Bubblewrap()
        _bubblewrap_fault.cache_clear()  # It may be installed while a worker runs.
        reasons.append(why)
    if settings.isolation != "bubblewrap":
        from pal.sandbox.microvm import MicroVM

        if isinstance(found := MicroVM.found(settings), MicroVM):
            return found
        reasons.append(found)
    raise NoRuntimeError(", and ".join(reasons))


def check_room(count: int, size: int) -> None:
    if count > MAX_FILES or size > MAX_BYTES:
        limits = f"{MAX_FILES:,} files and {MAX_BYTES // MEGABYTE} MB"
        raise PalError(f"The workspace would be over its limits of {limits}, so nothing was saved.")


class _Bubblewrap:
    name = "bubblewrap"

    async def run(self, job: Job) -> Done:
        with tempfile.TemporaryDirectory(prefix="pal-run-", ignore_cleanup_errors=True) as scratch:
            folder, errors = Path(scratch, "workspace"), Path(scratch, "errors")
            _lay_out(folder, job.files)
            # The variables are set inside, where one such as LD_PRELOAD cannot act on bubblewrap itself.
            variables = [part for name, value in job.env.items() for part in ("--setenv", name, value)]
            inside = [*_bubblewrap(), "--bind", str(folder), WORKSPACE, "--chdir", WORKSPACE, *variables]
            outside = ["/bin/sh", "-c", f'ulimit -f {4 * MAX_BYTES // 512}; exec "$@" 2>"$0"', str(errors)]
            process = Process([*outside, *inside, "/bin/sh", "-c", job.command], folder, ENVIRONMENT, job.limits)
            done = await process.wait(job.seconds)
            files = {} if done.stopped else _collect(folder)
            return Done(done.output, _start_of(errors), done.exit_code, files, done.stopped)


def _start_of(path: Path) -> str:
    with path.open("rb") as file:
        return file.read(_KEPT_BYTES).decode(errors="replace")


def _bubblewrap() -> list[str]:
    shown = [part for path in _PROGRAMS for part in ("--ro-bind-try", path, path)]
    own = ("--unshare-all", "--unshare-user", "--die-with-parent", "--cap-drop", "ALL", "--hostname", "pal")
    empty = ("--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp")
    return [shutil.which("bwrap") or "bwrap", *own, *shown, *empty]


@cache
def _bubblewrap_fault(search_path: str) -> str:
    if sys.platform != "linux" or not shutil.which("bwrap", path=search_path):
        return "bubblewrap (bwrap) is not installed" if sys.platform == "linux" else "bubblewrap takes Linux"
    try:
        probe = [*_bubblewrap(), *system.in_shell(":")]
        done = subprocess.run(probe, env=ENVIRONMENT, capture_output=True, timeout=20, check=False)
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"bubblewrap does not start ({shorten(str(error), 200)})"
    return f"bubblewrap cannot run here ({shorten(done.stderr.decode(errors='replace'), 200)})" * bool(done.returncode)


def _lay_out(folder: Path, files: Mapping[str, Item]) -> None:
    """Links come last, so that nothing is written through one."""
    folder.mkdir()
    for path, item in sorted(files.items(), key=lambda each: (bool(each[1].link), each[0])):
        if item.link:
            (folder / path).symlink_to(item.link)
        elif item.data is None:
            (folder / path).mkdir()
        else:
            (folder / path).write_bytes(item.data)
            (folder / path).chmod(0o755 if item.is_executable else 0o644)


def _collect(folder: Path) -> dict[str, Item]:
    files, size = dict[str, Item](), 0
    for path, status in _entries(folder):
        check_room(len(files) + 1, size := size + status.st_size * stat.S_ISREG(status.st_mode))
        name = valid_unicode(path.relative_to(folder).as_posix())
        if stat.S_ISLNK(status.st_mode):
            files[name] = Item(link=valid_unicode(os.readlink(path)))
        elif stat.S_ISDIR(status.st_mode):
            files[name] = Item()
        elif stat.S_ISREG(status.st_mode):
            path.chmod(0o600)
            files[name] = Item(path.read_bytes(), bool(status.st_mode & stat.S_IXUSR))
    return files


def _entries(folder: Path) -> Iterator[tuple[Path, os.stat_result]]:
    """No link is followed."""
    folders = [folder]
    while folders:
        (current := folders.pop()).chmod(0o700)
        for path in sorted(current.iterdir()):
            yield path, (status := path.lstat())
            folders += [path] * stat.S_ISDIR(status.st_mode)
