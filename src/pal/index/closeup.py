"""The later stages of ranking: every chunk of a few files, and what those chunks say about their files."""

import math
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property

from pal.index.evidence import NAME_WEIGHT, Evidence
from pal.index.facts import names_of
from pal.index.imports import Namesakes, resolve
from pal.index.model import Signals, damped, share
from pal.index.records import File

_HITS = 400
_MOST_REPEATS = 4  # A line that a file has more often points nowhere.


class Closeup:
    """`before` is each file's chance after the first stage."""

    def __init__(self, evidence: Evidence, files: list[File], before: Sequence[float]) -> None:
        self._evidence = evidence
        self.files = files
        self.before = before
        self.parts = [_Parts(evidence, file) for file in files]
        self._by_name = self._match("name", evidence.terms)
        by_text = self._match("body", evidence.terms)
        self._scores = [
            [a + NAME_WEIGHT * b for a, b in zip(*pair, strict=True)]
            for pair in zip(by_text, self._by_name, strict=True)
        ]
        self._quoted = self._match("body", evidence.part(evidence.question.quoted))

    def chunk_signals(self) -> Signals:
        """The chunks of all files, in order."""
        quoting = {(hit.key, hit.start): hit.score for hit in self._evidence.quoting}
        signals: dict[str, list[float]] = defaultdict(list)
        for parts, before, scores, quoted in zip(self.parts, self.before, self._scores, self._quoted, strict=True):
            of_file = {"earlier stage/file": math.log(before), "chunk shape/file size": math.log(parts.file.size + 200)}
            for name, value in of_file.items():
                signals[name] += [value] * len(scores)
            for name, values in parts.signals(share(scores)).items():
                signals[name] += values
            signals["backticks/in file"] += share(quoted)
            signals["quoted strings/phrases"] += damped(
                [quoting.get((parts.file.key, c.start), 0) for c in parts.chunks]
            )
        signals["chunk words/all files"] = share([score for scores in self._scores for score in scores])
        signals["chunk words/name"] = share([score for scores in self._by_name for score in scores], 3)
        return dict(signals)

    def split(self, values: Sequence[float]) -> list[list[float]]:
        """One list for each file."""
        remaining = iter(values)
        return [[next(remaining) for _ in parts.chunks] for parts in self.parts]

    def file_signals(self, chunk_chances: Sequence[float]) -> Signals:
        evidence, chances = self._evidence, self.split(chunk_chances)
        rare = evidence.by_rarity(evidence.terms)
        by_path = {hit.key: hit.score for hit in evidence.view.match("files", "path", rare, _HITS, within=self._keys)}
        return {
            "earlier stage/file": list(map(math.log, self.before)),
            "earlier stage/best chunk": [math.log(max(each)) for each in chances],
            # A fix lands where the work is done, not in the wrapper or the help text that has the same words.
            "chunk shape/calls": [_mean(damped(p.calls), c) for p, c in zip(self.parts, chances, strict=True)],
            "chunk shape/prose": [_mean([c.prose / 100 for c in p.chunks], p.sizes) for p in self.parts],
            "chunk shape/private": [_mean([_is_private(name) for name in p.names], p.sizes) for p in self.parts],
            "backticks/best": damped(list(map(max, self._quoted))),
            "path/rare": share([by_path.get(key, 0) for key in self._keys], 3),
            "path/siblings": self._siblings(),
            "graph/imported": self._imported(),
        }

    @property
    def _keys(self) -> list[int]:
        return [file.key for file in self.files]

    def _match(self, field: str, terms: Mapping[str, float]) -> list[list[float]]:
        hits = self._evidence.view.match("chunks", field, terms, _HITS, within=self._keys)
        scores = {(hit.key, hit.start): hit.score for hit in hits}
        return [
            [scores.get((key, chunk.start), 0) for chunk in p.chunks]
            for key, p in zip(self._keys, self.parts, strict=True)
        ]

    def _siblings(self) -> list[float]:
        """The chance of the other files in its folder."""
        folders = [file.path.rpartition("/")[0] for file in self.files]
        totals: dict[str, float] = defaultdict(float)
        for folder, chance in zip(folders, self.before, strict=True):
            totals[folder] += chance
        return [totals[folder] - chance for folder, chance in zip(folders, self.before, strict=True)]

    def _imported(self) -> list[float]:
        """By the files ahead of it."""
        scores = {file.path: 0.0 for file in self.files}
        named: dict[str, list[str]] = defaultdict(list)
        for path in scores:
            for name in set(names_of(path)):
                named[name].append(path)
        stems, namesakes = [name for name in named if name], Namesakes(named.__getitem__)
        for place, parts in enumerate(self.parts[:5], 1):
            specs = (
                spec
                for spec in parts.symbols.imports
                if spec.startswith(".") or any(map(spec.lower().__contains__, stems))
            )
            for path in {path for spec in specs for path in resolve(parts.file.path, spec, namesakes)}:
                scores[path] += 1 / place
        return list(scores.values())


