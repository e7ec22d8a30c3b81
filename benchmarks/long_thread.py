"""The time of a turn as one thread grows: in a session, and with a process for each turn beside codex.

    unshare -rn sh -c 'ip link set lo up; python benchmarks/long_thread.py PROJECT [--codex PATH]'

PROJECT is copied. The scripted model answers at once, in 400 tokens, and reports a prompt cache. With Pal it reads a
file at every third turn, and in the session it edits one at every tenth, which is applied.
"""

import argparse
import contextlib
import itertools
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from speed import Bench, Keyboard, only_on_loopback

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.billing import BillingServer
from support.driver import PAL
from support.long_chat import script
from support.model_server import ModelServer, call

EARLY, PAIRS = 100, 50
SETTINGS = {"PAL__MODELS__MAIN": "custom:mock", "PAL__MODELS__WINDOW": "128000"}


def turns(count, server, project=None):
    """Each message, once the model has its part."""
    files = itertools.cycle(sorted(path.relative_to(project) for path in project.rglob("*.py")) if project else [])
    for number, (message, answer, _) in enumerate(script(count, 400), 1):
        server.requests.clear()
        server.script.clear()
        if project and number % 3 == 0:
            server.will(call("read", path=str(next(files)), start=1, end=60))
        server.will(f"{number}. {answer}")
        yield number, f"{message} ({number})"


def in_session(bench, project, count):
    with Keyboard(bench, project) as keyboard:
        keyboard.awaits(b"Ask")
        for number, message in turns(count, bench.server, project):
            if edits := number % 10 == 0:
                bench.server.script.insert(0, call("write", path="scratch.txt", content=f"{number}\n"))
            keyboard.types(f"{'/build ' * edits}{message}")
            keyboard.awaits(b"never", 0.2)
            began = time.perf_counter()
            keyboard.types("\r")
            assert keyboard.awaits(b"Write" if edits else b"used ")
            seconds = time.perf_counter() - began
            if edits:
                keyboard.awaits(b"never", 1)
                keyboard.types("y\r")
                assert keyboard.awaits(b"Applied")
                keyboard.awaits(b"never", 0.5)
                keyboard.types("/ask\r")
            yield seconds


def timed(bench, project, command):
    began = time.perf_counter()
    assert bench.start(command, project).wait() == 0
    return time.perf_counter() - began


def by_command(bench, project, messages, first, later):
    for number, message in messages:
        yield timed(bench, project, [*(later if number > 1 else first), message])
        if number == EARLY:
            shutil.copytree(bench.home, bench.home.with_name("early"), symlinks=True)


def in_turns(bench, project, messages, later):
    """The thread as it was early on and as it is now, by turns, so that a slow spell of the machine hits both."""
    home, seconds = bench.home, {"early": [], "late": []}
    home.rename(home.with_name("late"))
    for _, message in messages:
        steps = list(bench.server.script)
        for name, taken in seconds.items():
            bench.server.script[:] = steps
            home.with_name(name).rename(home)
            taken.append(timed(bench, project, [*later, message]))
            home.rename(home.with_name(name))
    return seconds.values()


def report(name, seconds):
    hundreds = [seconds[at : at + 100] for at in range(0, len(seconds), 100)]
    for kind, pick in (("median", statistics.median), ("mean", statistics.mean), ("slowest", max)):
        print(f"{name}, {kind} ms of each 100 turns:", *(round(pick(each) * 1000) for each in hundreds), flush=True)


@contextlib.contextmanager
def prepared(source, server):
    with tempfile.TemporaryDirectory() as scratch, server:
        bench, project = Bench(Path(scratch, "home"), server), Path(scratch, "project")
        bench.env |= SETTINGS
        shutil.copytree(source, project, symlinks=True)
        time.sleep(3)  # Pal reads a file again for as long as its timestamp is too recent to trust.
        subprocess.run([PAL, "index"], cwd=project, env=bench.env, check=True, capture_output=True)
        yield bench, project


def report_pairs(name, count, early, late):
    medians = (round(statistics.median(each) * 1000) for each in (early, late))
    print(f"{name}, median ms of {PAIRS} turns after {EARLY} and after {count}:", *medians, flush=True)


def measure_session(source, count):
    """At the end a second session gets to its hundredth turn, and the two take turns."""
    with prepared(source, BillingServer()) as first, prepared(source, BillingServer()) as second:
        late, early = in_session(*first, count + PAIRS), in_session(*second, EARLY + PAIRS)
        report("session", list(itertools.islice(late, count)))
        list(itertools.islice(early, EARLY))
        report_pairs("session", count, *zip(*zip(early, late, strict=True), strict=True))


def measure_command(source, count, codex=None):
    name = "codex exec resume" if codex else "pal ask --continue"
    with prepared(source, ModelServer() if codex else BillingServer()) as (bench, project):
        first, to_read = ([codex.absolute(), "exec"], None) if codex else ([PAL, "ask"], project)
        later = [*first, "resume", "--last"] if codex else [*first, "--continue"]
        report(name, list(by_command(bench, project, turns(count, bench.server, to_read), first, later)))
        report_pairs(name, count, *in_turns(bench, project, turns(PAIRS, bench.server, to_read), later))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("project", type=Path)
    parser.add_argument("--turns", type=int, default=1000)
    parser.add_argument("--codex", type=Path)
    parser.add_argument("--only", choices=["session", "commands"])
    args = parser.parse_args()
    only_on_loopback()
    if args.only != "commands":
        measure_session(args.project, args.turns)
    if args.only != "session":
        measure_command(args.project, args.turns)
        if args.codex:
            measure_command(args.project, args.turns, args.codex)


if __name__ == "__main__":
    main()
