"""Workflows under workers that are killed at random, on a PostgreSQL that is crashed and restarted, or on SQLite.

python scripts/chaos.py postgres|sqlite [--runs 500] [--seed N]

Each run thinks, pays, waits for an approval, sends three letters in a loop and calls a subagent that pays again.
Afterwards every run must have succeeded, no step may have been asked for after it was recorded as finished, and each
side effect must have had one key.
"""

import argparse
import contextlib
import itertools
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from unittest import mock

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from pal.base.errors import PalError
from pal.runtime import steering
from pal.runtime.agent_files import agent_from
from pal.runtime.agents import Agents
from pal.runtime.orders import Order, order_of, start
from pal.store.run_events import StatusChanged, StepFinished
from pal.store.store import open_store
from support.driver import PAL
from support.model_server import ModelServer
from support.postgres import running_postgres
from support.service import Service
from support.workflows import chain, graph, node, post

RETRY = {"maxAttempts": 5, "backoffMs": 100}
STALL_SECONDS = 120


@dataclass
class Found:
    runs: int
    kills: int = 0
    restarts: int = 0
    legs_cut_off: int = 0
    effects: int = 0
    resent: int = 0  # With the same key.
    model_calls: int = 0
    seconds: int = 0
    faults: list = field(default_factory=list)


def define(store, url):
    def sending(name, step):
        return post(name, url, "{{input.n}} " + step, RETRY)

    nodes = [
        node("think", "ai-step", prompt="{{input.n}} think", retry=RETRY),
        sending("pay", "pay"),
        node("ask", "approval"),
        node("each", "loop", arrayExpression=[0, 1, 2]),
        sending("send", "each[{{loop.index}}]/send"),
        node("call", "subagent", agentName="child"),
    ]
    edges = "start>think think>pay pay>ask ask>each each:body>send each>call call>end"
    for name, workflow in (("child", chain(sending("again", "again"))), ("parent", graph(nodes, edges))):
        Agents(store).save(agent_from({"name": name, "workflow": workflow}), is_new=True)
    return Agents(store).shared("parent")


def torment(store, cluster, found, chance, log):
    def started():
        return subprocess.Popen([PAL, "worker"], stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def progress():
        return store.db.query("SELECT COUNT(*) FROM events WHERE kind = 'step_finished'")[0][0]

    workers, done, moved_at = [started() for _ in range(3 if cluster else 1)], 0, time.monotonic()
    next_kill = next_restart = (
        found.runs
    )  # In finished steps, so that a slow machine sees as much chaos as a quick one.
    try:
        while store.db.query("SELECT 1 FROM runs WHERE status IN ('queued', 'running', 'paused') LIMIT 1"):
            for run in store.runs.page("parent", "paused", None, 100):
                with contextlib.suppress(PalError):
                    steering.answer(store, run, approved=True)
            if (now := progress()) > done:
                done, moved_at = now, time.monotonic()
            if time.monotonic() > moved_at + STALL_SECONDS:
                return found.faults.append(f"Nothing moved for {STALL_SECONDS} s.")
            if done >= next_kill:
                (victim := workers.pop(chance.randrange(len(workers)))).kill()
                victim.wait()
                workers.append(started())
                found.kills, next_kill = found.kills + 1, done + chance.randrange(30, 200)
            if cluster and done >= next_restart:
                cluster.stop()
                time.sleep(chance.uniform(0, 2))
                cluster.start()
                found.restarts, next_restart = found.restarts + 1, done + chance.randrange(400, 1200)
            time.sleep(chance.uniform(0.02, 0.2))
    finally:
        for worker in workers:
            worker.kill()
            worker.wait()
    return None


def judge(store, found, service, thoughts):
    finished = defaultdict(list)
    for run in store.runs.page(None, None, None, 10**6):
        number, entries = order_of(store, run.id).input["n"], store.threads.since(run.id, 0)
        found.faults += [f"{run.agent} {number} is {run.status}. {run.error}"] * (run.status != "succeeded")
        statuses = [entry.event.status for entry in entries if isinstance(entry.event, StatusChanged)]
        found.legs_cut_off += sum(pair == ("running", "running") for pair in itertools.pairwise(statuses))
        for entry in (entry for entry in entries if isinstance(entry.event, StepFinished)):
            step = entry.event.step
            finished[f"{number} {run.agent * (step in ('start', 'end'))}{step}"].append(entry.at)
    asked = [*((each.raw.decode(), each.at) for each in service.requests), *thoughts]
    effects = Counter(each.raw.decode() for each in service.effects.values())
    found.faults += [f"{step} finished {len(times)} times." for step, times in finished.items() if len(times) != 1]
    found.faults += [f"{step} ran after it had finished." for step, at in asked if at > min(finished[step], default=at)]
    found.faults += [f"{step} took effect {count} times." for step, count in effects.items() if count > 1]
    found.faults += [f"{len(effects)} effects, and not {5 * found.runs}."] * (len(effects) != 5 * found.runs)
    found.effects, found.resent, found.model_calls = (
        len(effects),
        len(service.requests) - len(service.effects),
        len(thoughts),
    )


def chaos(kind, runs, seed):
    found, thoughts, began = Found(runs), [], time.monotonic()

    def think(request):
        thoughts.append((request.last.splitlines()[-1], time.time()))
        time.sleep(0.05)
        return "Thought."

    with contextlib.ExitStack() as stack:
        home, model, service = map(stack.enter_context, (tempfile.TemporaryDirectory(), ModelServer(), Service()))
        cluster = stack.enter_context(running_postgres(is_durable=True)) if kind == "postgres" else None
        model.script, service.delay = [think] * 100 * runs, 0.05
        env = {"PATH": os.environ["PATH"], "HOME": home, "PAL__RUNS__ALLOWED_HOSTS": f"127.0.0.1:{service.port}"}
        env |= {"PAL_CUSTOM_BASE_URL": f"{model.url}/v1", "PAL__MODELS__MAIN": "custom:mock"}
        env |= {"PAL_DATABASE_URL": cluster.new_database()} if cluster else {}
        stack.enter_context(mock.patch.dict(os.environ, env, clear=True))
        store, log = (
            stack.enter_context(contextlib.closing(open_store())),
            stack.enter_context(tempfile.TemporaryFile()),
        )
        agent = define(store, service.url)
        for number in range(runs):
            start(store, Order(agent, {"n": number}), "chaos")
        torment(store, cluster, found, random.Random(seed), log)
        judge(store, found, service, thoughts)
        if found.faults:
            log.seek(0)
            print(log.read().decode()[-20_000:], file=sys.stderr)
    found.seconds = round(time.monotonic() - began)
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("store", choices=["postgres", "sqlite"])
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    print(result := chaos(args.store, args.runs, args.seed))
    sys.exit(bool(result.faults))
