"""Index each task's repository at its base commit, once, so that signals can be tried in seconds.

    python benchmarks/ranker/snapshots.py WORK 'clones/{owner}/{name}' TASKS.jsonl...

A task has `id`, `repo`, `base_commit`, `query`, the changed `files`, and `spans` of changed lines.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from pal.index.facts import Facts
from pal.index.postings import Postings
from pal.index.update import Updater


def git(folder, *args):
    return subprocess.run(["git", "-C", folder, *args], capture_output=True, check=True).stdout.decode(errors="replace")


def find_clone(repo, pattern):
    owner, name = repo.split("/")
    places = [pattern.format(owner="swe-bench", name=f"{owner}__{name}"), pattern.format(owner=owner, name=name)]
    return next(place for place in places if os.path.isdir(place))


def snapshot_repository(work, tasks):
    clone = tasks[0]["clone"]
    tasks.sort(key=lambda task: int(git(clone, "show", "-s", "--format=%ct", task["base_commit"])))
    with tempfile.TemporaryDirectory(dir=work) as scratch:
        tree, index = Path(scratch, "tree"), Path(scratch, "index")
        os.environ["PAL_HOME"] = f"{scratch}/home"
        git(scratch, "init", "-q", "tree")
        index.mkdir()
        # The clone's objects without its refs, so that no later commit is in sight.
        objects = git(clone, "rev-parse", "--absolute-git-dir").strip() + "/objects\n"
        (tree / ".git/objects/info/alternates").write_text(objects)
        for task in tasks:
            git(tree, "checkout", "-qf", "--detach", task["base_commit"])
            updater = Updater(tree, Facts(index / "facts.db"), Postings(index), lambda done, total: None, None)
            updater.update(updater.listing())
            updater.facts.close()
            shutil.copytree(index, work / task["id"], dirs_exist_ok=True)
            print(task["id"], file=sys.stderr)


def main(work, pattern, *task_files):
    work = Path(work).resolve()
    work.mkdir(parents=True, exist_ok=True)
    tasks = [
        {**task, "set": Path(name).stem, "clone": find_clone(task["repo"], pattern)}
        for name in task_files
        for task in map(json.loads, Path(name).read_text().splitlines())
    ]
    (work / "tasks.json").write_text(json.dumps(tasks))
    groups = [[task for task in tasks if task["repo"] == repo] for repo in {task["repo"] for task in tasks}]
    groups.sort(key=len, reverse=True)
    with ProcessPoolExecutor(2) as pool:
        list(pool.map(snapshot_repository, [work] * len(groups), groups))


if __name__ == "__main__":
    main(*sys.argv[1:])
