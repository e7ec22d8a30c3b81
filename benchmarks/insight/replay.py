"""A repository as it was some commits ago, and those commits one at a time."""

import os
import subprocess
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from pal.index.index import Index
from pal.insight.history import BULK, HistoryBuilder
from pal.insight.links import current_links
from pal.insight.log import read_commits, shas_of
from pal.insight.tiers import is_runnable_test


class Replay:
    """Imports and sizes are those of the tree before the first commit that is held out."""

    def __init__(self, clone, held_out, skipped=0):
        self.name, commits = clone.name, list(read_commits(clone, shas_of(clone, "HEAD")))
        commits = commits[: len(commits) - skipped]
        self.earlier, self.later = commits[:-held_out], commits[-held_out:]
        self._builder = HistoryBuilder(self.earlier)
        self.history = self._builder.built()
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["PAL_HOME"], tree = f"{scratch}/home", Path(scratch, "tree")
            tree.mkdir()
            archive = subprocess.Popen(
                ["git", "archive", self.earlier[-1].sha], cwd=clone, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
            )
            subprocess.run(["tar", "x", "-C", tree], stdin=archive.stdout, check=True)
            index = Index(tree, lambda _: None, 10**6)
            self.links = index.read(lambda view: current_links(view, index.home), {})
            self._runnable = {path for path in self.links.digests if is_runnable_test(tree, path)}
        listing = subprocess.run(
            ["git", "ls-tree", "-rlz", self.earlier[-1].sha], cwd=clone, capture_output=True, check=True
        )
        rows = (line.split(None, 4) for line in listing.stdout.decode(errors="replace").split("\0") if line)
        self.sizes = {row[4]: int(row[3]) for row in rows if row[1] == "blob"}
        self.files = set(self.sizes)
        self.by_name = defaultdict(list)  # For the baseline, which follows no rename.
        for commit in self.earlier:
            self._note(commit)

    def __iter__(self):
        """Each commit of 2 to 30 files, as those of them that existed before it."""
        for commit in self.later:
            changed = [path for status, path, _ in commit.changes if status == "M" and path in self.files]
            if len(changed) > 1 and len(commit.changes) <= BULK:
                self.history = self._builder.built()
                yield changed
            self._builder.add(commit)
            self._note(commit)
            for status, path, old in commit.changes:
                self.files.discard(old)
                (self.files.discard if status == "D" else self.files.add)(path)

    def can_run(self, path):
        """A test that is newer than the tree is known by its name alone."""
        return path in self._runnable or is_runnable_test(Path(os.devnull), path)

    def raw_counts(self, path):
        return Counter(other for commit in self.by_name[path] for _, other, _ in commit.changes if other != path)

    def _note(self, commit):
        for _, path, _ in commit.changes:
            self.by_name[path].append(commit)
