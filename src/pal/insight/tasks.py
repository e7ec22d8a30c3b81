"""A folder's present task, and what has strayed from its scope."""

import os
import time
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from pal.base.errors import UsageError
from pal.base.git import output_of
from pal.base.text import iso_time, valid_unicode
from pal.insight.reports import TaskScope
from pal.insight.worktree import Worktree, base_for, blob_hash, committed_since
from pal.store.work_log import Task

LONGEST_GOAL = 2000


def started(root: Path, tree: Worktree, goal: str, paths: Sequence[str]) -> Task:
    if not 0 < len(goal := valid_unicode(goal).strip()) <= LONGEST_GOAL:
        raise UsageError(f"A goal has 1 to {LONGEST_GOAL:,} characters.")
    places = [Path(os.path.realpath(root / path)) for path in paths]
    if outside := [path for path, place in zip(paths, places, strict=True) if not place.is_relative_to(root)]:
        raise UsageError(f"{outside[0]} is outside this project, {root}.")
    scope = list(dict.fromkeys(valid_unicode(place.relative_to(root).as_posix()) for place in places)) or ["."]
    return Task(goal, scope, iso_time(time.time()), tree.head, {path: blob_hash(root, path) for path in tree.changes})


def in_scope(path: str, scope: list[str]) -> bool:
    """Each part of a scope is a file, a folder or a glob."""
    return any(
        each in (".", path) or path.startswith(f"{each}/") or fnmatchcase(path, each.replace("**/", "*"))
        for each in scope
    )


def standing_of(task: Task | None, root: Path, tree: Worktree) -> TaskScope:
    """What was changed before it began counts only if it has changed again."""
    if task is None:
        return TaskScope()
    committed = set() if task.commit == tree.head else _committed_for(task, root, tree)
    before = task.already_changed
    changed = sorted(
        path
        for path in {*committed, *tree.changes, *tree.origins.values(), *before}
        if path not in before or before[path] != blob_hash(root, path)
    )
    outside = [path for path in changed if not in_scope(path, task.scope)]
    return TaskScope(task.goal, task.scope, task.started_at, sorted({*changed} - {*outside}), outside, bool(outside))


def _committed_for(task: Task, root: Path, tree: Worktree) -> set[str]:
    """What came in with a merge, a rebase or a switch is not the task's."""
    if not task.commit:
        return set(output_of(root, "ls-tree", "-r", "-z", "--name-only", "HEAD").split("\0")[:-1])
    paths = committed_since(root, output_of(root, "merge-base", task.commit, "HEAD").strip()).paths
    base = base_for(root, tree, None)
    is_on_main = base.is_guess or base.name.rpartition("/")[2] == tree.branch or base.commit == tree.head
    return paths if is_on_main else paths & committed_since(root, base.commit).paths
