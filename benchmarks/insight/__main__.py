"""Pal's companions, tests and risk beside pallium's method, on commits that both have not seen.

python benchmarks/insight measure CLONE...
python benchmarks/insight fit CLONE...      # needs numpy; it uses the commits before those that are held out
python benchmarks/insight time DJANGO
"""

import argparse
import statistics
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import baseline
from replay import Replay
from timing import timings

from pal.index.kinds import Kind, kind_of
from pal.insight import risk
from pal.insight.companions import Companions, likeliest_tests
from pal.insight.history import BULK

HELD_OUT = 300


def recall(found, wanted):
    return len(set(found[:5]) & wanted) / len(wanted)


def risk_figures(replay):
    """How many times as often the files called high are fixed later as the other source files."""
    sources = [path for path in replay.sizes if kind_of(path) == Kind.SOURCE]
    scores = risk.ranked(replay.history, replay.sizes, replay.sizes.get)
    high = [path for path in replay.sizes if risk.level_of(scores.get(path, 0)) == "high"]
    names, fixes = {path: path for path in sources}, Counter()
    for commit in replay.later:
        names |= {path: names[old] for _, path, old in commit.changes if old in names}
        fixes.update(
            names[path]
            for _, path, _ in commit.changes
            if commit.is_fix and path in names and len(commit.changes) <= BULK
        )

    def lift(chosen):
        drawn = sum(fixes[path] for path in chosen)
        return drawn / len(chosen) / (max(fixes.total() - drawn, 1) / (len(sources) - len(chosen)))

    def top(score):
        return sorted(sources, key=lambda path: (-score(path), path))[: len(high)]

    rivals = {"by size": lift(top(replay.sizes.get)), "by pallium": lift(top(lambda path: baseline.risk(replay, path)))}
    return {"high": len(high) / len(sources), "fixes": fixes.total(), "lift": lift(high), **rivals}


def measure(clone):
    replay = Replay(clone, HELD_OUT)
    figures, recalls = (
        risk_figures(replay),
        {name: [] for name in ("files", "files, pallium", "less deleted", "tests", "tests, pallium")},
    )
    by_file = Counter()
    for changed in replay:
        companions, rows = Companions(replay.history, replay.links, replay.files), {name: [] for name in recalls}
        tests = set(filter(baseline.is_test, changed))
        every_test = list(filter(baseline.is_test, replay.files)) if tests else []
        for path in changed:
            found, others = companions.of(path), set(changed) - {path}
            rows["files"].append(recall([each.path for each in found], others))
            theirs = baseline.neighbours(replay, path)
            rows["files, pallium"].append(recall(theirs, others))
            rows["less deleted"].append(recall([each for each in theirs if each in replay.files], others))
            if tests and kind_of(path) == Kind.SOURCE:
                suggested = likeliest_tests(found, replay.links.dependants([path]), replay.can_run)
                rows["tests"].append(recall(suggested, tests))
                rows["tests, pallium"].append(recall(baseline.tests(replay, path, every_test), tests))
        for name, row in rows.items():
            recalls[name] += [statistics.mean(row)] if row else []
            by_file[name] += sum(row)
    means = {name: statistics.mean(values) for name, values in recalls.items()}
    gains = {f"{name} gain": means[name] / means[f"{name}, pallium"] for name in ("files", "tests")}
    gains |= {f"{name} gain, by file": by_file[name] / by_file[f"{name}, pallium"] for name in ("files", "tests")}
    return {"commits": len(recalls["files"]), "with tests": len(recalls["tests"]), **means, **gains, **figures}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("action", choices=["measure", "fit", "time"])
    parser.add_argument("clones", nargs="+", type=lambda path: Path(path).resolve())
    parser.add_argument("--path", default="django/db/models/query.py", help="to explain, when timing")
    parser.add_argument("--question", default="Why does QuerySet.bulk_create ignore update_conflicts on SQLite?")
    args = parser.parse_args()
    if args.action == "time":
        return print({name: round(s, 3) for name, s in timings(args.clones[0], args.path, args.question).items()})
    if args.action == "fit":
        import fitting

        return fitting.write_weights(args.clones, HELD_OUT)
    with ProcessPoolExecutor() as pool:
        results = list(pool.map(measure, args.clones))
    mean = {name: statistics.mean(each[name] for each in results) for name in results[0]}
    for name, figures in [*zip((clone.name for clone in args.clones), results, strict=True), ("mean", mean)]:
        print(name, {key: round(value, 3) for key, value in figures.items()})
    return None


if __name__ == "__main__":
    main()
