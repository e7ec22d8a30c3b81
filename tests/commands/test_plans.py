"""`pal plans`: plans, branches and steps."""

import pytest

from pal.engine.wrap_up import parse_checks, parse_steps
from support.driver import FIX, FIXED_STATS, wait_until
from support.model_server import call

STEPS = "1. Fix mean in stats.py.\n2. Add a.py.\n3. Add b.py."


def add(name):
    return call("write", path=name, content="x = 1\n")


def listed(pal):
    return pal("plans", "--json").json["plans"]


def said(request):
    return [message["content"].split("\n")[-1] for message in request.messages[1:] if message["content"]]


def test_each_plan_keeps_its_own_conversation_and_edits(pal, model, build):
    pal("plans", "new", "mean")
    build(FIX, says="Fixed.")
    pal("plans", "new", "other work")
    assert "pal plans resume mean" in pal("diff").err
    build(add("a.py"))

    assert [(plan["name"], plan["is_current"], plan["staged"]) for plan in listed(pal)] == [
        ("other work", True, ["a.py"]),
        ("mean", False, ["stats.py"]),
    ]
    pal("plans", "resume", "mean")
    pal("ask", "--continue", "and now?")
    assert said(model.requests[-1]) == ["change it", "Staged stats.py.", "Fixed.", "and now?"]
    pal("apply", "--yes")
    assert pal.read("stats.py") == FIXED_STATS
    assert not (pal.folder / "a.py").exists()


def test_a_conversation_can_be_found_by_its_id_and_renamed(pal, model):
    for question in ("what is mean?", "what is spread?"):
        pal("ask", question)
    first = listed(pal)[1]

    pal("plans", "rename", first["id"][:6], "means")
    pal("plans", "resume", "means")

    assert first["title"] == "what is mean?"
    assert "means: what is mean?" in pal("plans", "current").out
    assert pal("plans", "convo").out == "You: what is mean?\nAsk: ok\n"


def test_deleting_a_plan_purges_it(pal, build):
    pal("plans", "new", "doomed")
    build(call("write", path="a.txt", content="a most unusual sentence\n"))

    assert "--yes" in pal("plans", "delete", "doomed", code=2).error
    assert pal("plans", "--limit", "1", "--json").json["plans"][0]["used_at"].endswith("Z")
    pal("plans", "delete", "doomed", "--yes")

    assert listed(pal) == []
    assert not [file for file in pal.home.rglob("*") if file.is_file() and b"most unusual" in file.read_bytes()]


def test_a_plan_is_found_and_deleted_after_its_folder_is_gone(pal, model):
    (gone := pal.scratch / "gone").mkdir()
    pal("ask", "a most unusual question", cwd=gone)
    gone.rmdir()

    [plan] = pal("plans", "list", "--everywhere", "--json").json["plans"]
    assert str(gone) == plan["dir"] in pal("plans", "list", "--everywhere").out
    assert "has no plan" in pal("plans", "delete", plan["id"][:4], code=2).error
    pal("plans", "delete", plan["id"][:8])

    assert not [file for file in pal.home.rglob("*") if file.is_file() and b"most unusual" in file.read_bytes()]


@pytest.mark.parametrize(
    ("args", "expected"),
    [
        (["new", "first"], "already has a plan first"),
        (["new", "a\x1b[31m"], "not a usable name"),
        (["resume", "firts"], "Did you mean first"),
        (["continue"], "has no steps"),
        (["continue", "soon"], "a step's number"),
        (["delete-branch", "main"], "is the current branch"),
        (["delete-branch", "gone"], "no branch gone"),
        (["rewind"], "no message to take back"),
        (["rewind", "7"], "nothing after entry 7"),
        (["rewind", "--undo"], "no rewind to undo"),
        (["load", "missing.py"], "missing.py"),
        (["unload", "stats.py"], "is not loaded"),
        (["add-dir", "."], "part of the project"),
    ],
)
def test_wrong_usage(pal, model, args, expected):
    pal("plans", "new", "first")

    assert expected in pal("plans", *args, code=2).error


def test_a_second_pal_starts_a_new_plan_and_a_dead_holder_frees_its_own(pal, model):
    pal("plans", "new", "busy")
    pal("ask", "one")
    model.will_stall()
    holder = pal.start("ask", "--continue", "two")
    wait_until(lambda: len(model.requests) == 2)

    assert "open in another Pal" in pal("plans", "delete", "busy", code=1).error
    assert "this is a new one" in pal("ask", "--continue", "three").err
    assert said(model.requests[-1]) == ["one", "ok", "three"]
    assert [(plan["name"], plan["is_open"]) for plan in listed(pal)] == [(None, False), ("busy", True)]

    holder.kill()
    holder.wait()
    pal("plans", "resume", "busy")
    assert "another Pal" not in pal("ask", "--continue").err
    assert said(model.requests[-1]) == ["one", "ok", "two"]


def test_another_pals_finishing_does_not_change_what_apply_writes(pal, model, build):
    model.will(FIX)
    release = model.will_stall()
    first = pal.start("ask", "--build", "fix mean")
    wait_until(lambda: len(model.requests) == 2)
    build(add("a.py"))
    release.set()
    pal.finish(first)

    result = pal("apply", "--yes")

    assert "Applied a.py." in result.err
    assert "Edits are staged in another plan" in result.err


