"""An apply that is killed, or that fills the disk. scripts/kill_applies.py kills many more."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support.driver import PAL, posix_only, snapshot
from support.kills import StagedApply
from support.model_server import call


@posix_only
def test_after_a_kill_the_next_start_finds_all_old_or_all_new(pal, model):
    apply = StagedApply(pal, model)
    last, seen = apply.count_operations(), []

    for number in (last // 3, last - 80, last - 30, last - 7, last):
        apply.kill_at_operation(number)
        left = apply.state
        apply.kill_recovery_at_operation(last - number + 150)
        seen.append((left, apply.recover()))

    assert seen[0] == seen[1] == seen[2] == ("mixed", "old")
    assert seen[3][1] != "mixed"
    assert seen[4] == ("new", "new")


@posix_only
def test_recovery_keeps_what_the_user_wrote_after_the_kill(pal, model):
    apply = StagedApply(pal, model)
    apply.kill_at_operation(apply.count_operations() - 30)
    assert pal.read("old_0/0.txt").startswith("new 0")
    file = pal.write("old_0/0.txt", "mine\n")

    assert "put back, but for old_0/0.txt" in pal("diff").err

    assert {path for path, entry in snapshot(pal.folder).items() if apply.old.get(path) != entry} == {file}
    assert file.read_text() == "mine\n"


@pytest.fixture
def small_disk(pal):
    """A tmpfs of 4 MB in a mount namespace: its path there, its path from here, and the way in."""
    (disk := pal.scratch / "disk").mkdir()
    if not (shutil.which("unshare") and shutil.which("nsenter")):
        pytest.skip("needs unshare and nsenter")
    script = f"mount -t tmpfs -o size=4m none {disk} && echo mounted && read _"
    holder = subprocess.Popen(["unshare", "-rm", "sh", "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    with holder:
        if not holder.stdout.readline():
            pytest.skip("needs user namespaces")
        yield (
            disk,
            Path(f"/proc/{holder.pid}/root{disk}"),
            ["-t", str(holder.pid), "-U", "-m", "--preserve-credentials"],
        )


@pytest.mark.parametrize("with_the_store", [False, True])
def test_a_full_disk_changes_nothing(pal, model, small_disk, with_the_store):
    disk, from_here, way_in = small_disk
    if with_the_store:
        pal.env["PAL_HOME"] = str(disk / "home")

    def inside(*args, code=0):
        return pal.finish(pal.start(*way_in, PAL, *args, "-C", disk / "project", program="nsenter"), code)

    for number in range(10):
        pal.write(from_here / f"project/{number}.txt", "old\n" + "filler\n" * 3000)
    model.will([call("edit", path=f"{number}.txt", old="old", new="new") for number in range(10)])
    inside("ask", "--build", "go")
    old, refusals = snapshot(from_here / "project"), 0

    for free in range(0, 1_000_000, 40_000):
        (from_here / "ballast").write_bytes(b"")
        (from_here / "ballast").write_bytes(bytes(shutil.disk_usage(from_here).free - free))
        result = inside("apply", "--yes", code=None)
        if "Applied" in result.err:
            break
        assert "space" in result.error
        assert snapshot(from_here / "project") == old
        refusals += 1

    assert refusals > 3
    assert [pal.read(from_here / "project" / name)[:3] for name in os.listdir(from_here / "project")] == ["new"] * 10
