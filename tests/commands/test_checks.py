"""What follows an apply: checks, a rollback and repairs. And `pal debug`."""

import signal

import pytest

from support.driver import FIX, FIXED_STATS, STATS, posix_only, snapshot
from support.model_server import call

pytestmark = posix_only
CHECK = "grep -q '/ len' stats.py || { echo wrong-divisor; exit 1; }"
FULL = ("--autonomy", "full")


def attempt(number):
    return call("edit", path="stats.py", old=f"+ {number}", new=f"+ {number + 1}")


def repair(number):
    return call("edit", path="stats.py", old=f"(len(values) + {number})", new="len(values)")


def subjects(pal):
    return pal.git("log", "--format=%s").decode().splitlines()


def test_each_check_asks_and_then_the_change_is_committed(pal, build):
    pal.commit_all()
    build(FIX, says=f"Done.\nCommit: Fix the mean\nCheck: {CHECK}\nCheck: true")

    first = pal("apply", "--yes", code=3)
    assert f"check: {CHECK}" in first.err
    assert "Commands are not isolated" in first.err
    assert "check: true" in pal("approve", code=3).err
    assert subjects(pal) == ["Start"]
    pal("approve")

    assert subjects(pal) == ["Fix the mean", "Start"]
    assert "stays" in pal("undo").err
    assert (pal.read("stats.py"), len(subjects(pal))) == (STATS, 2)


def test_a_refused_check_leaves_the_change_uncommitted(pal, build):
    pal.commit_all()
    build(FIX, says="Check: false")
    pal("apply", "--yes", code=3)

    assert "Not checked with `false`, and so not committed" in pal("deny").err
    assert (pal.read("stats.py"), subjects(pal)) == (FIXED_STATS, ["Start"])


def test_a_failed_check_rolls_back_and_loses_no_edit(pal, model, build):
    before = snapshot(pal.folder)
    build(attempt(1), call("write", path="a/b.py", content="x = 1\n"), says=f"Check: {CHECK}")
    pal("apply", "--yes", code=3)

    failed = pal("approve", code=1)

    assert "wrong-divisor\nFailed" in failed.err
    assert (snapshot(pal.folder), pal.staged) == (before, ["a/b.py", "stats.py"])
    pal("ask", "--continue", "why?")
    assert "wrong-divisor\n</output>" in model.requests[-1].last
    pal("apply", "--yes", "--no-checks")
    assert "+ 2" in pal.read("stats.py")


@pytest.mark.parametrize("by", ["Build", "the user"])
def test_a_wrong_check_can_be_replaced(pal, model, build, by):
    build(FIX, says="Check: false")
    pal("apply", "--yes", code=3)
    pal("approve", code=1)
    if by == "Build":
        model.will("Check: true")
        pal("ask", "--continue", "--build", "fix the check")

    pal("apply", *(["--check", "true"] if by == "the user" else []), code=3)

    assert "check: true" in pal("approve", code=3).err
    pal("approve")
    assert pal.read("stats.py") == FIXED_STATS


def test_a_check_that_is_no_command_neither_rolls_back_nor_passes(pal, build):
    pal.commit_all()

    assert "Not checked with" in build(FIX, says="Check: manually try the page", flags=FULL).err
    assert (pal.read("stats.py"), subjects(pal)) == (FIXED_STATS, ["Start"])


def test_a_check_that_was_left_waiting_goes_along_with_the_next_apply(pal, build):
    pal.commit_all()
    build(FIX, says=f"Commit: Fix the mean\nCheck: {CHECK}")
    pal("apply", "--yes", code=3)
    build(call("write", path="a.py", content="x = 1\n"))

    assert CHECK in pal("apply", "--yes", code=3).err
    pal("approve")

    assert (subjects(pal), pal.git("status", "--porcelain")) == (["Fix the mean", "Start"], b"")


def test_auto_debug_repairs_and_retries(pal, model):
    pal.commit_all()
    model.will(attempt(1), f"Commit: Fix the mean\nCheck: {CHECK}", repair(2), "Mended.")

    result = pal("ask", "--build", *FULL, "--json", "fix mean").events[-1]

    assert "wrong-divisor\n</output>" in model.requests[2].last
    assert [check["outcome"] for check in result["checks"]] == ["failed", "passed"]
    assert (pal.read("stats.py"), subjects(pal)) == (FIXED_STATS, ["Fix the mean", "Start"])


