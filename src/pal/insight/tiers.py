"""The repository's own commands in three tiers: the nearest tests, all that a change could reach, and everything."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

from msgspec import Struct

from pal.index.kinds import Kind, is_aside, kind_of
from pal.insight.ecosystems import ECOSYSTEMS, Commands, Ecosystem, Part, shell_words
from pal.insight.test_commands import detect_test_command

MOST_NAMED = 30  # With more tests than this, the whole suite is run.
_CODE = tuple(suffix for each in ECOSYSTEMS for suffix in each.suffixes)
_MANIFESTS = tuple(name for each in ECOSYSTEMS for name in each.manifests)
_RUNNABLE = re.compile(
    r"(^|/)(test[^/]*|[^/]*_tests?)\.py$|[._](test|spec)\.\w+$|Tests?\.\w+$"
    r"|(^|/)tests/(?!mod\.)[^/]+\.rs$|__tests__/[^/]+\.[cm]?[jt]sx?$"
)


class Tiers(Struct, frozen=True):
    fast: list[str] = []
    safe: list[str] = []
    full: list[str] = []


def is_runnable_test(root: Path, path: str) -> bool:
    """And no fixture or helper that lies among the tests."""
    if kind_of(path) != Kind.TEST:
        return False
    if _RUNNABLE.search(path):
        return True
    may_be = path.endswith(".py") and not path.endswith(("conftest.py", "__init__.py"))
    return may_be and re.search(r"(?m)^\s*(async )?def test_", Part(root, "", []).read(path)) is not None


def tiers_for(
    root: Path,
    files: Collection[str],
    changed: Sequence[str],
    near: Sequence[str],
    far: Sequence[str],
    untraced: Sequence[str] = (),
) -> Tiers:
    """`near` are the likeliest tests, and `far` all that depends on what changed. Any test may need the `untraced`."""
    by_suffix = defaultdict(list)
    for path in files:
        by_suffix[path[path.rfind(".") :]].append(path)
    kinds = [_Projects(root, by_suffix, ecosystem, changed) for ecosystem in ECOSYSTEMS]
    fast = [command for each in kinds for command in each.fast(near)]
    safe = [command for each in kinds for command in each.safe([*near, *far], untraced)]
    known = [command for each in kinds for command in each.full()]
    # A Makefile's targets come after the others, as they may do more.
    targets = re.findall(r"(?m)^(lint|check|test)\s*:(?!=)", Part(root, "", []).read("Makefile"))
    full = [*known, *(f"make {name}" for name in ("lint", "check", "test") if name in targets)]
    full = full or list(filter(None, [detect_test_command(root, list(files))]))
    if any(kind_of(path) != Kind.DOCUMENT for path in changed):
        fast, safe = fast or ([] if known else full[-1:]), safe or full
    return Tiers(*(list(dict.fromkeys(tier)) for tier in (fast, safe, full)))


class _Projects:
    """The folders that have a manifest of one ecosystem. Below, each one's paths are its own."""

    def __init__(self, root: Path, by_suffix: Mapping[str, list[str]], ecosystem: Ecosystem, changed: Sequence[str]):
        self._root, self._ecosystem = root, ecosystem
        self._files = [path for suffix in ecosystem.suffixes for path in by_suffix.get(suffix, ())]
        named = (path for name in ecosystem.manifests for path in by_suffix.get(name[name.rfind(".") :], ()))
        self._homes = {posixpath.dirname(path) for path in named if self._is_manifest(path)}
        self._known: dict[str, Commands | None] = {}
        self._changed = [path for path in changed if path.endswith(ecosystem.suffixes) or self._is_manifest(path)]
        self._touched = self._grouped(self._changed)

    def fast(self, near: Sequence[str]) -> Iterator[str]:
        for folder, commands, paths in self._concerned(near):
            command = (commands.few or commands.some)(paths) if paths else commands.suite * (folder in self._touched)
            yield from _in(folder, [commands.suite if _count(commands, paths) > MOST_NAMED else command])

    def safe(self, reached: Sequence[str], untraced: Sequence[str]) -> Iterator[str]:
        own = (
            path
            for path in untraced
            if path.endswith(self._ecosystem.suffixes) or not path.endswith(_CODE + _MANIFESTS)
        )
        whole = self._grouped(
            [*(p for p in own if kind_of(p) != Kind.DOCUMENT), *filter(self._is_manifest, self._changed)]
        )
        for folder in self._grouped(self._changed, with_suite=False):
            yield from _in(folder, commands.checks if (commands := self._commands(folder)) else [])
        if "" in whole and not self._has_suite(""):  # It lies above every project.
            whole |= {folder: [] for folder in sorted(filter(_is_product, self._homes))}
        for folder, commands, paths in self._concerned(reached, whole):
            is_narrow = 0 < _count(commands, paths) <= MOST_NAMED and folder not in whole
            yield from _in(folder, [*commands.checks, commands.some(paths) if is_narrow else commands.suite])

    def full(self) -> Iterator[str]:
        for folder in dict.fromkeys(["", *sorted(filter(_is_product, self._homes)), *self._touched]):
            if commands := self._commands(folder):
                every = [*commands.checks, commands.suite, *commands.builds]
                yield from _in(folder, [command for command in every if command not in commands.run_from_top])

    def _concerned(self, paths: Sequence[str], also: Iterable[str] = ()) -> Iterator[tuple[str, Commands, list[str]]]:
        """Each project with what its test command is to be given."""
        suffixes = self._ecosystem.suffixes
        groups = self._grouped(path for path in paths if path.endswith(suffixes))
        for folder in dict.fromkeys([*self._touched, *filter(_is_product, [*groups, *also])]):
            if commands := self._commands(folder):
                own = dict.fromkeys(groups.get(folder, ()))
                if commands.by_package:
                    edited = (path for path in self._touched.get(folder, ()) if path.endswith(suffixes))
                    there = [path for path in edited if (self._root / folder / path).parent.is_dir()]
                    yield folder, commands, list(dict.fromkeys([*there, *own]))
                else:
                    if len(own) > MOST_NAMED:  # Those that their names give away may be enough.
                        own = dict.fromkeys(sorted(own, key=lambda path: "test" not in path.rpartition("/")[2]))
                    tests = (path for path in own if is_runnable_test(self._root, posixpath.join(folder, path)))
                    yield folder, commands, list(islice(tests, MOST_NAMED + 1))

    def _is_manifest(self, path: str) -> bool:
        return path.endswith(self._ecosystem.manifests) and posixpath.basename(path) in self._ecosystem.manifests

    def _commands(self, folder: str) -> Commands | None:
        if folder not in self._known:
            start = f"{folder}/" * bool(folder)
            inside = [path.removeprefix(start) for path in self._files if path.startswith(start)]
            self._known[folder] = self._ecosystem.commands_of(Part(self._root, folder, inside)) if inside else None
        return self._known[folder]

    def _has_suite(self, folder: str) -> bool:
        return bool((commands := self._commands(folder)) and commands.suite)

    def _grouped(self, paths: Iterable[str], *, with_suite: bool = True) -> dict[str, list[str]]:
        """By the nearest folder above each that has tests, or else any command, of its own."""
        groups, counts = defaultdict(list), self._has_suite if with_suite else self._commands
        for path in paths:
            home = path.rpartition("/")[0]
            while home and not (home in self._homes and counts(home)):
                home = home.rpartition("/")[0]
            groups[home].append(path[len(home) + bool(home) :])
        return groups


def _is_product(folder: str) -> bool:
    """And no example, or project that a test works on."""
    return not (is_aside(f"{folder}/") or kind_of(f"{folder}/x.py") == Kind.TEST)


def _count(commands: Commands, paths: list[str]) -> int:
    return len(set(map(posixpath.dirname, paths))) if commands.by_package else len(paths)


def _in(folder: str, commands: list[str]) -> list[str]:
    return [f"cd {shell_words([folder])} && {command}" if folder else command for command in commands if command]
