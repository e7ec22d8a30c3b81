"""Real models on a real Ollama. scripts/real_models.sh prepares the folder that TEST_REAL_MODELS names."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from support.driver import free_port, wait_until

PREPARED = Path(os.environ.get("TEST_REAL_MODELS", "unset")).resolve()
SMALL, LARGER = "smollm2-135m", "smollm2-1.7b"
TEST_FILE = """from stats import mean, spread


def test_mean():
    assert mean([2, 4, 6]) == 4


def test_spread():
    assert spread([2, 4, 6]) == 4
"""

pytestmark = pytest.mark.timeout(900)


def needs(model):
    manifests = list(PREPARED.glob(f"models/manifests/*/*/{model}"))
    return pytest.mark.skipif(not manifests, reason=f"no real {model}: see docs/development.md")


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture(scope="module")
def ollama_port(tmp_path_factory):
    port, home = free_port(), tmp_path_factory.mktemp("ollama")
    env = {
        "HOME": str(home),
        "PATH": os.environ["PATH"],
        "OLLAMA_HOST": f"127.0.0.1:{port}",
        "OLLAMA_MODELS": str(PREPARED / "models"),
        "OLLAMA_NO_CLOUD": "1",
    }
    with (home / "log").open("wb") as log:
        server = subprocess.Popen([PREPARED / "bin" / "ollama", "serve"], env=env, stdout=log, stderr=log)
    try:
        wait_until(lambda: is_listening(port))
        yield port
    finally:
        server.terminate()
        server.wait()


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
def test_the_openai_style_api_streams_with_usage(real, ollama_port):
    env = {"PAL_CUSTOM_BASE_URL": f"http://127.0.0.1:{ollama_port}/v1", "PAL__MODELS__DIALECT": "whole"}

    result = real("ask", "--json", "--model", f"custom:{SMALL}", "What does spread return?", **env).events[-1]

    assert result["answer"].strip()
    assert not result["usage"]["estimated"]


@needs(SMALL)
def test_its_refusals_are_understood(real):
    def error(*args, **env):
        return real("ask", "--model", SMALL, *args, code=1, **env).error

    assert "ollama pull absent" in error("--model", "absent", "hi")
    assert "models.dialect to text" in error("hi", PAL__MODELS__DIALECT="native")
    real.write("PAL.md", "Never cut a prompt without saying so.\n" * 400)
    assert "does not fit the model's window" in error("hi", PAL__MODELS__WINDOW="1024")


@needs(LARGER)
@pytest.mark.skipif(not os.environ.get("TEST_SLOW_MODEL"), reason="opt in with TEST_SLOW_MODEL=1")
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
    real("apply", "--yes")
    assert tests_pass(), patch
