"""Pauses, and answering them from another process."""

import pytest

from support.driver import FIX, FIXED_STATS, STATS, posix_only
from support.model_server import Raw, call

TALLY = call("run", command="echo ran>> tally.txt")


def runs(pal):
    return pal.read("tally.txt").count("ran") if (pal.folder / "tally.txt").exists() else 0


def test_a_command_pauses_and_approve_goes_on(pal, model):
    model.will([call("read", path="stats.py"), TALLY, FIX], "All done.")

    paused = pal("ask", "--build", "go", code=3)
    assert "run: echo ran>> tally.txt" in paused.err
    assert (runs(pal), paused.out, pal("diff").out) == (0, "", "")
    assert pal("ask", "--continue", code=3).approval == paused.approval

    assert pal("approve", paused.approval, cwd=pal.scratch).out == "All done.\n"
    assert runs(pal) == 1
    assert len(model.requests) == 2
    assert len(model.requests[1].tool_results) == 3
    assert "No approval" in pal("approve", paused.approval, code=2).error


def test_deny_tells_the_model_and_goes_on(pal, model):
    model.will(TALLY, "Skipped it.")
    result = pal("ask", "--build", "--json", "go", code=3).events[-1]

    assert (result["status"], result["approval"]["action"]) == ("paused", "run: echo ran>> tally.txt")
    assert pal("deny").out == "Skipped it.\n"
    assert "user said no" in model.requests[1].last
    assert runs(pal) == 0


def test_an_approval_covers_one_call(pal, model):
    model.will([TALLY, TALLY], TALLY)
    ids = [pal("ask", "--build", "go", code=3).approval]

    for expected in (1, 2):
        ids.append(pal("approve", code=3).approval)
        assert runs(pal) == expected
    assert len(set(ids)) == 3


def test_approving_twice_at_once_runs_the_command_once(pal, model):
    model.will(TALLY)
    approval = pal("ask", "--build", "go", code=3).approval

    racers = [pal.start("approve", approval) for _ in range(3)]

    assert [pal.finish(racer, code=None).code for racer in racers].count(0) == 1
    assert runs(pal) == 1


@pytest.mark.parametrize("moving_on", [["ask", "--continue", "never mind"], ["cancel"]])
def test_moving_on_voids_the_approval(pal, model, moving_on):
    model.will(TALLY)
    approval = pal("ask", "--build", "go", code=3).approval

    pal(*moving_on)

    pal("approve", approval, code=2)
    pal("ask", "--continue", "hello")
    [result] = model.requests[-1].tool_results
    assert result.startswith("Not run")
    assert runs(pal) == 0


def test_without_an_id_it_never_guesses_between_two(pal, model):
    model.will([FIX, TALLY])
    command = pal("ask", "--build", "go", code=3).approval
    writing = pal("apply", code=3).approval

    error = pal("approve", code=2).error

    assert command in error
    assert writing in error


@pytest.mark.parametrize("level", ["none", "basic"])
def test_low_autonomy_refuses_commands(pal, model, level):
    model.will(TALLY)

    pal("ask", "--build", "--autonomy", level, "go")

    assert "Commands are off" in model.requests[1].last
    assert runs(pal) == 0


def test_headless_apply_pauses_and_is_bound_to_the_edits_shown(pal, model):
    model.will(FIX, "Done.", call("write", path="extra.py", content="x\n"))
    pal("ask", "--build", "go")
    first = pal("apply", stdin="y\n", code=3).approval
    pal("ask", "--build", "more")

    pal("approve", first, code=2)
    pal("deny", pal("apply", code=3).approval)
    assert pal.read("stats.py") == STATS
    pal("approve", pal("apply", code=3).approval)
    assert (pal.read("stats.py"), pal.read("extra.py")) == (FIXED_STATS, "x\n")


@posix_only
@pytest.mark.parametrize(("typed", "expected"), [("y", FIXED_STATS), ("", STATS)], ids=["yes", "default"])
def test_at_a_terminal_apply_shows_the_diff_and_asks(pal, model, typed, expected):
    model.will(FIX)
    pal("ask", "--build", "go")

    with pal.at_terminal("apply") as answer:
        assert "+    return sum(values) / len(values)" in answer("[y/N]", typed)

    assert pal.read("stats.py") == expected


def test_without_an_id_it_never_answers_an_earlier_conversation(pal, model):
    model.will(TALLY, "Hello.")
    abandoned = pal("ask", "--build", "go", code=3).approval
    pal("ask", "something else")

    assert abandoned in pal("approve", code=2).error
    assert runs(pal) == 0


def test_a_new_message_does_not_inherit_the_rights_of_an_unfinished_turn(pal, model):
    model.will(Raw("{}", 401), TALLY)
    pal("ask", "--build", "--autonomy", "full", "go", code=1)

    pal("ask", "--continue", "just a question")

    assert "not allowed in Ask" in model.requests[-1].last
    assert runs(pal) == 0


def test_full_autonomy_does_not_apply_edits_from_an_earlier_turn(pal, model):
    model.will(FIX)
    pal("ask", "--build", "go")

    assert "never approved" in pal("ask", "--build", "--autonomy", "full", "run the tests").err
    assert pal.read("stats.py") == STATS
