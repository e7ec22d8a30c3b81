"""How likely a file is to need a fix, ranked against the others of its repository."""

import contextlib
import math
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Literal

from pal.index.kinds import Kind, kind_of
from pal.insight.history import BULK, History

Level = Literal["low", "medium", "high"]
HIGH, MEDIUM = 90, 65  # Scores, which are percentiles.
_HALF_LIFE = 400  # Commits.
_OF_FIX, _OF_REVERT, _SIZE = 3, 5, 0.5
_LEAST_COMMITS = 3  # With fewer, being first in a small repository means nothing.


def strain(history: History, path: str, size: int) -> float:
    """Recent, focused commits count most, and fixes and reverts more. A sweep counts for next to nothing."""
    last, total = len(history.shas) - 1, 0.02
    for commit in history.commits_of(path):
        files, kind = history.files.length(commit), (1, _OF_FIX, _OF_REVERT)[history.fixes[commit]]
        total += kind / (files**0.5 if files <= BULK else files) / (1 + (last - commit) / _HALF_LIFE) ** 2
    return total * math.pow(size + 200, _SIZE)


def ranked(history: History, paths: Iterable[str], size_of: Callable[[str], int]) -> dict[str, int]:
    """Each source file's percentile among the source files. Any other file is at most of medium risk."""
    strains = {path: strain(history, path, size_of(path)) for path in paths if history.commits_of(path)}
    sources = {path for path in strains if kind_of(path) == Kind.SOURCE}
    scores = {}
    for group, top in ((sources, 100), (strains.keys() - sources, HIGH - 16)):
        for place, path in enumerate(sorted(group, key=lambda path: (strains[path], path)), 1):
            focused = sum(history.files.length(commit) <= BULK for commit in history.commits_of(path)[-50:])
            ceiling = 100 if focused >= _LEAST_COMMITS else HIGH - 1 if focused > 1 else MEDIUM - 1
            # From the middle of its share, so that at most a fifth are high however few there are.
            scores[path] = min(int(top * (place - 0.5) / len(group)), ceiling)
    return scores


def level_of(score: int) -> Level:
    return "high" if score >= HIGH else "medium" if score >= MEDIUM else "low"


def size_in(root: Path) -> Callable[[str], int]:
    def size_of(path: str) -> int:
        with contextlib.suppress(OSError):
            return os.lstat(os.path.join(root, path)).st_size
        return 0

    return size_of
