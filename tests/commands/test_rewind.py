"""`pal plans log` and `pal plans rewind`."""

import pytest

from support.driver import FIX, FIXED_STATS, STATS, snapshot
from support.model_server import call


@pytest.fixture(autouse=True)
def two_turns(pal, build):
    build(FIX, says="First.")
    build(call("write", path="new/a.py", content="x = 1\n"), says="Second.", flags=["--continue"])


def answers(pal):
    return [each["text"] for each in pal("plans", "convo", "--json").json["messages"] if each["who"] == "build"]


def test_the_log_numbers_what_happened(pal):
    pal("apply", "--yes")

    entries = pal("plans", "log", "--json").json["entries"]

    assert [(each["number"], each["kind"], each["staged"]) for each in entries] == [
        (1, "message", ["stats.py"]),
        (2, "message", ["new/a.py"]),
        (3, "apply", []),
    ]


@pytest.mark.parametrize(
    ("flags", "staged", "kept"),
    [
        ([], ["stats.py"], ["First."]),
        (["--code"], ["stats.py"], ["First.", "Second."]),
        (["--conversation"], ["new/a.py", "stats.py"], ["First."]),
        (["0"], [], []),
    ],
)
def test_code_conversation_or_both_and_back_again(pal, flags, staged, kept):
    pal("plans", "rewind", *flags)
    assert (pal.staged, answers(pal)) == (staged, kept)

    pal("plans", "rewind", "--undo")
    assert (pal.staged, answers(pal)) == (["new/a.py", "stats.py"], ["First.", "Second."])


def test_the_model_forgets_what_was_rewound_and_its_cache_still_holds(pal, model):
    pal("plans", "rewind")
    pal("ask", "--continue", "hello")

    first_turn = model.requests[1].messages
    assert model.requests[-1].messages[: len(first_turn)] == first_turn
    assert "Second." not in model.requests[-1].text


def test_rewinding_past_an_apply_restores_the_files_and_undo_takes_that_back(pal):
    before = snapshot(pal.folder)
    pal("apply", "--yes")
    applied = snapshot(pal.folder)

    assert pal("plans", "rewind", "1", "--json").json["restored"] == ["new/a.py", "stats.py"]
    assert (snapshot(pal.folder), pal.staged) == (before, ["stats.py"])

    assert "Took back the rewind" in pal("undo").err
    assert (snapshot(pal.folder), pal.staged) == (applied, [])
    pal("undo")
    assert snapshot(pal.folder) == before


def test_a_file_that_the_user_changed_since_is_left_alone(pal):
    pal("apply", "--yes")
    pal.write("new/a.py", "mine\n")

    assert "Left alone, as you changed them since: new/a.py" in pal("plans", "rewind", "0").err
    assert (pal.read("stats.py"), pal.read("new/a.py")) == (STATS, "mine\n")


def test_rewinding_only_the_conversation_leaves_an_apply_that_can_be_undone(pal):
    pal("apply", "--yes")
    pal("plans", "rewind", "0", "--conversation")
    pal("ask", "--continue", "hello")
    assert pal.read("stats.py") == FIXED_STATS

    pal("undo")

    assert pal.read("stats.py") == STATS


def test_what_was_said_after_a_rewind_survives_undoing_it(pal, build):
    pal("plans", "rewind")
    build(call("write", path="b.py", content="x = 2\n"), says="Third.", flags=["--continue"])

    branch = pal("plans", "rewind", "--undo", "--json").json["kept_as"]

    assert answers(pal) == ["First.", "Second."]
    pal("plans", "checkout", branch)
    assert (pal.staged, answers(pal)) == (["b.py", "stats.py"], ["First.", "Third."])


def test_undoing_a_rewind_never_reverts_a_later_apply(pal):
    pal("plans", "rewind", "--code")
    pal("apply", "--yes")

    assert "would also revert stats.py" in pal("plans", "rewind", "--undo", code=2).error
    assert pal.read("stats.py") == FIXED_STATS


def test_a_rewind_leaves_another_branchs_apply_alone(pal):
    pal("plans", "checkout", "other")
    pal("apply", "--yes")
    pal("plans", "checkout", "main")

    pal("plans", "rewind", "0")

    assert pal.read("stats.py") == FIXED_STATS
    pal("plans", "checkout", "other")
    pal("undo")
    assert pal.read("stats.py") == STATS
