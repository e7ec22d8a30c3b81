"""Fixtures for unattended runs, workers and the server."""

import contextlib
import json
import re
import threading

import httpx
import pytest

from pal.base.errors import HaltError
from pal.base.settings import Runs
from pal.runtime import legs, reports
from pal.runtime.agent_files import agent_from
from pal.runtime.agents import Agents
from pal.runtime.orders import Order, Terms, start
from pal.sandbox.cell import cell_for
from pal.server.keys import SCOPES, Keys
from pal.store.store import open_store
from support.driver import wait_until
from support.service import Service


class Runtime:
    """Runs, made and advanced in this process, on the store and with the settings that `pal` has."""

    def __init__(self, pal, monkeypatch):
        self._pal, self._monkeypatch = pal, monkeypatch
        self.store = open_store()

    def define(self, name="worker", **fields):
        agent = agent_from({"name": name, "systemPrompt": "Be brief.", **fields})
        Agents(self.store).save(agent, is_new=name not in Agents(self.store).names())

    def start(self, agent="worker", given=None, **terms):
        order = Order(Agents(self.store).shared(agent), given or {}, Terms.of(terms.get("dir"), terms.get("autonomy")))
        return start(self.store, order, "test")[0]

    def use_environment(self):
        for name, value in self._pal.env.items():
            if name != "PYTHONPATH":
                self._monkeypatch.setenv(name, value)

    def advance(self, run):
        self.use_environment()
        legs.advance(self.store, run.id)
        return self.report(run)

    def report(self, run):
        return reports.report(self.store, self.store.runs.get(getattr(run, "id", run)))

    def run(self, workflow=None, given=None, **fields):
        self.define(workflow=workflow, **fields)
        return self.advance(self.start(given=given))

    def row(self, report):
        return self.store.runs.get(report.id)

    def until(self, run, *statuses):
        wait_until(lambda: self.store.runs.get(getattr(run, "id", run)).status in statuses)
        return self.report(run)


@pytest.fixture
def runtime(pal, database, monkeypatch):
    with contextlib.closing((made := Runtime(pal, monkeypatch)).store):
        yield made


@pytest.fixture
def local(pal, monkeypatch):
    """As `runtime`, for what the kind of store has no bearing on."""
    with contextlib.closing((made := Runtime(pal, monkeypatch)).store):
        yield made


@pytest.fixture
def service(pal):
    """An outside service that runs may reach."""
    with Service() as outside:
        pal.allow(outside.port)
        pal.env["PAL__RUNS__ALLOWED_HOSTS"] = f"127.0.0.1:{outside.port}"
        yield outside


@pytest.fixture
def cell():
    try:
        cell_for(Runs(isolation="bubblewrap"))
    except HaltError as error:
        pytest.skip(str(error))


@pytest.fixture
def priced(pal, model):
    """A call of the scripted model costs 100 times $1 and 20 times $10, for a million."""
    pal.home.mkdir(mode=0o700, exist_ok=True)
    (pal.home / "config.yaml").write_text(json.dumps({"prices": {"custom:mock": {"input": 1, "output": 10}}}))
    return model


@pytest.fixture
def worker(pal):
    """Starts `pal worker`, or another command that stays, and gives it once it has shown its banner."""

    def started(*args, **env):
        process = pal.start(*(args or ["worker"]), **env)
        process.log = []
        while "Ctrl+C" not in (line := process.stderr.readline().decode()):  # What is due may be logged first.
            assert line, b"".join(process.log).decode()
            process.log.append(line.encode())
        threading.Thread(target=lambda: process.log.extend(process.stderr), daemon=True).start()
        process.banner = line
        return process

    return started


@pytest.fixture
def api(pal, worker):
    """Starts `pal serve`, and gives a client with a key for everything."""
    with contextlib.ExitStack() as clients:

        def served(*args, **env):
            process = worker("serve", "--port", "0", *args, **env)
            with contextlib.closing(open_store()) as store:
                key = Keys(store).create(SCOPES, "")[0]
            url, headers = re.search(r"http://[\d.:]+\d", process.banner)[0], {"Authorization": f"Bearer {key}"}
            client = clients.enter_context(httpx.Client(base_url=url, headers=headers, trust_env=False, timeout=60))
            client.process = process
            return client

        yield served