class _Parts:
    """One file's chunks."""

    def __init__(self, evidence: Evidence, file: File) -> None:
        self._evidence = evidence
        self.file = file
        self.chunks = evidence.view.chunks(file.key)
        self.symbols = evidence.view.symbols(file.key)
        self.sizes = [chunk.size for chunk in self.chunks]
        self._starts = [chunk.start for chunk in self.chunks]
        classes = {each.name for each in self.symbols.definitions if each.is_container}
        self.is_class = [chunk.name in classes for chunk in self.chunks]
        is_code = bool(self.symbols.definitions)
        parts = [chunk.name.rpartition(".") if is_code else ("", "", "") for chunk in self.chunks]
        self.names = ["" if is_class else name for (_, _, name), is_class in zip(parts, self.is_class, strict=True)]
        self.owners = [
            "".join(part) if is_class else part[0] for part, is_class in zip(parts, self.is_class, strict=True)
        ]

    def at(self, line: int) -> int:
        return max(bisect_right(self._starts, line) - 1, 0)

    @cached_property
    def calls(self) -> list[int]:
        lines = sorted(line for lines in self.symbols.references.values() for line in lines)
        return [bisect_right(lines, chunk.end) - bisect_right(lines, chunk.start - 1) for chunk in self.chunks]

    def signals(self, scores: list[float]) -> Signals:
        """`scores` are shares of this file's best."""
        question, chunks = self._evidence.question, self.chunks
        named, namesakes = question.names, Counter(self.names)
        importing = {self.at(line) for line in self.symbols.imports.values()}
        functions = [chunk.name if name else "" for chunk, name in zip(chunks, self.names, strict=True)]
        classes = [owner.rpartition(".")[2] for owner in self.owners]
        return {
            "chunk words/in file": scores,
            "chunk words/same function": _best_of_group(functions, scores),
            "chunk words/same class": _best_of_group(self.owners, scores),
            "chunk shape/size": [math.log(size + 40) for size in self.sizes],
            "chunk shape/prose": [chunk.prose / 100 for chunk in chunks],
            "chunk shape/branches": damped([chunk.branches for chunk in chunks]),
            "chunk shape/calls": damped(self.calls),
            "chunk shape/imports": [at in importing and not chunk.name for at, chunk in enumerate(chunks)],
            "chunk shape/function": list(map(bool, self.names)),
            "chunk shape/class": self.is_class,
            "chunk shape/member": list(map(bool, self.owners)),
            "named definitions/title": [(name in question.title_names) / namesakes[name] ** 0.5 for name in self.names],
            "named definitions/prose": [
                question.prose_names.get(name, 0) / namesakes[name] ** 0.5 for name in self.names
            ],
            "named definitions/class": [name in named for name in classes],
            "named definitions/member": [
                f"{owner}.{name}" in named for owner, name in zip(classes, self.names, strict=True)
            ],
            "traceback/line": self._in_frames(),
            "quoted strings/code": damped(self._verbatim()),
            "graph/called": self._called(scores, namesakes),
        }

    def _in_frames(self) -> list[float]:
        values = [0.0] * len(self.chunks)
        frames = [frame.mention for frame in self._evidence.frames if self.file in frame.files]
        lines = [each.mention for each in self._evidence.mentioned if self.file in each.files]
        for depth, mention in enumerate((mention for mention in (*frames, *lines) if mention.line), 1):
            at, function = self.at(mention.line), mention.function.rpartition(".")[2]
            # The trace may come from another version, so its function's name outranks its line number.
            namesakes = [n for n, name in enumerate(self.names) if name == function] if function else []
            at = min(namesakes, key=lambda n: abs(n - at), default=at)
            values[at] = max(values[at], 1 / depth)
        return values

    def _verbatim(self) -> list[float]:
        values, quoted = [0.0] * len(self.chunks), self._evidence.question.code_lines
        text = "".join(self._evidence.view.lines(self.file)) if quoted else ""
        for line in quoted:
            if (count := text.count(line)) <= _MOST_REPEATS:
                found = -1
                for _ in range(count):
                    found = text.find(line, found + 1)
                    values[self.at(text.count("\n", 0, found) + 1)] += 1 / count
        return values

    def _called(self, scores: list[float], namesakes: Counter[str]) -> list[float]:
        """By a matching chunk of the same file."""
        best = {}
        for name in namesakes.keys() & self.symbols.references.keys():
            callers = (at for at in map(self.at, self.symbols.references[name]) if self.names[at] != name)
            best[name] = max((scores[at] for at in callers), default=0) ** 2 / namesakes[name] ** 0.5
        return [best.get(name, 0) for name in self.names]


def _best_of_group(groups: list[str], scores: list[float]) -> list[float]:
    best: dict[str, float] = defaultdict(float)
    for group, score in zip(groups, scores, strict=True):
        if group and score > best[group]:
            best[group] = score
    return [best[group] ** 2 for group in groups]


def _mean(values: Sequence[float], weights: Sequence[float]) -> float:
    return sum(value * weight for value, weight in zip(values, weights, strict=True)) / sum(weights)


def _is_private(name: str) -> bool:
    return name.startswith("_") and not name.startswith("__")
