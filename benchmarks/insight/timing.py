"""Whole commands, taking turns: reading history beside `git log`, and `pal explain` beside `pal context`."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PAL, RUNS = Path(sys.executable).with_name("pal"), 9


def timings(clone, path, question):
    with tempfile.TemporaryDirectory() as home:

        def seconds(*command, without=()):
            for cache in (each for name in without for each in Path(home).glob(f".pal/index/*/{name}-*")):
                cache.unlink()
            began, env = time.perf_counter(), {"HOME": home, "PATH": os.environ["PATH"]}
            subprocess.run(command, cwd=clone, env=env, check=True, capture_output=True)
            return time.perf_counter() - began

        timers = {
            "git log": lambda: seconds("git", "log", "--name-status"),
            "history": lambda: seconds(PAL, "index", without=["history", "commits"]),
            "history and imports": lambda: seconds(PAL, "index", without=["history", "commits", "links"]),
            "explain": lambda: seconds(PAL, "explain", path),
            "context": lambda: seconds(PAL, "context", question),
        }
        rounds = [[timer() for timer in timers.values()] for _ in range(RUNS + 1)][1:]  # The first builds the index.
    return dict(zip(timers, map(statistics.median, zip(*rounds, strict=True)), strict=True))
