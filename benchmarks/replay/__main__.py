"""Replay the latest commits of git repositories as a model's edits.

    python benchmarks/replay exact REPOSITORY... [--commits 125]
    python benchmarks/replay disturbed REPOSITORY... [--commits 125] [--skip 0] [--context 3]

`exact` plays each commit through the installed `pal` and compares trees. `disturbed` spoils the indentation of the
same edits, and gives them to the matcher. Run it with the Python of Pal's test environment. The repositories may be
bare, and are only read.
"""

import argparse
import sys
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
import disturbed
import exact
from commits import latest_commits


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("mode", choices=["exact", "disturbed"])
    parser.add_argument("repositories", nargs="+", type=Path)
    parser.add_argument("--commits", type=int, default=125, help="from each repository")
    parser.add_argument("--skip", type=int, default=0, help="start after this many, for commits not tuned on")
    parser.add_argument("--context", type=int, default=3, help="unchanged lines quoted on each side of a change")
    parser.add_argument("--verbose", action="store_true", help="name each disturbed edit that is not byte-exact")
    args = parser.parse_args()

    left_out: Counter[str] = Counter()
    commits = {path: latest_commits(path.resolve(), args.commits, args.skip, left_out) for path in args.repositories}
    print(f"{sum(map(len, commits.values()))} commits. Left out, as the tools cannot express them: {dict(left_out)}")
    if args.mode == "exact":
        return 0 if exact.report(commits, args.context) else 1
    return 0 if disturbed.report(commits, args.context, verbose=args.verbose) else 1


if __name__ == "__main__":
    sys.exit(main())
