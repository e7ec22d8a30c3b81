"""Which files change along with one: by history, names, imports and what is being worked on."""

import heapq
import math
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache, cached_property, lru_cache
from itertools import islice

from msgspec import Struct

from pal.index.imports import module_parts
from pal.index.kinds import Kind, kind_of
from pal.insight.history import BULK, History
from pal.insight.links import Links
from pal.insight.odds import ranked

MOST_TESTS, _MOST_NAMESAKES = 5, 2
_OWN_COMMITS, _LATEST_COMMITS = 300, 600
_MOST = {"together": 80, "active": 40, "named": 60, "beside": 40, "linked": 60}  # Candidates from each source.
_SHORT_LIFE, _LONG_LIFE = 12, 250  # Half-lives, in commits.
_OF_TESTS = frozenset(("test", "tests", "spec", "specs", "testing", "it"))


class Companion(Struct, frozen=True):
    path: str
    together: int  # Commits, sweeps left out.
    weight: float  # The same, with old and large ones counting less.
    is_test: bool
    is_tied: bool  # By history, a name or an import; and not just by being busy.
    is_namesake: bool


class Companions(Struct, frozen=True, dict=True):
    history: History
    links: Links
    files: Collection[str]  # Those that exist.

    def of(self, path: str) -> list[Companion]:
        """The likeliest first."""
        scorer = Scorer(self, path)
        return [
            Companion(
                other,
                scorer.counts.get(other, 0),
                scorer.long.get(other, 0),
                _traits(other).is_test,
                scorer.is_tied(other),
                scorer.is_namesake(other),
            )
            for other in ranked({other: scorer.signals(other) for other in scorer.candidates()})
        ]

    @cached_property
    def _recent(self) -> list[tuple[int, list[str]]]:
        """The age and the files of each recent commit that is no sweep."""
        return [(age, paths) for age, paths in enumerate(self.history.latest(_LATEST_COMMITS)) if len(paths) <= BULK]

    @cached_property
    def latest(self) -> list[tuple[int, list[str]]]:
        return [(age, paths) for age, paths in self._recent if len(paths) > 1]

    @cached_property
    def activity(self) -> tuple[dict[str, float], dict[str, float]]:
        """In the last few commits, and the last few hundred."""
        short, long = defaultdict[str, float](float), defaultdict[str, float](float)
        for age, paths in self._recent:
            for path in paths:
                short[path] += 0.5 ** (age / _SHORT_LIFE) / len(paths) ** 0.5
                long[path] += 0.5 ** (age / _LONG_LIFE) / len(paths) ** 0.5
        return short, long


def likeliest_tests(companions: list[Companion], others: Iterable[str], can_run: Callable[[str], bool]) -> list[str]:
    """`others` fill the list. Those that bear the file's name come first, however long ago they last changed."""
    tied = [each for each in companions if each.is_tied and each.is_test]
    namesakes = islice(filter(can_run, (each.path for each in tied if each.is_namesake)), _MOST_NAMESAKES)
    likely = dict.fromkeys([*namesakes, *(each.path for each in tied), *others])
    return list(islice(filter(can_run, likely), MOST_TESTS))


class _Traits(Struct, frozen=True):
    folder: str
    stem: str  # Without what marks a test.
    words: frozenset[str]
    folder_words: frozenset[str]
    suffix: str
    kind: Kind

    @property
    def is_test(self) -> bool:
        return self.kind == Kind.TEST