def test_a_new_branch_is_a_copy_and_then_goes_its_own_way(pal, model, build):
    build(FIX, says="Fixed.")
    assert pal("plans", "checkout", "idea", "--json").json["is_new"]
    build(add("idea.py"), says="Tried.", flags=["--continue"])
    assert "Fixed." in said(model.requests[-1])
    assert pal.staged == ["idea.py", "stats.py"]

    pal("plans", "checkout", "main")
    pal("ask", "--continue", "hello")

    assert pal.staged == ["stats.py"]
    assert "Tried." not in said(model.requests[-1])
    assert pal("plans", "branches").out == "  idea  (2 messages, 2 files staged)\n* main  (2 messages, 1 file staged)\n"
    assert "--yes" in pal("plans", "delete-branch", "idea", code=2).error
    pal("plans", "delete-branch", "idea", "--yes")
    assert pal("plans", "branches").out.count("\n") == 1


def test_two_branches_can_be_applied_one_after_the_other(pal, build):
    build(FIX)
    pal("plans", "checkout", "more")
    build(add("a.py"))
    pal("plans", "checkout", "main")
    pal("apply", "--yes")
    pal("plans", "checkout", "more")

    assert "Applied a.py." in pal("apply", "--yes").err
    assert pal.read("stats.py") == FIXED_STATS


class TestSteps:
    @pytest.fixture(autouse=True)
    def planned(self, pal, model):
        model.will(STEPS)
        assert "3 steps kept" in pal("ask", "--plan", "improve it").err
        model.will(FIX, "Done.", add("a.py"), "Done.", add("b.py"), "Done.")

    def test_continue_builds_the_next_one_or_all(self, pal, model):
        pal("plans", "continue")
        assert model.requests[1].last.endswith("Build step 1, and no other: Fix mean in stats.py.")
        assert pal("plans", "steps").out == "[x] 1. Fix mean in stats.py.\n[ ] 2. Add a.py.\n[ ] 3. Add b.py.\n"

        pal("plans", "continue", "all")

        assert pal.staged == ["a.py", "b.py", "stats.py"]
        assert "Every step is built" in pal("plans", "continue", code=2).error

    def test_without_auto_continue_each_further_step_asks(self, pal):
        assert "step 2: Add a.py" in pal("plans", "continue", "all", "--autonomy", "none", code=3).err
        pal("approve", code=3)

        assert "Stopped before step 3" in pal("deny").err
        assert pal.staged == ["a.py", "stats.py"]

    def test_at_full_autonomy_they_are_applied_together(self, pal):
        assert "Applied a.py, b.py, stats.py" in pal("plans", "continue", "all", "--autonomy", "full").err

    @pytest.mark.parametrize("commands", [["undo"], ["apply --yes", "undo"], ["reject ."], ["plans rewind --code"]])
    def test_a_step_whose_edits_were_taken_back_is_open_again(self, pal, commands):
        pal("plans", "continue")
        for command in commands:
            pal(*command.split())

        assert "[x]" not in pal("plans", "steps").out

    def test_they_stop_where_build_asks_back(self, pal, model):
        model.script.insert(0, "Which mean?")

        assert "Step 1 was not built" in pal("plans", "continue", "all").err
        assert len(model.requests) == 2

    def test_a_list_of_risks_does_not_replace_them(self, pal, model):
        model.script.insert(0, "1. It may be slow\n2. It may break")
        pal("ask", "--plan", "--continue", "what are the risks?")

        assert "Fix mean" in pal("plans", "steps").out

    def test_they_outlast_a_question_in_between(self, pal, model):
        model.script.insert(0, model.script[1])
        pal("ask", "what is spread?")

        pal("plans", "continue")

        assert "The whole plan is:\n1. Fix mean" in model.requests[2].last
        assert pal.staged == ["stats.py"]


@pytest.mark.parametrize(("level", "names"), [("semi", ["stats.py"]), ("plus", [])])
def test_with_auto_context_plan_loads_the_files_it_names(pal, model, level, names):
    model.will(STEPS)
    pal("ask", "--plan", "--autonomy", level, "improve it")

    assert [item["name"] for item in pal("plans", "loaded", "--json").json["loaded"]] == names


@pytest.mark.parametrize(
    ("text", "steps"),
    [
        ("So:\n1. One\n   more\n2) Two\n\nThat is all.", ["One\n   more", "Two"]),
        ("## Step 1: One\n1. inner\n\n## Step 2: Two\ntext", ["One\n1. inner", "Two\ntext"]),
        ("**1. One**\n```\n2. code\n```\n**2. Two**", ["One\n```\n2. code\n```", "Two"]),
        ("1. One\n2. Two\n\nRisks:\n1. None", ["One", "Two"]),
        ("It was 1984. Nothing to do.", []),
    ],
)
def test_steps_as_models_write_them(text, steps):
    assert parse_steps(text) == steps


@pytest.mark.parametrize(
    ("text", "checks"),
    [
        ("Check: pytest -q\nCheck: go test ./...", ["pytest -q", "go test ./..."]),
        ("**Check:** `npm test` and `npm run lint` (both pass)", ["npm test", "npm run lint"]),
        ("Checks:\n```sh\n$ make\nCI=1 make test\n```", ["make", "CI=1 make test"]),
        ("Check: None needed.\nCheck: that the page loads", []),
    ],
)
def test_checks_as_models_write_them(text, checks):
    assert parse_checks(text) == checks
