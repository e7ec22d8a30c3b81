"""Kills, interrupts and several Pals at once."""

import json
import signal

import pytest

from pal.base.system import is_alive
from support.driver import FIX, FIXED_STATS, STATS, posix_only, wait_until
from support.model_server import call

ADD = call("write", path="new.py", content="x = 1\n")
# Makes Pal die as by kill -9, just after its Nth commit to the store.
DIE_AFTER_COMMIT = """
import contextlib, os, sys
from pal.cli.main import main
from pal.store.database import SQLite

left, transaction = int(sys.argv.pop(1)), SQLite.transaction

@contextlib.contextmanager
def counted(db):
    global left
    with transaction(db):
        yield
    left -= not db._connection.in_transaction
    if not left:
        os._exit(9)

SQLite.transaction = counted
main()
"""


def kill(process):
    process.kill()
    process.wait()


@pytest.mark.parametrize("commit", range(2, 17))
def test_a_kill_after_any_commit_loses_no_step_and_repeats_none(pal, model, commit):
    model.will([call("read", path="stats.py"), FIX], ADD, "Fixed.")
    pal("diff")  # Creates the store, so that the count starts at the turn.

    pal.run_python(DIE_AFTER_COMMIT, str(commit), "ask", "--build", "fix mean", code=9)
    result = pal("ask", "--continue", "--json").events[-1]

    assert result["answer"] == "Fixed."
    assert [file["path"] for file in result["staged"]] == ["new.py", "stats.py"]
    assert len(model.requests) == 3
    assert [text.split()[0] for text in model.requests[-1].tool_results] == ["<file", "Staged", "Staged"]


def test_kill_in_mid_stream(pal, model):
    model.will(FIX)
    model.will_stall()
    process = pal.start("ask", "--build", "fix mean")
    wait_until(lambda: len(model.requests) == 2)
    process.kill()  # Not collected: a zombie holds no lease.
    model.will(ADD, "Fixed.")

    resumed = pal("ask", "--continue")

    assert resumed.out == "Fixed.\n"
    assert model.requests[2].raw == model.requests[1].raw
    pal("apply", "--yes")
    assert (pal.read("stats.py"), pal.read("new.py")) == (FIXED_STATS, "x = 1\n")


@posix_only
def test_a_command_with_an_unknown_outcome_asks_even_at_full_autonomy(pal, model):
    model.will(call("run", command="echo ran >> tally; kill -9 $PPID"), "Left it.")
    pal("ask", "--build", "--autonomy", "full", "go", code=-signal.SIGKILL)

    assert "may already have run" in pal("ask", "--continue", code=3).err
    assert pal("deny").out == "Left it.\n"
    assert pal.read("tally") == "ran\n"


@posix_only
@pytest.mark.parametrize("how", ["SIGINT", "SIGTERM", "cancel"])
def test_stopping_ends_the_commands_children_and_keeps_the_conversation(pal, model, how):
    model.will([call("run", command="sleep 600 & echo $! > pid; wait"), FIX])
    process = pal.start("ask", "--build", "--autonomy", "full", "--json", "go")
    child = int(wait_until(lambda: (pal.folder / "pid").exists() and pal.read("pid")))

    if how == "cancel":
        assert "Cancelled" in pal("cancel").err
    else:
        process.send_signal(getattr(signal, how))

    assert pal.finish(process, code=130).events[-1]["status"] == "interrupted"
    wait_until(lambda: not is_alive(child))
    pal("ask", "--continue", "what happened?")
    assert [text.split(":")[0] for text in model.requests[-1].tool_results] == ["Stopped, outcome unknown", "Not run"]
    assert pal.read("stats.py") == STATS
    assert "Nothing was running" in pal("cancel").err


def test_continue_without_a_message_waits_for_the_pal_that_holds_the_plan(pal, model):
    release = model.will_stall("The answer")
    first = pal.start("ask", "one")
    wait_until(lambda: model.requests)
    second = pal.start("ask", "--continue", "--json")
    assert "waiting" in json.loads(second.stdout.readline())["text"]

    release.set()

    assert pal.finish(first).out == "The answer\n"
    assert second.wait(timeout=60) == 0
    assert len(model.requests) == 1


def test_six_pals_start_together_on_a_new_home(pal, model):
    processes = [pal.start("ask", "--json", f"what does mean do? ({n})") for n in range(6)]

    results = [pal.finish(process).events[-1] for process in processes]

    assert len({result["thread"] for result in results}) == 6
    assert all(len(request.messages) == 2 and "def mean" in request.last for request in model.requests)


@posix_only
def test_a_command_does_not_outlive_a_killed_pal(pal, model):
    model.will(call("run", command="echo $$ > pid.tmp; mv pid.tmp pid; sleep 600; true"))
    process = pal.start("ask", "--build", "--autonomy", "full", "go")
    wait_until((pal.folder / "pid").exists)

    kill(process)

    wait_until(lambda: not is_alive(int(pal.read("pid"))))
    pal("deny", pal("ask", "--continue", code=3).approval)
    assert "outcome is unknown" in model.requests[-1].last
