"""The tools of unattended runs."""

import json
import os

import pytest
from anthropic.types import Message
from openai.types.responses import ResponseFunctionWebSearch, ResponseOutputMessage

from pal.connectors.fetching import is_public
from pal.runtime import reports, steering
from support.model_server import Raw, call
from support.service import Service
from support.workflows import chain, node, tool

SEARCH = chain(tool("find", "web_search", query="{{input.q}}"), output="steps.find.result")
PAGE = {"url": "https://example.com/tides", "title": "Tides"}


def shell(name, command, **more):
    return tool(name, "shell_exec", command=command, **more)


def anthropic_answer(result):
    content = [
        {"type": "server_tool_use", "id": "s1", "name": "web_search", "input": {"query": "tides"}},
        {"type": "web_search_tool_result", "tool_use_id": "s1", "content": result},
        {"type": "text", "text": "The moon."},
    ]
    answer = {
        "id": "m",
        "type": "message",
        "role": "assistant",
        "model": "m",
        "content": content[2 * (result is None) :],
    }
    answer["usage"] = {"input_tokens": 1000, "output_tokens": 100}
    Message.model_validate(answer)
    return Raw(json.dumps(answer))


def test_the_workspace_lasts_from_step_to_step_and_through_a_pause(runtime, cell):
    steps = [
        tool("write", "write_file", path="in/a.txt", content="{{input.text}}"),
        shell(
            "make",
            "mkdir empty; tr a-z A-Z < in/a.txt > b.txt; ln -s b.txt link; rm -r in; echo 'echo hi' > x; chmod +x x",
        ),
        node("wait", "approval"),
        shell("use", "./x > empty/c; echo {{input.text}} >&2"),
        tool("read", "read_file", path="link"),
        tool("list", "list_dir"),
    ]
    output = ["{{steps.read}}", "{{steps.use.result.stderr}}", "{{steps.list.result.entries}}"]
    run = runtime.run(chain(*steps, output=output), {"text": "a; rm x"})
    steering.answer(runtime.store, runtime.row(run), approved=True)

    read, errors, entries = runtime.advance(run).output

    assert (read, errors) == (
        {"tool_name": "read_file", "result": {"path": "b.txt", "content": "A; RM X"}},
        "a; rm x\n",
    )
    assert [each["name"] for each in entries] == ["b.txt", "empty", "link", "x"]
    assert reports.file_of(runtime.store, run.id, "empty/c") == b"hi\n"


def test_a_command_sees_no_file_key_or_network_of_the_users(local, pal, cell, service):
    pal.env["OPENAI_API_KEY"] = "dummy-openai-key-1"
    reach = f"bash -c 'echo > /dev/tcp/127.0.0.1/{service.port}' && echo reached"
    command = f"env; cat {pal.folder}/stats.py; ls {pal.home}; {reach}; ln -s {pal.folder}/stats.py out"

    run = local.run(chain(shell("look", command), tool("read", "read_file", path="out")))

    printed = run.steps[1].output["result"]["stdout"]
    assert [word for word in ("dummy", "def mean", "pal.db", "reached") if word in printed] == []
    assert "outside the run's workspace" in run.error


@pytest.mark.parametrize(
    ("step", "error"),
    [
        (shell("s", "echo broken >&2; exit 3"), "Step s: exit code 3: broken"),
        (shell("s", "touch a; sleep 60"), "stopped after 1 s"),
        (shell("s", "truncate -s 60M big"), "over its limits"),
        (tool("s", "write_file", path="../x", content=""), "outside the run's workspace"),
        (tool("s", "read_file", path="/etc/passwd"), "outside the run's workspace"),
        (tool("s", "read_file", path="absent"), "absent does not exist"),
    ],
)
def test_a_step_that_fails_says_why(local, pal, cell, step, error):
    pal.env["PAL__COMMANDS__TIMEOUT"] = "1"

    run = local.run(chain(step))

    assert (error in run.error, run.files) == (True, {})


def test_with_no_isolation_nothing_is_made_up(local, pal, model):
    pal.env["PATH"] = str(pal.scratch)
    model.will(call("shell_exec", command="echo 42"), "It is 42.")

    for run in (local.run(chain(shell("s", "echo 42"))), local.run(tools=["shell_exec"])):
        assert (run.status, "tool runtime unavailable: bubblewrap" in run.error) == ("failed", True)


def test_an_agent_has_its_own_tools_and_no_others(local, pal, model, cell, service):
    elsewhere = call("use_connector", connector="crm", action="get")
    stray = [call("http_fetch", url=service.url), call("read", path="stats.py"), elsewhere]
    model.will([call("shell_exec", command="echo $((6 * 7))"), *stray], "42")
    local.define(tools=["shell_exec"], connectors=["http"])

    run = local.advance(local.start(dir=str(pal.folder)))

    assert [each["function"]["name"] for each in model.requests[0].body["tools"]] == [
        "shell_exec",
        "use_connector",
        "read",
    ]
    ran, *refused = sorted(model.requests[1].tool_results, key=lambda text: "Refused" in text)
    assert ("42" in ran, ["Refused" in each for each in refused], service.requests) == (True, [True] * 3, [])
    assert [(step.kind, step.status) for step in run.steps] == [
        (kind, "succeeded") for kind in ("model", "call", "model")
    ]


