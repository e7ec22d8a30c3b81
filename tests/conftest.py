import contextlib
import gc
import json
import os

import pytest

from support import bubblewrap, postgres, repositories, scratch
from support.billing import BillingServer
from support.conversation import conversation
from support.driver import STATS, Driver
from support.model_server import ModelServer
from support.terminal import Terminal

pytest_plugins = ["support.pages", "support.runtime"]

gc.set_threshold(100_000)  # The providers' SDKs make a million objects as they load, and no garbage.


def pytest_configure():
    if "TMPDIR" not in os.environ and scratch.fits_in_memory():
        os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", scratch.MEMORY)


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(autouse=True)
def scratch_environment(tmp_path, monkeypatch):
    """Code that runs inside the test process sees no real home, settings or keys either."""
    for name in list(os.environ):
        if name.startswith(("PAL_", "OLLAMA_", "OPENAI_", "XDG_")) or name.endswith("_API_KEY"):
            monkeypatch.delenv(name)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "home"))


@pytest.fixture
def pal(tmp_path):
    """The `pal` command, in a project that holds stats.py."""
    driver = Driver(tmp_path.resolve())
    driver.write("stats.py", STATS)
    yield driver
    for process in driver.started:
        process.kill()
        process.wait()
    assert not driver.trespasses.exists(), f"Pal tried to reach {driver.trespasses.read_text()}"


@pytest.fixture(scope="session")
def cluster():
    if not postgres.IS_INSTALLED:
        pytest.skip("PostgreSQL is not installed, so the store and the runs were tested on SQLite only")
    with postgres.running_postgres() as running:
        yield running


@pytest.fixture(params=["sqlite", "postgres"])
def database(request, pal, monkeypatch):
    """A new store of each kind, for the commands and for this process."""
    if request.param == "postgres":
        pal.env["PAL_DATABASE_URL"] = url = request.getfixturevalue("cluster").new_database()
        monkeypatch.setenv("PAL_DATABASE_URL", url)
    return request.param


@pytest.fixture
def shop(pal):
    """As `pal`, in a repository with some history."""
    repositories.shop(pal)
    return pal


@pytest.fixture
def server(pal):
    """A scripted server that Pal may reach, but has not been told of."""
    with ModelServer() as scripted:
        pal.allow(scripted.port)
        yield scripted


@pytest.fixture
def model(pal, server):
    """The scripted server as Pal's main model, over OpenAI's protocol."""
    pal.env |= {"PAL_CUSTOM_BASE_URL": f"{server.url}/v1", "PAL__MODELS__MAIN": "custom:mock"}
    return server


@pytest.fixture
def billed(pal):
    """As `model`, but it counts tokens, has a cache, and has a price."""
    with BillingServer() as scripted:
        pal.allow(scripted.port)
        pal.env |= {"PAL_CUSTOM_BASE_URL": f"{scripted.url}/v1", "PAL__MODELS__MAIN": "custom:mock"}
        pal.home.mkdir(mode=0o700)
        (pal.home / "config.yaml").write_text(json.dumps({"prices": {"custom:mock": scripted.bill.prices}}))
        yield scripted


@pytest.fixture
def talking(pal, billed):
    """Opens the engine in this process, with these settings, on the project and home that `pal` has."""
    with contextlib.ExitStack() as opened:
        yield lambda **settings: opened.enter_context(conversation(pal.folder, pal.home, billed, **settings))


@pytest.fixture
def ollama(pal, server):
    """The scripted server as Pal's main model, over Ollama's protocol."""
    pal.env |= {"OLLAMA_HOST": f"127.0.0.1:{server.port}", "PAL__MODELS__MAIN": "ollama:mock"}
    return server


@pytest.fixture
def hosted(pal, server):
    """The scripted server as every hosted provider, each with a dummy key."""
    for name in ("openai", "anthropic", "gemini", "deepseek", "mistral", "groq", "together", "openrouter"):
        pal.env[f"PAL__ENDPOINTS__{name.upper()}"] = f"{server.url}/{'v1beta' if name == 'gemini' else 'v1'}"
        pal.env[f"{name.upper()}_API_KEY"] = f"dummy-{name}-key-1"
    pal.env["OLLAMA_HOST"] = server.url
    return server


@pytest.fixture
def build(pal, model):
    """One turn of Build that makes these calls."""

    def stage(*calls, says="Done.", flags=(), code=0, **env):
        model.will(list(calls), says)
        return pal("ask", "--build", *flags, "change it", code=code, **env)

    return stage


@pytest.fixture(params=bubblewrap.FOLDERS, ids=lambda folder: bubblewrap.version(folder))
def isolated(request, pal):
    """Pal runs commands in bubblewrap, once for each version at hand."""
    bubblewrap.require(pal, request.param)


@pytest.fixture
def session(pal):
    """Opens `pal cli`, or what the arguments name, and waits for its prompt."""
    if os.name != "posix":
        pytest.skip("needs a pseudo-terminal")
    opened = []

    def start(*args, waits=True, **how):
        opened.append(terminal := Terminal(pal, *args, **how))
        if waits:
            terminal.until(lambda: terminal.is_idle, "the prompt")
        return terminal

    yield start
    for terminal in opened:
        terminal.close()
        assert "src/pal/" not in terminal.text, "a traceback of Pal's own"
    errors = pal.home / "last-error.txt"
    assert not errors.exists(), errors.read_text()
