"""Fit the ranker's weights, and measure it on repositories that a fit has not seen. Needs numpy.

    python benchmarks/ranker/fit.py WORK            fit on everything, and write weights.json
    python benchmarks/ranker/fit.py WORK --check    leave each repository out in turn
    python benchmarks/ranker/fit.py WORK --ablate   the same, without each family of signals

WORK comes from snapshots.py and mine.py. Each stage is a softmax over weighted sums, fitted on what the one before
it lets through. A check runs Pal's own search with the weights of the fit that left that task's repository out.
"""

import argparse
import json
import os
import subprocess
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path

import numpy as np
from softmax import Example, fit

from pal.index.closeup import Closeup
from pal.index.evidence import Evidence
from pal.index.facts import Facts
from pal.index.kinds import Kind
from pal.index.model import WEIGHTS_FILE, softmax
from pal.index.postings import Postings
from pal.index.question import parse_question
from pal.index.rank import CLOSELY_READ
from pal.index.search import Query, search
from pal.index.shortlist import Shortlist
from pal.index.view import View

BUDGET = 4000
# How much an example counts: an issue, its title alone, and a mined commit.
ISSUE, TITLE, MINED = 1.0, 0.2, 0.25


class Snapshot(View):
    """Texts come from git, so no work tree is needed."""

    def __init__(self, work, task):
        super().__init__(work, Facts(work / task["id"] / "facts.db"), Postings(work / task["id"]), {})
        self.task = task
        self.symbols = cache(self.symbols)

    def read(self, path):
        command = ["git", "-C", self.task["clone"], "cat-file", "blob", f"{self.task['base_commit']}:{path}"]
        return subprocess.run(command, capture_output=True).stdout.decode("utf-8-sig", "replace").replace("\r\n", "\n")


def weighed(weights, stage, signals):
    total = sum(weights[stage].get(name, 0) * np.array(values, float) for name, values in signals.items())
    return softmax(total.tolist())


def examples_of(work, stage, weights, task):
    view, found = Snapshot(work, task), []
    titled = task | {"query": task["query"].split("\n")[0]}
    for case, weight in ((task, ISSUE), (titled, TITLE), *((each, MINED) for each in task["mined"])):
        evidence = Evidence(view, parse_question(case["query"]))
        shortlist = Shortlist(evidence)
        if not (files := shortlist.candidates(Kind.SOURCE)):
            continue
        signals = shortlist.signals(files)
        if stage != "shortlist":
            first = sorted(zip(weighed(weights, "shortlist", signals), files, strict=True), key=lambda pair: -pair[0])
            before, files = zip(*first[:CLOSELY_READ], strict=True)
            closeup = Closeup(evidence, list(files), before)
            signals = closeup.chunk_signals()
        labels = [file.path in case["files"] for file in files]
        if stage == "chunks":
            labels = [is_changed(parts.file, chunk, case) for parts in closeup.parts for chunk in parts.chunks]
        elif stage == "final":
            signals = closeup.file_signals(weighed(weights, "chunks", signals))
        if any(labels):
            found.append(Example.of(task["repo"], weight, signals, labels))
    view.facts.close()
    return found


def is_changed(file, chunk, case):
    return any(s["path"] == file.path and s["start"] <= chunk.end and s["end"] >= chunk.start for s in case["spans"])


def measure(work, models, task):
    """For each model: acc@1, acc@5, acc@10, and whether the excerpts hold every changed line."""
    view, rows = Snapshot(work, task), []
    changed = {(span["path"], n) for span in task["spans"] for n in range(span["start"], span["end"] + 1)}
    for weights in models[task["repo"]]:
        found = search(view, Query(task["query"], BUDGET), partial(weighed, weights))
        shown = {(each.path, n) for each in found.excerpts for n in range(each.start, each.end + 1)}
        rows.append([*(set(task["files"]) <= set(found.files[:k]) for k in (1, 5, 10)), changed <= shown])
    view.facts.close()
    return rows


def fit_without(examples, start, families, repo):
    """For each family of signals, the weights that are fitted without it and without this repository."""
    others = {stage: [example for example in each if example.repo != repo] for stage, each in examples.items()}
    whole = {stage: fit(each, start=start[stage]) for stage, each in others.items()}
    return [
        {
            stage: fit(others[stage], family, weights) if any(n.startswith(f"{family}/") for n in weights) else weights
            for stage, weights in whole.items()
        }
        for family in families
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("--check", action="store_true")
    parser.add_argument("--ablate", action="store_true")
    args = parser.parse_args()
    mined = json.loads((args.work / "mined.json").read_text())
    tasks = [task | {"mined": mined[task["id"]]} for task in json.loads((args.work / "tasks.json").read_text())]

    weights, examples = {}, {}
    for stage in ("shortlist", "chunks", "final"):
        with ProcessPoolExecutor() as pool:
            found = pool.map(partial(examples_of, args.work, stage, weights), tasks, chunksize=4)
            examples[stage] = [example for each in found for example in each]
        weights[stage] = fit(examples[stage])
    WEIGHTS_FILE.write_text(json.dumps(weights, indent=1, sort_keys=True) + "\n")
    if not (args.check or args.ablate):
        return

    families = sorted({name.partition("/")[0] for each in weights.values() for name in each} - {"earlier stage"})
    left_out = ["nothing", *(families if args.ablate else [])]
    repos = sorted({task["repo"] for task in tasks})
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        models = dict(zip(repos, pool.map(partial(fit_without, examples, weights, left_out), repos), strict=True))
    with ProcessPoolExecutor() as pool:
        rows = np.array(list(pool.map(partial(measure, args.work, models), tasks, chunksize=4)))
    sets = np.array([task["set"] for task in tasks])
    print("without", *(f"{name}: acc@1 acc@5 acc@10 spans" for name in dict.fromkeys(sets)), sep=" | ")
    for at, family in enumerate(left_out):
        figures = (" ".join(f"{100 * x:.1f}" for x in rows[sets == name, at].mean(0)) for name in dict.fromkeys(sets))
        print(family, *figures, sep=" | ")


if __name__ == "__main__":
    main()