def test_ask_cannot_reach_these_tools(pal, model, service):
    model.will(call("use_tool", name="http_fetch", arguments={"url": service.url}), "No.")
    pal("ask", "--build", "--autonomy", "full", "Fetch it")

    assert ("only for agents that list it" in model.requests[1].tool_results[0], service.requests) == (True, [])


def test_a_page_comes_as_markdown_and_a_file_can_be_kept(local, cell, service):
    page = "<h1>Grüße</h1><script>x()</script>".encode("latin-1")
    service.script = [
        Raw("", 302, {"Location": "/b"}),
        Raw(page, headers={"Content-Type": "text/html; charset=latin-1"}),
    ]
    service.script.append(Raw(b"\0\1\2"))
    steps = [
        tool("page", "http_fetch", url=service.url),
        tool("file", "http_fetch", url=service.url, save_as="d/x.bin"),
    ]

    run = local.run(chain(*steps, output="steps.page.result"))

    assert (run.output["body"].strip(), run.output["url"], run.files) == ("# Grüße", f"{service.url}/b", {"d/x.bin": 3})


def test_a_private_address_is_refused_also_behind_a_name_or_a_redirect(local, cell, service):
    flow = chain(tool("get", "http_fetch", url="{{input.url}}"))
    with Service() as private:
        service.script = [Raw("", 302, {"Location": private.url})]
        for url in (private.url, f"http://localhost:{private.port}", f"http://2130706433:{private.port}", service.url):
            assert "is a private address" in local.run(flow, {"url": url}).error
        assert "not an http" in local.run(flow, {"url": "file:///etc/passwd"}).error
        assert private.requests == []


def test_which_addresses_are_public():
    private = "10.0.0.1 100.64.0.1 169.254.0.1 0.0.0.0 224.0.0.1 ::1 :: fd00::1 fe80::1 ::ffff:10.0.0.1 64:ff9b::a00:1"

    assert list(filter(is_public, [*private.split(), "2002:a00:1::", "1.1.1.1", "2606:4700::1"])) == [
        "1.1.1.1",
        "2606:4700::1",
    ]


def test_a_search_at_anthropic_is_metered(local, hosted):
    hosted.will(anthropic_answer([{"type": "web_search_result", "encrypted_content": "x", **PAGE}]))

    run = local.run(SEARCH, {"q": "tides"})

    assert run.output == {"summary": "The moon.", "results": [PAGE]}
    assert hosted.requests[0].body["tools"] == [{"type": "web_search_20250305", "name": "web_search", "max_uses": 1}]
    assert (run.steps[1].input_tokens, run.steps[1].cost_usd > 0.01) == (1000, True)


def test_without_anthropic_it_searches_at_openai(local, pal, hosted):
    del pal.env["ANTHROPIC_API_KEY"]
    action = {"type": "search", "query": "tides", "sources": [{"type": "url", "url": PAGE["url"]}]}
    searched = {"type": "web_search_call", "id": "w", "status": "completed", "action": action}
    cited = {"type": "url_citation", "start_index": 0, "end_index": 3, **PAGE}
    said = {"type": "message", "id": "m", "role": "assistant", "status": "completed"}
    said["content"] = [{"type": "output_text", "text": "The moon.", "annotations": [cited]}]
    ResponseFunctionWebSearch.model_validate(searched), ResponseOutputMessage.model_validate(said)
    hosted.will(Raw(json.dumps({"output": [searched, said], "usage": {"input_tokens": 9, "output_tokens": 1}})))

    assert local.run(SEARCH, {"q": "tides"}).output == {"summary": "The moon.", "results": [PAGE]}
    assert hosted.requests[0].path == "/v1/responses"


@pytest.mark.parametrize("result", [None, {"type": "web_search_tool_result_error", "error_code": "unavailable"}])
def test_an_answer_from_memory_is_no_search(local, hosted, result):
    hosted.will(anthropic_answer(result))

    assert "made no search" in local.run(SEARCH, {"q": "tides"}).error


@pytest.mark.skipif(not os.environ.get("TEST_MICROVM_KERNEL"), reason="TEST_MICROVM_KERNEL names no Linux kernel")
@pytest.mark.timeout(900)
def test_a_command_in_a_real_microvm(local, pal):
    kernel = os.environ["TEST_MICROVM_KERNEL"]
    pal.env |= {"PAL__RUNS__ISOLATION": "microvm", "PAL__RUNS__KERNEL": kernel, "PAL__RUNS__KVM": "false"}
    command = "uname -r; ls /sys/class/net /dev/vd* 2>/dev/null; mv d/big moved; echo {{input.x}} > d/ä; ln -s d link"
    steps = [tool("write", "write_file", path="d/big", content="x" * 100_000), shell("run", command)]

    run = local.run(chain(*steps, shell("fail", "cat link/ä >&2; exit 7")), {"x": "it's $HOME"})

    assert run.steps[2].output["result"]["stdout"].strip() not in ("", os.uname().release)
    assert (run.files, run.error) == ({"d/ä": 11, "moved": 100_000}, "Step fail: exit code 7: it's $HOME")
