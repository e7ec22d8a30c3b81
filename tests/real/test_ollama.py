"""Real models on a real Ollama."""

import os
import signal
import subprocess
import sys

import pytest

from support.driver import free_port, wait_until
from support.real import LARGER, PREPARED, SMALL, answers, needs, ollama_server, slow

TEST_FILE = """from stats import mean, spread


def test_mean():
    assert mean([2, 4, 6]) == 4


def test_spread():
    assert spread([2, 4, 6]) == 4
"""

pytestmark = pytest.mark.timeout(900)


@pytest.fixture(scope="module")
def ollama_port():
    with ollama_server() as port:
        yield port


@pytest.fixture
def real(pal, ollama_port):
    pal.allow(ollama_port)
    pal.env["OLLAMA_HOST"] = f"127.0.0.1:{ollama_port}"
    pal.patience = 800
    return pal


def of_type(events, kind):
    return [event for event in events if event["type"] == kind]


@needs(SMALL)
def test_a_conversation_over_the_native_api(real):
    first = real("ask", "--json", "--model", SMALL, "What does spread return?").events
    second = real("ask", "--json", "--continue", "Say thanks.").events

    [prefix] = of_type(first, "prefix")
    assert (prefix["dialect"], prefix["window"]) == ("whole", 8192)
    assert len(of_type(first, "text_delta")) > 1
    before, after = first[-1]["usage"], second[-1]["usage"]
    assert not before["estimated"]
    assert after["input_tokens"] >= before["input_tokens"] + before["output_tokens"]


@needs(SMALL)
def test_setup_starts_it_and_finds_what_it_has(pal):
    port = free_port()
    pal.allow(port)
    script = f'#!/bin/sh\necho $$ > {pal.scratch}/pid\nexec {PREPARED}/bin/ollama "$@"\n'
    pal.write(pal.scratch / "bin/ollama", script).chmod(0o755)
    pal.env |= {"OLLAMA_HOST": f"127.0.0.1:{port}", "OLLAMA_MODELS": str(PREPARED / "models"), "OLLAMA_NO_CLOUD": "1"}
    pal.env["PATH"] = f"{pal.scratch}/bin:{pal.env['PATH']}"

    try:
        assert "Starting Ollama" in pal("setup", "--model", SMALL).err
        assert {"name": f"ollama:{SMALL}:latest", "input": 0, "output": 0, "window": 8192, "installed": True} in pal(
            "models", "--mode", "own_key", "--json"
        ).json["models"]
        assert "Cannot download" in pal("setup", "--yes", "--model", f"127.0.0.1:{pal.closed_port}/a/b", code=1).error
    finally:
        os.kill(int((pal.scratch / "pid").read_text()), signal.SIGTERM)
        wait_until(lambda: not answers(port, "/"))


@needs(SMALL)
@slow
def test_a_prompt_over_its_default_window_arrives_whole(real):
    real.write("long.txt", "".join(f"{number % 10} " for number in range(1900)))
    limits = {"PAL__MODELS__MAX_OUTPUT": "1", "PAL__MODELS__DIALECT": "text"}

    result = real("ask", "--json", "--model", SMALL, "Sum @long.txt", **limits).events[-1]

    assert result["usage"]["input_tokens"] > 4096


@needs(SMALL)
def test_its_refusals_are_understood(real):
    def error(*args, **env):
        return real("ask", "--model", SMALL, *args, code=1, **env).error

    assert "ollama pull absent" in error("--model", "absent", "hi")
    assert "models.dialect to text" in error("hi", PAL__MODELS__DIALECT="native")


@needs(SMALL)
def test_rules_too_long_for_the_window_are_cut_with_a_warning(real):
    real.write("PAL.md", "Never cut a prompt without saying so.\n" * 400)

    *events, result = real("ask", "--json", "--model", SMALL, "hi", PAL__MODELS__WINDOW="1024").events

    assert any("only its start is sent" in event.get("text", "") for event in events)
    assert 100 < result["usage"]["input_tokens"] < 1024


@needs(LARGER)
@slow
@pytest.mark.parametrize("attempt", range(1, 6))
def test_a_small_model_fixes_a_one_line_bug(real, attempt):
    real.write("test_stats.py", TEST_FILE)

    def tests_pass():
        command = [sys.executable, "-B", "-m", "pytest", "-q", "test_stats.py"]
        return subprocess.run(command, cwd=real.folder, capture_output=True, check=False).returncode == 0

    assert not tests_pass()
    real("ask", "--build", "--model", LARGER, "mean([2, 4, 6]) returns 3 but should return 4. Fix the bug in mean.")
    patch = real("diff").out
    assert "-    return sum(values) / (len(values) + 1)" in patch
    real("apply", "--yes", "--no-checks")
    assert tests_pass(), patch
