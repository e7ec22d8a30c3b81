"""What is known of one repository, read when it is first needed, and of each of its files."""

import shlex
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from functools import cached_property, partial
from itertools import islice

from msgspec import Struct

from pal.base.text import iso_time, plural
from pal.index.imports import family_of
from pal.index.index import Index
from pal.index.kinds import Kind, kind_of
from pal.insight import risk
from pal.insight.boundaries import Boundary, boundaries_of
from pal.insight.companions import MOST_TESTS, Companion, Companions, likeliest_tests
from pal.insight.history import BULK, FIX, REVERT, History, HistoryStore
from pal.insight.links import Links, current_links, stored_links, with_absent
from pal.insight.reports import Evidence, Freshness, IndexStatus, Neighbor, Risk
from pal.insight.tiers import Tiers, is_runnable_test, tiers_for
from pal.insight.worktree import Worktree, head_of, worktree_of

_DAY = 86_400
_MOST_IN_RADIUS, _MOST_NEIGHBORS = 20, 10
_LATELY = 50  # A file's commits, by which its habits are told.


class Known(Struct, frozen=True):
    """About one file."""

    path: str
    risk: Risk
    companions: list[Companion]
    neighbors: list[Neighbor]
    usual: list[Neighbor]  # So often changed with it that leaving one out is worth a look.
    tests: list[str]
    radius: list[str]
    dependants: dict[str, int]
    boundaries: list[Boundary]


