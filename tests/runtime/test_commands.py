"""`pal init`, `pal agent` and `pal runs`, with no server."""

import json
import signal
import sys

import pytest

from pal.runtime.agents import template_names
from support.driver import FIX, FIXED_STATS, STATS, posix_only, wait_until
from support.model_server import call
from support.workflows import chain, node

LOGIN = call("write", path="auth/login.py", content="def may_enter(user):\n    return True\n")


def create(pal, *more, agent="helper", code=0, **env):
    return pal("runs", "create", "--agent", agent, "--json", *more, code=code, **env).json


def editor(pal, old, new):
    script = pal.scratch / "editor.py"
    script.write_text(
        f"import pathlib, sys\np = pathlib.Path(sys.argv[1])\np.write_text(p.read_text().replace({old!r}, {new!r}))"
    )
    return {"EDITOR": f'"{sys.executable}" "{script}"'}


@pytest.mark.parametrize(
    "template", ["basic", "research", "tool-use", "connector", "personal", "scheduled", "approval"]
)
def test_each_template_runs(pal, model, template):
    model.will("Here it is.")
    pal("init", "helper", "--template", template)

    run = create(pal, "--input", '{"message": "Hello"}', code=3 * (template == "approval"))
    run = pal("runs", "approve", run["id"][:8], "--json").json if template == "approval" else run

    assert (run["status"], run["output"], "Hello" in model.requests[0].last) == ("succeeded", "Here it is.", True)
    assert len(template_names()) == 7


def test_a_run_with_no_server_is_listed_shown_and_deleted(pal, database, model):
    model.will("Blue.")
    pal("init", "helper")

    assert pal("runs", "create", "-a", "helper", "-i", "Which colour?", "--stream").out == "Blue.\n"

    [run] = pal("runs", "list", "--json").json["runs"]
    assert "custom:mock  model  succeeded" in pal("runs", "show", run["id"]).out
    assert [
        e["status"] for e in pal("runs", "events", run["id"], "--json").events if e["type"] == "status_changed"
    ] == [
        "queued",
        "running",
        "succeeded",
    ]
    assert "already succeeded" in pal("runs", "cancel", run["id"], code=2).error
    pal("runs", "delete", run["id"])
    assert "There is no run" in pal("runs", "show", run["id"], code=2).error
    assert list(pal.folder.iterdir()) == [pal.folder / "stats.py"]


def test_bad_input_starts_nothing(pal, model):
    pal("init", "helper")

    assert "Did you mean helper?" in pal("runs", "create", "-a", "helpr", code=2).error
    assert "not JSON" in pal("runs", "create", "-a", "helper", "-i", "{'a': 1}", code=2).error
    pal.write("exported.json", '// Exported today\n{"a": 1}')
    assert "at line 1" in pal("runs", "create", "-a", "helper", "-i", "@exported.json", code=2).error
    assert "nested more than" in pal("runs", "create", "-a", "helper", "-i", "[" * 50 + "]" * 50, code=2).error
    assert "no folder" in pal("runs", "create", "-a", "build", "--dir", "absent", code=2).error
    assert "already is an agent" in pal("init", "helper", code=2).error
    assert "postgresql://" in pal("runs", "list", code=2, PAL_DATABASE_URL="mysql://x").error
    down = f"postgresql://me:hunter2@127.0.0.1:{pal.closed_port}/x"
    error = pal("runs", "list", code=1, PAL_DATABASE_URL=down).error
    assert ("Cannot use PostgreSQL" in error, "hunter2" in error) == (True, False)
    assert pal("runs", "list", "--json").json["runs"] == []


def test_the_model_drafts_an_agent_that_is_edited_before_it_is_saved(pal, model):
    draft = {"description": "Watches tides.", "systemPrompt": "Report the tide.", "tools": ["http_fetch"]}
    model.will(json.dumps(draft | {"tools": ["tide_table"]}), json.dumps(draft), json.dumps(draft))

    assert "not saved yet" in pal("agent", "create", "tides", "--describe", "Watch the tides").err
    assert "tides" not in pal("agent", "list").out
    pal("agent", "create", "tides", "--describe", "Watch the tides", **editor(pal, "the tide.", "high water."))

    agent = pal("agent", "show", "tides", "--json").json
    assert (agent["systemPrompt"], agent["tools"]) == ("Report high water.", ["http_fetch"])
    assert "There is no tool tide_table" in model.requests[1].last


