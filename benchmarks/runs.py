"""Unattended runs a second, beside bare DBOS doing the same steps; and how listing grows with the runs that are stored.

python benchmarks/runs.py throughput | listing
"""

import argparse
import contextlib
import http.client
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from pal.base.settings import Runs
from pal.runtime import legs
from pal.runtime.agent_files import agent_from
from pal.runtime.orders import Order, start
from pal.runtime.reports import summary
from pal.store.store import open_store
from support.driver import PAL, wait_until
from support.model_server import ModelServer
from support.postgres import running_postgres
from support.service import Service
from support.workflows import chain, node, post

RUNS, ROUNDS = 400, 3
WORKLOADS = {"five posts": ["post"] * 5, "a model call and two posts": ["model", "post", "post"]}


def bare(steps, ports, enqueues):
    """Each step is a DBOS step. Its queue has Pal's slots, and is woken as Pal's is."""
    from dbos import DBOS

    from pal.runtime.worker import queue_config

    busy = set()

    @DBOS.step()
    def step(kind):
        asked = {"model": "mock", "messages": [{"role": "user", "content": "Hi"}], "stream": True}
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", ports[kind])) as connection:
            connection.request("POST", "/v1/chat/completions", json.dumps(asked if kind == "model" else {"n": 1}))
            return connection.getresponse().read().decode()

    @DBOS.workflow()
    def workflow():
        busy.add(mark := object())
        outputs = list(map(step, steps))
        busy.discard(mark)
        if len(busy) <= Runs().slots // 2:
            DBOS.wake_queue("bare")
        return outputs[-1]

    DBOS(config=queue_config(str(os.getpid())))
    DBOS.listen_queues([] if enqueues else ["bare"])
    DBOS.launch()
    DBOS.register_queue("bare", worker_concurrency=Runs().slots, polling_interval_sec=0.05)
    for _ in range(enqueues):
        DBOS.enqueue_workflow("bare", workflow)
    time.sleep(0 if enqueues else 3600)
    DBOS.destroy()


@contextlib.contextmanager
def environment(cluster, **more):
    with tempfile.TemporaryDirectory() as home:
        env = {"PATH": os.environ["PATH"], "HOME": home, **more}
        with mock.patch.dict(
            os.environ, env | ({"PAL_DATABASE_URL": cluster.new_database()} if cluster else {}), clear=True
        ):
            yield


def per_second(cluster, steps, workers, is_pal):
    """All are queued before the workers start. The clock runs from a tenth of the posts to the last."""
    with ModelServer() as model, Service() as service:
        model.socket.listen(128)
        env = {"PAL_CUSTOM_BASE_URL": f"{model.url}/v1", "PAL__MODELS__MAIN": "custom:mock"}
        with environment(cluster, PAL__RUNS__ALLOWED_HOSTS=f"127.0.0.1:{service.port}", **env):
            command = [
                sys.executable,
                __file__,
                "bare",
                json.dumps([steps, {"post": service.port, "model": model.port}]),
            ]
            if is_pal:
                kinds = {
                    "post": lambda n: post(n, service.url, {"n": 1}),
                    "model": lambda n: node(n, "ai-step", prompt="Hi"),
                }
                agent = agent_from({"name": "a", "workflow": chain(*(kinds[k](f"s{n}") for n, k in enumerate(steps)))})
                with contextlib.closing(open_store()) as store:
                    for _ in range(RUNS):
                        start(store, Order(agent, {}), "benchmark")
            else:
                subprocess.run([*command, "--enqueue", str(RUNS)], check=True)
            started = [
                subprocess.Popen([PAL, "worker"] if is_pal else command, stderr=subprocess.DEVNULL)
                for _ in range(workers)
            ]
            try:
                wait_until(lambda: len(service.requests) >= RUNS * steps.count("post"), 600)
            finally:
                for process in started:
                    process.kill()
                    process.wait()
        return 0.9 * RUNS / (service.requests[-1].at - service.requests[len(service.requests) // 10].at)


def throughput(cluster):
    for name, steps in WORKLOADS.items():
        for store, workers in ((None, 1), (cluster, 1), (cluster, 2)):
            rounds = [[per_second(store, steps, workers, is_pal) for is_pal in (True, False)] for _ in range(ROUNDS)]
            pal, dbos = map(statistics.median, zip(*rounds, strict=True))
            kind = "PostgreSQL" if store else "SQLite"
            print(f"{name}, {kind}, {workers}: Pal {pal:.1f}, DBOS {dbos:.1f}, {dbos / pal:.2f}x", flush=True)


def listing(cluster):
    """A page of 50: the latest, an agent's, those with a rare status, and one far back."""
    agents = [agent_from({"name": name, "workflow": chain()}) for name in ("a", "b", "c")]
    waits = agent_from({"name": "d", "workflow": chain(node("ask", "approval"))})
    for where in (None, cluster):
        with environment(where), contextlib.closing(open_store()) as store:
            made = []
            for size in (1000, 10_000):
                for number in range(len(made), size):
                    made.append(start(store, Order(waits if number < 60 else agents[number % 3], {}), "benchmark")[0])
                    legs.advance(store, made[-1].id)
                pages = {"latest": (None, None, None), "agent": ("b", None, None), "paused": (None, "paused", None)}
                pages["far back"] = (None, None, made[100])
                times = {
                    name: ms(lambda p=page: list(map(summary, store.runs.page(*p, 50))), 200)
                    for name, page in pages.items()
                }
                times["command"] = ms(
                    lambda: subprocess.run([PAL, "runs", "list"], check=True, capture_output=True), 15
                )
                print("PostgreSQL" if where else "SQLite", size, times, flush=True)


def ms(action, times):
    def once():
        began = time.perf_counter()
        action()
        return time.perf_counter() - began

    return round(statistics.median(once() for _ in range(times)) * 1000, 2)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["throughput", "listing", "bare"])
    parser.add_argument("setup", nargs="?", help=argparse.SUPPRESS)
    parser.add_argument("--enqueue", type=int, default=0, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.what == "bare":
        bare(*json.loads(args.setup), args.enqueue)
    else:
        with running_postgres(is_durable=True) as running:
            (throughput if args.what == "throughput" else listing)(running)