class Repository:
    def __init__(
        self,
        index: Index,
        glance: Future[Worktree] | None = None,
        *,
        most_commits: int | None = None,
        reads_files: bool = True,
    ) -> None:
        """With over `most_commits` unread, or without `reads_files`, it makes do with what is stored."""
        self.root, self.index, self._most_commits, self._reads_files = index.root, index, most_commits, reads_files
        self._store, self._glance = HistoryStore(self.root, index.home), glance

    @cached_property
    def tree(self) -> Worktree:
        return self._glance.result() if self._glance else worktree_of(self.root)

    @cached_property
    def links(self) -> Links:
        if not self._reads_files:
            return stored_links(self.index.home)
        return self.index.read(lambda view: current_links(view, self.index.home), {})

    @cached_property
    def files(self) -> set[str]:
        if self._reads_files:
            _ = self.links  # Reading them has brought the list up to date.
        return set(self.index.last_files())

    @cached_property
    def history(self) -> History:
        old, files = self._store.stored(), self.files
        head, branch = (self.tree.head, self.tree.branch) if self._glance else head_of(self.root)
        size_of = risk.size_in(self.root)
        return self._store.updated(old, head, branch, lambda new: risk.ranked(new, files, size_of), self._most_commits)

    @property
    def freshness(self) -> Freshness:
        history, tree = self.history, self.tree
        is_missing, is_behind = not self.index.is_built, history.head != tree.head
        reasons = [
            *["Nothing is indexed yet, so this goes by file names alone. `pal index` adds history and imports."]
            * is_missing,
            *["There are commits that have not been read. `pal index` reads them."] * (is_behind and not is_missing),
        ]
        indexed = (iso_time(history.indexed_at), history.branch, history.head)
        status: IndexStatus = "missing" if is_missing else "stale" if is_behind else "indexed"
        return Freshness(
            status, *indexed, tree.branch, tree.head, bool(tree.changes), len(tree.changes), bool(reasons), reasons
        )

    def evidence(self, *more: str) -> Evidence:
        history = self.history
        sources = ["git_history"] * bool(history.shas) + ["imports"] * bool(self.links.targets) + ["file_names", *more]
        notes = [
            f"{plural(len(history.shas), 'commit')} read; merges and sweeps of over {BULK} files tie no files together."
        ]
        return Evidence(sources, [*notes * bool(history.shas), *self.gaps])

    @property
    def gaps(self) -> list[str]:
        tree = self.tree
        why = tree.problem or ("There is no commit yet" if not tree.head else "")
        return [
            *[f"{why}, so there is no history."] * bool(why),
            *["This clone is shallow, so older history is missing."] * self.history.is_shallow,
        ]

    def allow_for(self, paths: Iterable[str]) -> None:
        """Before `about`: what still imports a deleted file is what breaks."""
        absent = {path for path in paths if path not in self.links.digests and family_of(path)}
        if absent and self._reads_files:
            links, stand_ins = self.links, dict.fromkeys(absent, "absent\n")
            self.links = self.index.read(lambda view: with_absent(view, links, absent), stand_ins)

    def about(self, path: str, was: str = "", before: str = "") -> Known:
        """`was` is its name in the history, if it has been renamed since. Some may still import it as `before`."""
        companions = [each for each in self._companions.of(was or path) if each.path != path]
        neighbors, usual = self._neighbors(was or path, companions)
        dependants = self.links.dependants([path, was or path, before or path])
        likely = {each.path: place for place, each in enumerate(companions)}
        reached = sorted(dependants, key=lambda other: (dependants[other], likely.get(other, len(likely)), other))
        near = dict.fromkeys([*(each.path for each in usual), *reached])
        radius = list(islice((other for other in near if kind_of(other) != Kind.TEST), _MOST_IN_RADIUS))
        tests = [] if kind_of(path) == Kind.DOCUMENT else self._tests(path, companions, reached)
        risky = self._risk(path, was or path, neighbors, usual, dependants)
        return Known(path, risky, companions, neighbors, usual, tests, radius, dependants, boundaries_of(path))

    def level_of(self, path: str) -> risk.Level:
        return risk.level_of(self.history.ranks.get(path, 0))

    def gravity(self, path: str, was: str | None) -> tuple[bool, bool, int]:
        """To sort by: those of high risk, those at a boundary, and the rest. Among the low ones, order is kept."""
        score = self.history.ranks.get(was or path, 0)
        return score < risk.HIGH, not boundaries_of(path), -score if score >= risk.MEDIUM else 0

    def tiers(self, known: Sequence[Known], also: Sequence[str] = ()) -> Tiers:
        changed = [*(each.path for each in known), *also]
        near = [test for each in known for test in each.tests]
        far = {path for each in known for path in each.dependants} | self.links.dependants(also).keys()
        untraced = [*(each.path for each in known if not self._is_traced(each)), *also]
        return tiers_for(self.root, self.files, changed, near, sorted(far), untraced)

    def name_now(self, path: str) -> str:
        """Of a file that was renamed."""
        now = self._store.last_name(path, self.history)
        return next((new for new, old in self.tree.origins.items() if old == now), now)

    def _is_traced(self, known: Known) -> bool:
        """Whether imports tell which tests it bears on. They do not for data, settings and pytest's fixtures."""
        reached = [known.path, *known.dependants]
        is_shared = any(path.endswith("conftest.py") for path in reached)
        return not is_shared and any(is_runnable_test(self.root, path) for path in reached)

    @cached_property
    def _companions(self) -> Companions:
        return Companions(self.history, self.links, self.files)

    def _tests(self, path: str, companions: list[Companion], reached: list[str]) -> list[str]:
        """Itself first, if it is one."""
        # Nothing imports a new file yet, so the tests of what it uses are the nearest.
        used = [] if self.history.commits_of(path) else self.links.imports(path)
        beside = (other for each in used for other in self.links.importers(each) if other != path)
        own = [path] * (path in self.files and is_runnable_test(self.root, path))
        return [*own, *likeliest_tests(companions, [*reached, *beside], partial(is_runnable_test, self.root))][
            :MOST_TESTS
        ]

    def _neighbors(self, path: str, companions: list[Companion]) -> tuple[list[Neighbor], list[Neighbor]]:
        history = self.history
        own = [set(history.files[c]) for c in history.commits_of(path) if history.files.length(c) <= BULK][-_LATELY:]
        neighbors, usual = [], []
        for each in [each for each in companions if each.together and each.is_tied][:_MOST_NEIGHBORS]:
            lately = sum(history.numbers[each.path] in files for files in own)
            among = (
                f"{lately} of {plural(len(own), 'commit')}"
                if len(own) < _LATELY
                else f"{lately} of its last {_LATELY} commits"
            )
            reason = f"changed with {each.path} in {among if lately else plural(each.together, 'older commit')}"
            neighbors.append(Neighbor(each.path, each.together, round(each.weight, 3), reason))
            usual += neighbors[-1:] * (lately >= max(2, len(own) * 0.3))
        return neighbors, usual

    def _risk(
        self, path: str, was: str, neighbors: list[Neighbor], usual: list[Neighbor], dependants: dict[str, int]
    ) -> Risk:
        history, commits = self.history, self.history.commits_of(was)
        score, lately = history.ranks.get(was, 0), [c for c in commits if history.files.length(c) <= BULK][-_LATELY:]
        recent = sum(history.times[commit] > time.time() - 30 * _DAY for commit in commits)
        rank = (
            f"more likely to need a fix than {score}%"
            if score >= 50
            else f"less likely to need a fix than {99 - score}%"
        )
        reasons = [
            *[f"{rank} of the source files here"] * bool(score and lately and kind_of(path) == Kind.SOURCE),
            *_record([history.fixes[commit] for commit in lately], len(commits)),
            *(each.reason for each in usual[:3]),
            *[f"{plural(recent, 'commit')} in the last 30 days"] * bool(recent),
            *_reach(dependants),
        ]
        return Risk(
            path,
            score,
            risk.level_of(score),
            churn_score=len(commits),
            recent_touch_count=recent,
            neighbor_count=len(neighbors),
            author_count=len({history.authors[commit] for commit in commits}),
            last_touched_at=iso_time(history.times[commits[-1]]) if commits else "",
            reasons=reasons,
            top_neighbors=neighbors[:5],
        )


def _record(kinds: list[int], commits: int) -> Iterator[str]:
    """`kinds` are those of a file's latest focused commits."""
    fixes, reverts, among = kinds.count(FIX), kinds.count(REVERT), plural(len(kinds), "commit")
    if not kinds:
        yield "only sweeping commits have touched it" if commits else "it has no history"
    elif not (fixes or reverts):
        yield f"no fix in its last {among}"
    if fixes:
        yield f"{fixes} of its last {among} {'was a fix' if fixes == 1 else 'were fixes'}"
    if reverts:
        yield f"{reverts} of its last {among} {'was a revert' if reverts == 1 else 'were reverts'}"


def _reach(dependants: dict[str, int]) -> Iterator[str]:
    if direct := sum(steps == 1 for steps in dependants.values()):
        further = len(dependants) - direct
        yield f"imported by {plural(direct, 'file')}" + f", and through them by {further:,} more" * bool(further)


def command_on(name: str, path: str) -> str:
    return f"pal {name} {shlex.quote(f'./{path}' if path.startswith('-') else path)}"
