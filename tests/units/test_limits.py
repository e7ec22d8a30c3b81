import os
import shlex
import shutil
import subprocess
import sys

import pytest

from pal.base import system
from pal.base.files import MEGABYTE
from pal.sandbox.limits import Limits, limited

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces these limits.")
LIMITS = Limits(256 * MEGABYTE, 50)
SHOW = "import resource as r; print(*(r.getrlimit(n)[0] for n in (r.RLIMIT_DATA, r.RLIMIT_NPROC, r.RLIMIT_CORE)))"


@pytest.fixture(params=["bash", "sh"])
def shell(request):
    return shutil.which(request.param) or pytest.skip(f"No {request.param}.")


@pytest.fixture
def no_cgroups(tmp_path):
    """The real /proc, and no /sys."""
    (tmp_path / "proc").symlink_to("/proc")
    return tmp_path


@pytest.fixture
def own(tmp_path):
    """Our cgroup in a made-up tree, as systemd lays out a user's session."""
    folder = tmp_path / "sys/fs/cgroup/app's.slice/terminal.scope"
    folder.mkdir(parents=True)
    (tmp_path / "proc/self").mkdir(parents=True)
    (tmp_path / "proc/self/cgroup").write_text("0::/app's.slice/terminal.scope\n")
    (folder.parent / "cgroup.subtree_control").write_text("cpu memory pids\n")
    (folder.parent / "cgroup.procs").touch()
    for name, text in {"cgroup.procs": os.getpid(), "memory.max": "max", "cpu.max": "max 100000"}.items():
        (folder / name).write_text(f"{text}\n")
    return folder


def python(shell, prelude, code):
    command = f"{prelude}exec {shlex.join([sys.executable, '-c', code])}"
    return subprocess.run([shell, "-c", command], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True).stdout


def test_rlimits_stop_a_large_allocation_but_not_a_large_reservation(shell, no_cgroups):
    with limited(LIMITS, no_cgroups) as held:
        assert held.kind == "rlimits"
        assert "MemoryError" in python(shell, held.prelude, "bytearray(300 << 20)")
        reserve = "import mmap; mmap.mmap(-1, 8 << 30, mmap.MAP_PRIVATE, prot=0); bytearray(100 << 20)"
        assert python(shell, held.prelude, reserve) == ""


def test_the_process_limit_comes_on_top_of_what_already_runs(shell, no_cgroups):
    code = "import sys, threading as t; e = t.Event(); [t.Thread(target=e.wait).start() for _ in range(100)]"
    arguments = [sys.executable, "-c", code + "; print(flush=True); sys.stdin.read(); e.set()"]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as busy:
        busy.stdout.readline()
        with limited(LIMITS, no_cgroups) as held:
            data, processes, core = map(int, python(shell, held.prelude, SHOW).split())

    assert (data, core) == (LIMITS.memory_bytes, 0)
    assert processes > 150


def test_a_lower_rlimit_stays(shell, no_cgroups):
    with limited(LIMITS, no_cgroups) as held:
        assert python(shell, "ulimit -S -d 102400; " + held.prelude, SHOW).split()[0] == str(100 * MEGABYTE)


def test_in_a_container_every_thread_on_the_machine_is_allowed_for(tmp_path):
    (tmp_path / "proc/self/ns").mkdir(parents=True)
    (tmp_path / "proc/self/ns/pid").symlink_to("pid:[4026532000]")
    (tmp_path / "proc/loadavg").write_text("0.1 0.1 0.1 2/900 77\n")

    with limited(LIMITS, tmp_path) as held:
        assert "-u 950" in held.prelude


def test_nothing_is_done_without_limits_or_on_windows(own, tmp_path, monkeypatch):
    with limited(Limits(0, 0), tmp_path) as held:
        assert (held.kind, held.prelude) == ("none", "")
    monkeypatch.setattr(system, "SHELL", "Windows cmd")
    with limited(LIMITS, tmp_path) as held:
        assert (held.kind, held.prelude) == ("none", "")


def test_the_shell_joins_a_sibling_of_our_cgroup(shell, own, tmp_path):
    with limited(LIMITS, tmp_path) as held:
        [group] = own.parent.glob("pal-*")
        pid = python(shell, held.prelude, "import os; print(os.getpid())")
        (group / "memory.events").write_text("oom 1\noom_kill 1\n")

    written = [(group / name).read_text() for name in ("memory.max", "pids.max", "cgroup.procs", "cgroup.kill")]
    assert written == [str(LIMITS.memory_bytes), "50", pid, "1"]
    assert (held.kind, held.ran_out_of_memory, held.ran_out_of_processes) == ("cgroup", True, False)


def test_a_shell_that_cannot_join_sets_rlimits(shell, own, tmp_path):
    with limited(LIMITS, tmp_path) as held:
        shutil.rmtree(*own.parent.glob("pal-*"))

        assert python(shell, held.prelude, SHOW).split()[0] == str(LIMITS.memory_bytes)


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("../cgroup.subtree_control", "cpu pids"),
        ("cgroup.procs", "0"),
        ("memory.max", "8000000000"),
        ("cpu.max", "50000 100000"),
        ("cpuset.cpus", "0-1"),
    ],
)
def test_no_cgroup_is_made_that_would_not_work_or_would_escape_our_limits(own, tmp_path, file, text):
    (own / file).write_text(text)

    with limited(LIMITS, tmp_path) as held:
        assert held.kind == "rlimits"
        assert not list(own.parent.glob("pal-*"))


@pytest.mark.parametrize(("asked", "given"), [(10, "10"), (50, "30"), (0, "30")])
def test_a_cgroup_gets_no_more_processes_than_ours_has_left(own, tmp_path, asked, given):
    (own / "pids.max").write_text("40\n")
    (own / "pids.current").write_text("10\n")

    with limited(Limits(MEGABYTE, asked), tmp_path):
        assert next(own.parent.glob("pal-*/pids.max")).read_text() == given


def test_only_a_dead_pals_cgroups_are_swept(own, tmp_path):
    with subprocess.Popen(["true"]) as ended:
        pass
    groups = [own.parent / name for name in (f"pal-{ended.pid}-0000abcd", f"pal-{os.getpid()}-0000abcd", "pal-x.scope")]
    for group in groups:
        group.mkdir()

    with limited(LIMITS, tmp_path):
        assert [group.exists() for group in groups] == [False, True, True]
