"""Memory and process limits for one command: a cgroup where Pal may make one, and otherwise rlimits."""

import contextlib
import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from msgspec import Struct

from pal.base import system
from pal.sandbox import cgroups

_FIRST_PID_NAMESPACE = "pid:[4026531836]"  # A constant of the kernel.
# A plain `ulimit` would also raise a limit. `set` keeps the old value without touching a variable.
_LOWER = (
    '_pal_lower() { set -- "$1" "$2" "$(ulimit -S "$1")"; '
    'if [ "$3" = unlimited ] || [ "$3" -gt "$2" ]; then ulimit "$1" "$2"; fi; }'
)


class Limits(Struct, frozen=True):
    """0 is no limit."""

    memory_bytes: int = 0
    processes: int = 0  # Threads count too.


class Limited(Struct):
    kind: Literal["cgroup", "rlimits", "none"]
    prelude: str = ""  # For the shell that starts the command. It prints nothing, and ends in "; " unless empty.
    # Both are set when the block ends. Only a cgroup can tell: under rlimits the program gets an error of its own.
    ran_out_of_memory: bool = False
    ran_out_of_processes: bool = False


@contextlib.contextmanager
def limited(limits: Limits, root: Path = Path("/")) -> Iterator[Limited]:
    """Whatever is still in the cgroup when the block ends is killed. /proc and /sys are looked for under `root`."""
    if system.SHELL != "POSIX shell" or not (limits.memory_bytes or limits.processes):
        yield Limited("none")
        return
    rlimits = _rlimits(limits, root)
    group = cgroups.create(root, limits.memory_bytes, limits.processes)
    if group is None:
        yield Limited("rlimits", _quietly(rlimits))
        return
    join = f"echo $$ >{shlex.quote(str(group / 'cgroup.procs'))}"
    result = Limited("cgroup", _quietly(f"{join} || {{ {rlimits}; }}"))
    try:
        yield result
    finally:
        result.ran_out_of_memory = cgroups.count(group, "memory.events", "oom_kill") > 0
        result.ran_out_of_processes = cgroups.count(group, "pids.events", "max") > 0
        cgroups.remove(group)


def _quietly(script: str) -> str:
    return f"{{ ulimit -c 0; {script}; }} >/dev/null 2>&1; "


def _rlimits(limits: Limits, root: Path) -> str:
    steps = [_LOWER]
    if limits.memory_bytes:
        # Writable memory, in each process. A limit on address space would stop V8, which reserves far more.
        steps.append(f"_pal_lower -d {max(1, limits.memory_bytes // 1024)}")
    running = _running_threads(root) if limits.processes else 0
    if running:  # This limit counts all that the user runs. dash calls it -p.
        most = running + limits.processes
        steps.append(f"if ulimit -u; then _pal_lower -u {most}; else _pal_lower -p {most}; fi")
    return "; ".join(steps)


def _running_threads(root: Path) -> int:
    """At least as many as the kernel counts against this user, or 0 if that is unknown."""
    proc = root / "proc"
    try:
        if os.readlink(proc / "self/ns/pid") != _FIRST_PID_NAMESPACE:
            # A container hides the user's other processes, but they count. So allow for all on the machine.
            total = re.search(r"/(\d+)", (proc / "loadavg").read_text())
            return int(total[1]) if total else 0
        user, pids = (proc / "self/task").stat().st_uid, filter(str.isdigit, os.listdir(proc))
    except OSError:
        return 0
    threads = 0
    for pid in pids:
        with contextlib.suppress(OSError):  # It has ended since.
            tasks = os.stat(f"{proc}/{pid}/task")
            threads += tasks.st_nlink - 2 if tasks.st_uid == user else 0  # A link from each thread's folder.
    return threads