def test_a_bad_edit_is_not_saved_and_not_lost(pal):
    pal("init", "gate", "--template", "approval")
    edit = ("agent", "edit", "gate", "--workflow")

    assert (
        "node done"
        in pal(*edit, code=2, **editor(pal, 'Expression: "{{steps.draft', 'Expression: "!{{steps.draught')).error
    )
    assert "draught" not in pal("agent", "show", "gate").out
    pal(*edit, **editor(pal, "draught", "draft"))

    assert "!{{steps.draft.text}}" in pal("agent", "show", "gate").out


def test_a_folder_as_people_save_it_and_one_that_is_spoiled(pal):
    folder = pal.home / "agents/mine"
    folder.mkdir(parents=True)
    (folder / "agent.md").write_bytes("\r\n--- \r\ntools: read_file, list_dir\r\n---\r\nGrüß sie.\r\n".encode("utf-16"))
    assert pal("agent", "show", "mine", "--json").json["tools"] == ["read_file", "list_dir"]

    (folder / "workflow.yaml").write_text("nodes:\n\t- x")
    assert "workflow.yaml, line 2" in pal("agent", "list").out
    assert "Its files are in" in pal("agent", "delete", "mine").err
    assert [path.name for path in (pal.home / "agents/.deleted").rglob("*.md")] == ["agent.md"]


def test_an_agent_that_is_in_use_stays(pal):
    pal("init", "helper")
    pal.write("flow.json", json.dumps(chain(node("call", "subagent", agentName="helpr"))))
    assert (
        "node call: There is no agent helpr" in pal("agent", "create", "boss", "--workflow", "flow.json", code=2).error
    )
    pal("schedule", "add", "daily", "--agent", "helper", "--cron", "@daily")

    assert "used by the schedule daily" in pal("agent", "delete", "helper", code=2).error
    assert "built in" in pal("agent", "delete", "build", code=2).error


def test_a_schedule_that_replaces_another_says_what_that_was(pal):
    adding = ("schedule", "add", "nightly", "--agent", "build", "--cron", "@daily", "--input", "Fix it")
    (other := pal.scratch / "other").mkdir()
    pal(*adding)

    again, elsewhere = pal(*adding), pal(*adding, cwd=other)

    assert "takes the place" not in again.err
    assert f'earlier nightly: build in {pal.folder}, at `@daily` UTC, with the input "Fix it"' in elsewhere.err
    assert str(other) in pal("schedule", "list").out


def test_a_missing_key_pauses_the_run_and_is_named(pal, database, hosted):
    pal("agent", "create", "helper", "--model", "anthropic:claude-sonnet-5-5")

    run = create(pal, code=3, ANTHROPIC_API_KEY=None)

    assert (run["pause"]["kind"], run["pause"]["signal"]) == ("signal", "ANTHROPIC_API_KEY")
    assert pal("runs", "resume", run["id"]).out == "ok\n"


def test_build_applies_and_commits_unattended_but_waits_at_a_boundary(pal, database, model):
    pal.commit_all()
    for name, value in (("user.name", "Test"), ("user.email", "test@example.invalid")):
        pal.git("config", name, value)
    model.will(FIX, "Done.\nCommit: Fix the mean", LOGIN, "Done.")
    asked = ("--autonomy", "full", "--input", "Change it")

    fixed = create(pal, *asked, agent="build")
    assert (fixed["applied"], len(fixed["commits"]), pal.read("stats.py")) == (["stats.py"], 1, FIXED_STATS)

    run = create(pal, *asked, "--dir", str(pal.folder), agent="build", code=3, cwd=pal.scratch)
    assert run["pause"]["reason"] == "It crosses the auth boundary, in auth/login.py."
    assert ("+    return True" in pal("runs", "diff", run["id"]).out, (pal.folder / "auth").exists()) == (True, False)
    assert "pal runs approve" in pal("approve", run["pause"]["approval"], code=2).error
    assert pal.staged == []

    assert "Applied: auth/login.py" in pal("runs", "approve", run["id"], cwd=pal.scratch).err


