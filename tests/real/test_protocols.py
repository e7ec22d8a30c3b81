"""Each protocol that real servers on this machine speak, and both extras."""

import json
import os
import signal

import pytest

from support.driver import FIX, FIXED_STATS
from support.model_server import Turn, refusal
from support.real import PREPARED, SMALL, llama_server, needs, ollama_server
from support.streams import SIGNATURE

pytestmark = [pytest.mark.timeout(900), needs(SMALL)]
SCHEMA = {"type": "object", "properties": {"colour": {"enum": ["red", "blue"]}}, "required": ["colour"]}
OVER_HTTP = ["custom", "openai", "anthropic"]  # Chat completions, Responses and Messages.


@pytest.fixture(scope="module", params=["ollama", "llama-server"])
def real_server(request):
    with ollama_server() if request.param == "ollama" else llama_server(SMALL) as port:
        yield request.param, port


@pytest.fixture
def real(pal, real_server):
    pal.allow(port := real_server[1])
    url = f"http://127.0.0.1:{port}"
    pal.patience = 800
    pal.env |= {"OLLAMA_HOST": url, "ANTHROPIC_BASE_URL": url, "OPENAI_API_KEY": "dummy", "ANTHROPIC_API_KEY": "dummy"}
    pal.env |= dict.fromkeys(["OPENAI_BASE_URL", "PAL_CUSTOM_BASE_URL", "PAL__ENDPOINTS__LLAMACPP"], f"{url}/v1")
    pal.env |= {"PAL__MODELS__MAX_OUTPUT": "30", "PAL__MODELS__DIALECT": "whole"}
    return pal


def deltas(events):
    return [event["text"] for event in events if event["type"] == "text_delta"]


@pytest.mark.parametrize("provider", OVER_HTTP)
def test_a_conversation_streams_with_usage(real, real_server, provider):
    first = real("ask", "--json", "--model", f"{provider}:{SMALL}", "What does spread return?").events
    before, after = first[-1]["usage"], real("ask", "--json", "--continue", "Say thanks.").events[-1]["usage"]

    assert len(deltas(first)) > 1
    assert "".join(deltas(first)) == first[-1]["answer"]
    assert before["estimated"] == after["estimated"] is False
    assert after["input_tokens"] > before["input_tokens"] > 50
    assert real_server[0] == "ollama" or after["cache_read_tokens"] >= before["input_tokens"] - 1


@pytest.mark.parametrize("provider", OVER_HTTP)
def test_a_history_of_tool_calls_is_accepted(real, server, provider):
    """The scripted model makes the calls, which this one is too small for. Ollama refuses tools, and gets text."""
    server.will(Turn("Fixing.", (FIX, FIX)), "Fixed.")
    real.allow(server.port)
    real(
        "ask",
        "--build",
        "-m",
        "lmstudio:mock",
        "fix it",
        PAL__MODELS__DIALECT=None,
        PAL__ENDPOINTS__LMSTUDIO=f"{server.url}/v1",
    )

    *events, result = real(
        "ask", "--json", "-c", "-m", f"{provider}:{SMALL}", "Say thanks.", PAL__MODELS__DIALECT=None
    ).events

    assert result["answer"].strip()
    assert not [event for event in events if event["type"] == "retrying"]


@pytest.mark.parametrize("provider", ["custom", "openai", "local"])
def test_an_answer_keeps_to_a_schema(real, real_server, provider):
    provider = provider.replace("local", "ollama" if real_server[0] == "ollama" else "llamacpp")
    if (real_server[0], provider) == ("llama-server", "openai"):
        pytest.skip("llama-server enforces no schema on its Responses route")
    real.write("schema.json", json.dumps(SCHEMA))

    result = real("ask", "--model", f"{provider}:{SMALL}", "--schema", "schema.json", "What colour is the sky?")

    assert result.json["colour"] in ("red", "blue")


def test_a_local_server_is_found_with_its_window_and_size(real, real_server):
    unset = dict.fromkeys(["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "PAL_CUSTOM_BASE_URL", "PAL__MODELS__DIALECT"])

    events = real("ask", "--json", "hello", **unset).events

    [prefix] = [event for event in events if event["type"] == "prefix"]
    assert (prefix["dialect"], prefix["window"]) == ("whole", 8192 if real_server[0] == "ollama" else 4096)
    assert events[-1]["usage"]["cost"] == 0


def with_extra(pal, name):
    pal.env["PYTHONPATH"] += os.pathsep + str(PREPARED / name)
    pal.patience = 800


def test_hf_answers_in_process_and_stops_when_told(pal):
    with_extra(pal, "hf")
    pal.env |= {"HF_HUB_CACHE": str(PREPARED / "hf-cache"), "HF_HUB_OFFLINE": "1"}
    model = ["--model", "hf:HuggingFaceTB/SmolLM2-135M-Instruct"]

    events = pal("ask", "--json", *model, "What is the capital of France?").events

    assert "Paris" in events[-1]["answer"]
    assert len(deltas(events)) > 1
    assert (events[-1]["usage"]["estimated"], events[-1]["usage"]["cost"]) == (False, 0)
    process = pal.start("ask", *model, "Write a very long story about a dragon.")
    process.stdout.read(1)
    process.send_signal(signal.SIGINT)
    pal.finish(process, 130)
    assert "Cannot load hf:nobody/nothing" in pal("ask", "--model", "hf:nobody/nothing", "hi", code=1).error


def test_litellm_calls_tools_on_another_protocol_and_reads_no_env_file(pal, server):
    with_extra(pal, "litellm")
    pal.env |= {"ANTHROPIC_API_BASE": server.url, "ANTHROPIC_API_KEY": "dummy-key-12345"}
    pal.write(".env", "PLANTED=by-the-project\n")
    look = ("run", '{"command": "echo [$PLANTED]"}')
    server.will(
        refusal(529, "Overloaded"), Turn("Fixing.", (FIX, look), thinking="Hm."), "Fixed.", refusal(401, "bad key")
    )
    model = ["--model", "litellm:anthropic/claude-sonnet-5-5"]

    result = pal("ask", "--build", "--autonomy", "full", "--json", *model, "fix mean").events[-1]

    assert (result["answer"], pal.read("stats.py")) == ("Fixed.", FIXED_STATS)
    assert (result["usage"]["cache_read_tokens"], result["usage"]["cost"] > 0) == (128, True)
    assert all(text.encode() in server.requests[-1].raw for text in ("[]", SIGNATURE, "cache_control"))
    assert "refused the key" in pal("ask", *model, "hi", code=1).error
    assert "unchanged since its install" in pal("doctor").out
