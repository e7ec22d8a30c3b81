"""The user's own commands, at fixed points of a turn."""

import json

import pytest

from support.driver import FIX, posix_only
from support.model_server import call

pytestmark = posix_only
POINTS = ["SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop"]


@pytest.fixture
def hooks(pal):
    return lambda **given: pal.write(pal.home / "config.yaml", json.dumps({"hooks": given}))


def saying(**reply):
    return f"echo '{json.dumps(reply)}'"


def test_each_point_gets_its_facts_on_stdin(pal, model, hooks):
    hooks(**dict.fromkeys(POINTS, 'cat >> "$PAL_PROJECT_DIR/../heard"'))
    model.will(call("use_tool", name="grep", arguments={"text": "$(touch oops)"}), "None.")

    pal("ask", "find `touch oops`")
    pal("ask", "-c", "thanks")

    heard = [json.loads(line) for line in pal.read("../heard").splitlines()]
    assert [each["hook_event_name"] for each in heard] == [*POINTS, "UserPromptSubmit", "Stop"]
    assert heard[1]["prompt"] == "find `touch oops`"
    assert (heard[2]["tool_name"], heard[2]["tool_input"]["text"]) == ("grep", "$(touch oops)")
    assert "tool_response" in heard[3]
    assert (heard[4]["last_assistant_message"], heard[4]["cwd"]) == ("None.", str(pal.folder))
    assert not (pal.folder / "oops").exists()


def test_a_projects_hooks_wait_for_trust_and_add_to_the_users(pal, model, hooks):
    hooks(SessionStart="echo from the user")
    pal.write(".pal/config.yaml", "hooks:\n  SessionStart:\n    - command: echo from the project\n")

    pal("ask", "hello")
    pal("trust", "--yes")
    pal("ask", "hello")
    pal.write(".pal/config.yaml", "hooks: {SessionStart: [echo from the project again]}")
    pal("ask", "hello")

    assert [("from the user" in r.last, "from the project" in r.last) for r in model.requests] == [
        (True, False),
        (True, True),
        (True, False),
    ]


def test_context_is_added_and_masked(pal, model, hooks):
    more = {"hookSpecificOutput": {"additionalContext": "lint is clean"}}
    hooks(
        UserPromptSubmit='echo "branch main $MY_TOKEN [$PAL_CUSTOM_API_KEY]"',
        PostToolUse=[saying(**more), "echo ignored"],
    )
    model.will(FIX, "Done.")

    pal("ask", "--build", "fix it", MY_TOKEN="dummy-T0ken-4711", PAL_CUSTOM_API_KEY="dummy-key-1")

    assert "<hook>\nbranch main [secret:" in model.requests[0].last
    assert " []\n</hook>\nfix it" in model.requests[0].last
    assert model.requests[1].tool_results[0].endswith("<hook>\nlint is clean\n</hook>")


def test_a_message_can_be_held_back(pal, model, hooks):
    hooks(UserPromptSubmit="! grep -q forbidden || { echo Not that word. >&2; exit 2; }")

    assert "Not that word." in pal("ask", "a forbidden thing", code=2).error
    pal("ask", "-c", "another thing")

    assert "forbidden" not in model.requests[0].text


@pytest.mark.parametrize(
    ("hook", "told"),
    [
        ({"command": "echo Hands off. >&2; exit 2"}, "Hands off."),
        ({"command": saying(decision="block", reason="Hands off.")}, "Hands off."),
        ({"command": saying(hookSpecificOutput={"permissionDecision": "deny"})}, "said no"),
        ({"command": "sleep 600", "timeout": 1}, "stopped after 1 s"),
        ({"command": "./no-such-guard"}, "exit code 127"),
    ],
)
def test_a_call_can_be_refused(pal, model, hooks, hook, told):
    hooks(PreToolUse=[hook | {"matcher": "Edit|write"}])
    model.will([call("read", path="stats.py", start=5), FIX], "Blocked.")

    pal("ask", "--build", "go")

    read, edit = model.requests[1].tool_results
    assert "Refused" not in read
    assert told in edit
    assert pal.staged == []


def test_a_hook_can_ask_and_never_allow(pal, model, hooks):
    asks = saying(hookSpecificOutput={"permissionDecision": "ask", "permissionDecisionReason": "It is billing code."})
    allows = saying(hookSpecificOutput={"permissionDecision": "allow"})
    hooks(
        PreToolUse=[{"matcher": "edit", "command": f"echo >> ../count; {asks}"}, {"matcher": "run", "command": allows}]
    )
    model.will(FIX, call("run", command="true"))

    assert "It is billing code." in pal("ask", "--build", "go", code=3).err
    assert "run: true" in pal("approve", code=3).err
    assert (pal.staged, pal.read("../count")) == (["stats.py"], "\n")


def test_stop_sends_the_model_back_three_times_at_most(pal, model, hooks):
    hooks(Stop="cat >> ../heard; echo The tests fail. >&2; exit 2")

    result = pal("ask", "hello")

    assert ["The tests fail." in request.last for request in model.requests] == [False, True, True, True]
    assert [json.loads(line)["stop_hook_active"] for line in pal.read("../heard").splitlines()] == [
        False,
        True,
        True,
        True,
    ]
    assert "still objects" in result.err


def test_any_other_failure_is_a_warning(pal, model, hooks):
    hooks(**dict.fromkeys(POINTS, "echo broken >&2; exit 1"))
    model.will(FIX, "Done.")

    assert pal("ask", "--build", "go").err.count("failed (exit code 1). broken") == 5
    assert pal.staged == ["stats.py"]


@pytest.mark.parametrize(
    ("given", "error"),
    [
        ({"PreTool": "true"}, "nearest valid one is hooks.PreToolUse"),
        ({"Stop": [{"cmd": "true"}]}, "entries such as"),
        ({"PreToolUse": [{"command": "true", "matcher": "(edit"}]}, "no regular expression"),
    ],
)
def test_a_mistake_is_named(pal, model, hooks, given, error):
    hooks(**given)
    model.will(FIX)

    assert error in pal("ask", "--build", "go", code=2).error