@lru_cache(maxsize=20_000)
def _traits(path: str) -> _Traits:
    def words_of(text: str) -> list[str]:
        words = (word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+", text))
        return [word.removesuffix("s") if len(word) > 3 else word for word in words if word not in _OF_TESTS]

    *folders, stem = module_parts(path)
    words = words_of(stem) or words_of("".join(folders[-1:]))
    suffix = path.rpartition(".")[2]
    return _Traits(
        path.rpartition("/")[0],
        "".join(words),
        frozenset(words),
        frozenset(words_of(" ".join(folders))),
        suffix,
        kind_of(path),
    )


class Scorer:
    def __init__(self, all_of_them: Companions, path: str) -> None:
        self._all, self._path, self._own = all_of_them, path, _traits(path)
        history, self.counts = all_of_them.history, defaultdict[str, int](int)
        self.long, self._short = defaultdict[str, float](float), defaultdict[str, float](float)
        self._fresh, self._sums = defaultdict[str, float](float), [0.0, 0.0]
        own = [commit for commit in history.commits_of(path) if history.files.length(commit) <= BULK]
        for turns_ago, commit in enumerate(own[: -_OWN_COMMITS - 1 : -1]):
            files, age = history.files[commit], len(history.shas) - 1 - commit
            damping = 1 / max(len(files) - 1, 1) ** 0.5
            long, short = damping / (1 + age / 500), damping * 0.5 ** (turns_ago / 5)
            self._sums = [self._sums[0] + long, self._sums[1] + short]
            for other in map(history.paths.__getitem__, files):
                self.counts[other] += 1
                self.long[other] += long
                self._short[other] += short
                self._fresh[other] += damping * 0.5 ** (age / 40)
        folder, suffix, kind = self._own.folder, f".{self._own.suffix}", self._own.kind
        self._with_folder = self._share_among(lambda other: other.rpartition("/")[0] == folder)
        self._with_likes = self._share_among(cache(lambda other: other.endswith(suffix) and kind_of(other) == kind))
        self._imported, self._importers = set(all_of_them.links.imports(path)), set(all_of_them.links.importers(path))

    def _share_among(self, is_alike: Callable[[str], bool]) -> dict[str, float]:
        """How often each file was in the latest commits to other files that are like this one."""
        shares, total = defaultdict[str, float](float), 1.0
        for age, paths in self._all.latest:
            if alike := list(filter(is_alike, paths)):
                total += (weight := 0.5 ** (age / _LONG_LIFE) / (len(paths) - 1) ** 0.5)
                for path in paths:
                    shares[path] += weight * (alike != [path])
        return {path: share / total for path, share in shares.items()}

    def candidates(self) -> list[str]:
        files, (short, long), own = self._all.files, self._all.activity, self._own

        def busiest(source: str, paths: Iterator[str] | Collection[str]) -> list[str]:
            return heapq.nsmallest(_MOST[source], paths, key=lambda path: (-long.get(path, 0), len(path), path))

        words = [word for word in own.words if len(word) > 2] or list(own.words)
        pattern = re.compile("|".join(map(re.escape, words)) or "$^")
        named = list(islice((path for path in files if pattern.search(path.lower())), 1500))
        found = {
            *heapq.nlargest(_MOST["together"], self.long, key=self.long.__getitem__),
            *heapq.nlargest(_MOST["active"], long, key=lambda path: long[path] + 3 * short[path]),
            *heapq.nlargest(_MOST["active"], self._with_folder, key=self._with_folder.__getitem__),
            *busiest("named", named),
            *busiest(
                "named", (path for path in named if own.stem in re.sub(r"[\W_]", "", path.rpartition("/")[2].lower()))
            ),
            *busiest(
                "beside",
                (path for path in files if path.startswith(own.folder) and path.rfind("/") == (len(own.folder) or -1)),
            ),
            *busiest("linked", self._imported),
            *busiest("linked", self._importers),
        }
        return sorted(path for path in found if path != self._path and path in files)

    def is_namesake(self, path: str) -> bool:
        """By the whole name; or by that and its folder, as `signal_ctrl_c` is to `signal/ctrl_c`."""
        own, other = self._own, _traits(path)
        return bool(own.stem) and (own.stem == other.stem or own.words <= other.words <= own.words | own.folder_words)

    def is_tied(self, path: str) -> bool:
        own, other = self._own, _traits(path)
        is_named = own.stem == other.stem or (other.is_test and own.words <= other.words | other.folder_words)
        is_alike = not self.counts and any(len(word) > 3 for word in own.words & other.words)
        is_linked = path in self._imported or path in self._importers
        # Once in many commits is chance.
        is_habit = self.counts.get(path, 0) > (self.counts.get(self._path, 0) > 5)
        return (bool(own.stem) and is_named) or is_alike or is_linked or is_habit

    def signals(self, path: str) -> dict[str, float]:
        own, other, (short, long) = self._own, _traits(path), self._all.activity
        together, lately = (
            self.long.get(path, 0) / (self._sums[0] + 1),
            self._short.get(path, 0) / (self._sums[1] + 0.5),
        )
        in_path, own_path = other.words | other.folder_words, own.words | own.folder_words
        is_pair, same_stem = own.is_test != other.is_test, bool(own.stem) and own.stem == other.stem
        unknown = 1 / (1 + self._sums[0])  # Where history is thin, the other signals have to do.
        closeness = len(own_path & in_path) / max(len(own_path | in_path), 1)
        return {
            "together": math.log(together + 0.005),
            "together, plain": together,
            "together lately": math.log(lately + 0.01),
            "together just now": math.log(self._fresh.get(path, 0) + 0.05),
            "times together": math.log1p(self.counts.get(path, 0)),
            "with its folder": math.log(self._with_folder.get(path, 0) + 0.005),
            "with its folder, if unknown": math.log(self._with_folder.get(path, 0) + 0.005) * unknown,
            "with its likes": math.log(self._with_likes.get(path, 0) + 0.002),
            "with its likes, if unknown": math.log(self._with_likes.get(path, 0) + 0.002) * unknown,
            "together, from its side": self.counts.get(path, 0) / (len(self._all.history.commits_of(path)) + 2),
            "never together": not self.counts.get(path),
            "test of a source": other.is_test and own.kind == Kind.SOURCE,
            "source of a test": own.is_test and other.kind == Kind.SOURCE,
            "active": math.log(long.get(path, 0) + 0.1),
            "active just now": math.log(short.get(path, 0) + 0.05),
            "its commits": math.log1p(len(self._all.history.commits_of(path))),
            "same stem": same_stem,
            "its test": same_stem and is_pair,
            "its test, and near": (same_stem and is_pair) * closeness,
            "shared words": len(own.words & other.words) / max(len(own.words | other.words), 1),
            "words in its path": len(own.words & in_path) / max(len(own.words), 1),
            "close": closeness,
            "close, if unknown": closeness * unknown,
            "same folder": own.folder == other.folder,
            "imported": path in self._imported,
            "imports it": (path in self._importers) / math.log2(1 + max(len(self._importers), 1)),
            "test that imports it": other.is_test and path in self._importers,
            "same suffix": own.suffix == other.suffix,
            "same kind": own.kind == other.kind,
            "source": other.kind == Kind.SOURCE,
            "test": other.is_test,
        }
