"""Making and removing a cgroup (version 2) for one command."""

import contextlib
import errno
import os
import re
import time
from pathlib import Path

from pal.base import system

_OTHER_LIMITS = (
    *("memory.max", "memory.high", "memory.swap.max", "memory.swap.high"),
    *("cpu.max", "io.max", "cpuset.cpus", "cpuset.mems"),
)
_SIGKILL = 9
_EXIT_SECONDS = 2.0


def create(root: Path, memory_bytes: int, processes: int) -> Path | None:
    """None if there is no place for one. `root` is the root of the file system."""
    own = _own_cgroup(root)
    if own is None:
        return None
    # Only the top cgroup may hold both processes and limited children. Anywhere else, ours must be a sibling.
    is_top = own == root / "sys/fs/cgroup"
    parent = own if is_top else own.parent
    if not {"memory", "pids"} <= set(_read(parent / "cgroup.subtree_control").split()):
        return None
    if not os.access(parent / "cgroup.procs", os.W_OK):  # Moving a process takes this right in the common ancestor.
        return None
    if not is_top:
        # A sibling would escape our own limits, and a copy of them would double them.
        if any(_read(own / name).split()[:1] not in ([], ["max"]) for name in _OTHER_LIMITS):
            return None
        processes = _within_our_share(own, processes)
    _remove_abandoned(parent)
    return _make(parent / f"pal-{os.getpid()}-{os.urandom(4).hex()}", memory_bytes, processes)


def count(group: Path, file: str, event: str) -> int:
    match = re.search(rf"(?m)^{event} (\d+)", _read(group / file))
    return int(match[1]) if match else 0


def remove(group: Path) -> None:
    """Kill what is left in it first. If something will not die, a later Pal removes the cgroup."""
    deadline = time.monotonic() + _EXIT_SECONDS
    while True:
        _kill(group)
        try:
            _remove_tree(group)
            return
        except OSError as error:
            if error.errno != errno.EBUSY or time.monotonic() > deadline:
                return
        time.sleep(0.005)


def _read(file: Path) -> str:
    try:
        return os.fsdecode(file.read_bytes())
    except OSError:
        return ""


def _own_cgroup(root: Path) -> Path | None:
    match = re.search(r"(?m)^0::/(.*)$", _read(root / "proc/self/cgroup"))
    if not match or ".." in match[1].split("/"):  # It lies outside our cgroup namespace.
        return None
    own = root / "sys/fs/cgroup" / match[1]
    # In a container, the mount may show another part of the tree than the path speaks of.
    return own if str(os.getpid()) in _read(own / "cgroup.procs").split() else None


def _within_our_share(own: Path, processes: int) -> int:
    """systemd limits the tasks of nearly every unit, so this limit is shared out rather than a reason to give up."""
    most = _read(own / "pids.max").strip()
    if not most.isdigit():
        return processes
    left = max(1, int(most) - int(_read(own / "pids.current") or 0))
    return min(processes or left, left)


def _make(group: Path, memory_bytes: int, processes: int) -> Path | None:
    try:
        group.mkdir()
        (group / "memory.max").write_text(str(memory_bytes or "max"))
        (group / "pids.max").write_text(str(min(processes, 2**22) or "max"))  # The kernel refuses more.
    except OSError:
        with contextlib.suppress(OSError):
            group.rmdir()
        return None
    if memory_bytes:  # Or a runaway would fill the swap before it is stopped.
        with contextlib.suppress(OSError):  # Some kernels keep no account of swap.
            (group / "memory.swap.max").write_text("0")
    return group


def _remove_abandoned(parent: Path) -> None:
    for group in parent.glob("pal-*"):
        match = re.fullmatch(r"pal-(\d{1,7})-[0-9a-f]{8}", group.name)
        if match and not system.is_alive(int(match[1])):
            with contextlib.suppress(OSError):  # The kernel refuses while anything runs in it.
                _remove_tree(group)


def _remove_tree(group: Path) -> None:
    for folder, _, _ in os.walk(group, topdown=False):
        os.rmdir(folder)


def _kill(group: Path) -> None:
    try:
        (group / "cgroup.kill").write_text("1")
    except OSError:  # Before Linux 5.14.
        for folder, _, _ in os.walk(group):
            for pid in map(int, _read(Path(folder, "cgroup.procs")).split()):
                if pid:  # 0 is a process in another namespace, and to `kill` it means our own group.
                    with contextlib.suppress(OSError):
                        os.kill(pid, _SIGKILL)
