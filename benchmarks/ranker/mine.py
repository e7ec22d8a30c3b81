"""More examples for the ranker: the small commits that follow each snapshot, with their messages as queries.

python benchmarks/ranker/mine.py WORK
"""

import json
import re
import sys
from itertools import islice
from pathlib import Path

from snapshots import git

from pal.index.kinds import Kind, kind_of

MOST_PER_SNAPSHOT = 15
PER_SNAPSHOT = {"python": 5}  # That set has three times the tasks.
COMMITS_AHEAD = 50


def changed_lines(clone, commit, path):
    hunks = re.findall(r"^@@ -(\d+)(?:,(\d+))?", git(clone, "diff", "-U0", f"{commit}^", commit, "--", path), re.M)
    spans = [(max(int(start), 1), int(count or 1)) for start, count in hunks]
    return [{"path": path, "start": start, "end": start + max(count, 1) - 1} for start, count in spans]


def mine(task, taken):
    """A commit's lines are known only where its files are still as in the snapshot."""
    clone, base = task["clone"], task["base_commit"]
    later = git(clone, "rev-list", "--reverse", "--no-merges", "--ancestry-path", f"{base}..HEAD").split()
    for commit in (commit for commit in later[:COMMITS_AHEAD] if commit not in taken):
        shown = git(clone, "show", "--no-renames", "--name-status", "--format=%B%x00", commit)
        message, _, names = shown.partition("\0")
        changes = [line.split("\t") for line in names.strip().splitlines()]
        files = [path for status, path in changes if status == "M" and kind_of(path) == Kind.SOURCE]
        if not 1 <= len(files) <= 2 or len(message.split()) < 5 or sorted(files) == sorted(task["files"]):
            continue  # The last would most likely be the task's own fix.
        taken.add(commit)
        has_moved = git(clone, "diff", "--name-only", base, f"{commit}^", "--", *files)
        spans = [] if has_moved else [span for path in files for span in changed_lines(clone, commit, path)]
        yield {"query": message.strip(), "files": files, "spans": spans}


def main(work):
    taken, mined = set(), {}
    for task in json.loads(Path(work, "tasks.json").read_text()):
        mined[task["id"]] = list(islice(mine(task, taken), PER_SNAPSHOT.get(task["set"], MOST_PER_SNAPSHOT)))
    Path(work, "mined.json").write_text(json.dumps(mined))
    print(sum(map(len, mined.values())), "commits")


if __name__ == "__main__":
    main(*sys.argv[1:])