def test_edits_that_are_denied_can_be_corrected_and_are_not_lost(pal, model):
    model.will(FIX, "Done.", call("edit", path="stats.py", old="def spread", new="def span"), "Renamed too.")
    run = create(pal, "--input", "Fix the mean", agent="build", code=3)

    pal("runs", "deny", run["id"], "--note", "Always call it span in this project.", code=3)
    assert "not approved" in pal("runs", "deny", run["id"], code=1).error

    assert pal.read("stats.py") == STATS
    assert ["+def span" in pal("runs", "diff", run["id"]).out, "call it span" in pal("memory").out] == [True, True]


def test_an_agent_waits_for_a_signal(pal, model):
    model.will(call("wait_for_signal", name="price"), "Bought.")
    pal("agent", "create", "helper", "--tool", "wait_for_signal")
    run = create(pal, code=3)

    assert pal("runs", "signal", run["id"], "price", '{"eur": 7}').out == "Bought.\n"
    assert model.requests[1].tool_results == ['{"eur": 7}']


def test_a_person_takes_over_a_running_run_and_hands_it_back(pal, database, model):
    model.will_stall()
    model.will("Using French.", "Bonjour.")
    pal("init", "helper")
    process = pal.start("runs", "create", "-a", "helper", "-i", "Greet them", "--stream")
    assert process.stdout.read(4) == b"Half"
    [run] = pal("runs", "list", "--json").json["runs"]

    pal("runs", "takeover", run["id"])
    pal.finish(process, 3)
    assert pal("runs", "takeover", run["id"], "--say", "In French").out == "Using French.\n"
    assert pal("runs", "show", run["id"], "--json").json["pause"]["kind"] == "takeover"

    assert pal("runs", "takeover", run["id"], "--hand-back").out == "Bonjour.\n"
    assert all(words in model.requests[2].text for words in ("Greet them", "In French", "yours again"))


@posix_only
def test_a_takeover_at_a_terminal(pal, model):
    pal("init", "gate", "--template", "approval")
    run = create(pal, agent="gate", code=3)

    with pal.at_terminal("runs", "takeover", run["id"], code=3) as answer:
        answer("> ", "Why this draft?")
        answer("next message")
        answer("> ", "/back")
        answer("Approval needed")

    assert "Why this draft?" in model.requests[1].last


def test_cancel_stops_a_model_call_in_another_process(pal, database, model):
    model.will_stall()
    pal("init", "helper")
    process = pal.start("runs", "create", "-a", "helper")
    wait_until(lambda: model.requests)

    pal("runs", "cancel", pal("runs", "list", "--json").json["runs"][0]["id"])

    assert ("was cancelled" in pal.finish(process, 1).err, model.hung_up.wait(30)) == (True, True)


@posix_only
@pytest.mark.parametrize("how", ["SIGINT", "SIGKILL"])
def test_a_command_that_is_stopped_loses_no_finished_step(pal, model, how):
    model.will("One.")
    model.will_stall()
    pal.write("flow.json", json.dumps(chain(*(node(name, "ai-step", prompt=name) for name in ("one", "two")))))
    pal("agent", "create", "helper", "--workflow", "flow.json")
    process = pal.start("runs", "create", "-a", "helper", "--idempotency-key", "once")
    wait_until(lambda: len(model.requests) == 2)
    process.send_signal(getattr(signal, how))
    pal.finish(process, None)

    assert create(pal, "--idempotency-key", "once")["output"]["text"] == "ok"
    assert [request.last.splitlines()[-1] for request in model.requests] == ["one", "two", "two"]


@posix_only
def test_a_test_that_build_left_failing_keeps_its_edit_from_staying(pal, model, isolated):
    pal.write("Makefile", "test:\n\t@exit 1\n")
    model.will(FIX, call("run", command="make test"), "Done.")

    run = create(pal, "--autonomy", "full", agent="build", code=1)

    assert (run["error"].startswith("The check `make test` failed."), pal.read("stats.py")) == (True, STATS)


@posix_only
def test_a_command_that_is_not_isolated_waits_and_an_apply_can_be_undone(pal, model):
    model.will(call("run", command="ls"), call("run", command="echo x > login.py"), FIX, "Done.")

    run = create(pal, "--autonomy", "full", agent="build", code=3)
    assert run["pause"]["action"] == "run: echo x > login.py"
    assert "has not been checked" in pal("runs", "deny", run["id"]).err

    assert pal.read("stats.py") == FIXED_STATS
    pal("runs", "undo", run["id"])
    assert (pal.read("stats.py"), "nothing applied" in pal("runs", "undo", run["id"], code=1).error) == (STATS, True)