def test_auto_debug_stops_after_three_repairs(pal, model):
    for number in range(1, 7):
        model.will(attempt(number), f"Check: {CHECK}")

    assert "Build tried 3 repairs" in pal("ask", "--build", *FULL, "fix mean", code=1).error
    assert (len(model.requests), pal.read("stats.py"), pal.staged) == (8, STATS, ["stats.py"])


def test_without_isolation_tests_wait_for_the_apply(pal, model, build):
    pal.write("bin/pytest", "#!/bin/sh\ngrep '/ len' stats.py\n").chmod(0o755)
    pal.env["PATH"] = f"{pal.folder}/bin:{pal.env['PATH']}"

    build(FIX, call("run", command="pytest"))

    assert "not run: commands are not isolated here" in model.requests[-1].last
    assert "Passed: pytest" in pal("apply", "--yes", *FULL).err


def test_required_isolation_never_runs_unasked_without_it(pal, build):
    pal.env |= {"PAL__COMMANDS__ISOLATION": "required", "PATH": str(pal.scratch)}

    assert "Isolation is required" in pal("run", "> made", code=1).error
    build(call("run", command="> made", real_folder=True), flags=FULL, code=3)
    assert not (pal.folder / "made").exists()


@pytest.mark.usefixtures("isolated")
def test_an_isolated_check_sees_the_applied_files_and_leaves_nothing(pal, build):
    result = build(FIX, says=f"Check: touch litter; {CHECK}", flags=FULL)

    assert "(exit code 0; isolated, offline)" in result.err
    assert (pal.staged, (pal.folder / "litter").exists()) == ([], False)


def test_a_kill_during_a_check_is_taken_up_by_the_next_apply(pal, build):
    pal.commit_all()
    build(FIX, says="Check: test -e ../once || { touch ../once; kill -9 $PPID; }")
    pal("apply", "--yes", *FULL, code=-signal.SIGKILL)

    assert "may already have run" in pal("apply", *FULL, code=3).err
    assert "Committed" in pal("approve").err


class TestDebug:
    def test_a_command_that_passes_needs_no_model_call(self, pal, model):
        assert "Passed: true" in pal("debug", "true").err
        assert model.requests == []

    def test_each_fix_is_approved_until_it_passes(self, pal, model):
        pal.commit_all()
        model.will(attempt(1), "Commit: Fix the mean", repair(2), "Again.")

        pal("debug", CHECK, code=3)
        assert "wrong-divisor\n</output>" in model.requests[0].last
        assert pal.read("stats.py") == STATS
        pal("approve", code=3)
        pal("approve")

        assert pal.read("stats.py") == FIXED_STATS
        assert [subject.split()[0] for subject in subjects(pal)] == ["Make", "Start"]

    def test_what_the_user_wrote_between_two_fixes_is_not_committed(self, pal, model):
        pal.commit_all()
        model.will(attempt(1), "Try this.", repair(2), "Again.")
        pal("debug", CHECK, code=3)
        pal("approve", code=3)
        pal.write("stats.py", pal.read("stats.py") + "# mine\n")

        assert "your own uncommitted changes" in pal("approve").err

    @pytest.mark.parametrize(("answer", "left"), [("approve", "+ 1"), ("deny", "+ 4")])
    def test_after_three_fixes_it_offers_to_put_everything_back(self, pal, model, answer, left):
        for number in range(1, 6):
            model.will(attempt(number), "Try this.")

        assert "put back" in pal("debug", *FULL, CHECK, code=3).err
        assert "still fails after 3 attempts" in pal(answer, code=1).error

        assert (len(model.requests), pal.read("stats.py")) == (6, STATS.replace("+ 1", left))

    def test_a_refused_fix_ends_it(self, pal, model):
        model.will(attempt(1), "Try this.")
        pal("debug", CHECK, code=3)

        assert "was not applied" in pal("deny", code=1).error
        assert pal.read("stats.py") == STATS
