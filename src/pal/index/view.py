"""The index as one plan sees it: what is stored, with that plan's staged files in place of those on disk."""

import math
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, cast

from tantivy import Occur, Query, Searcher

from pal.base.text import split_lines
from pal.index.chunks import Chunk
from pal.index.contents import Content, read_content
from pal.index.facts import Facts
from pal.index.imports import Namesakes, family_of, resolve, resolve_at
from pal.index.postings import SCHEMAS, Level, Postings
from pal.index.records import File, key_of, record_of
from pal.index.symbols import Symbols

if TYPE_CHECKING:
    from pal.index.packages import Packages

Weights = Mapping[str, float]  # Of terms.


class Hit(NamedTuple):
    score: float
    key: int
    kind: int
    start: int  # A chunk's first line.


class _Layer(NamedTuple):
    facts: Facts
    searchers: dict[Level, Searcher]
    hidden: frozenset[int]


class View:
    def __init__(self, root: Path, facts: Facts, postings: Postings, staged: Mapping[str, str | None]) -> None:
        """A staged text of None is a deletion."""
        self.facts = facts
        self.stale: set[str] = set()  # Files that turned out to differ from what is stored of them.
        self._root = root
        self._lines = {path: split_lines(text or "") for path, text in staged.items()}
        self._staged = frozenset(map(key_of, staged))
        self._layers = [_Layer(facts, postings.searchers(), self._staged)]
        if any(staged.values()):
            facts, postings = _in_memory({path: Content(text or "") for path, text in staged.items()})
            self._layers.append(_Layer(facts, postings.searchers(), frozenset()))

    @classmethod
    def of_documents(cls, markdown: Mapping[str, str]) -> "View":
        """Only these, by name."""
        view = cls(Path(), *_in_memory({name: Content(text, True) for name, text in markdown.items()}), {})
        view._lines = {name: split_lines(text) for name, text in markdown.items()}
        return view

    def lines(self, file: File) -> list[str]:
        """As they are now; none if that is not as they were indexed."""
        if file.path not in self._lines:
            text = self.read(file.path)
            is_as_indexed = Content(text).digest == file.digest
            self._lines[file.path] = split_lines(text) if is_as_indexed else []
            self.stale |= set() if is_as_indexed else {file.path}
        return self._lines[file.path]

    def read(self, path: str) -> str:
        return read_content(self._root, path).text

    def verify(self, paths: Iterable[str]) -> None:
        for file in self.files(set(map(key_of, paths))).values():
            self.lines(file)

    def terms(self, field: str, prefix: str) -> list[str]:
        found = (layer.searchers["files"].terms_with_prefix(field, prefix, limit=5000) for layer in self._layers)
        return [term for terms in found for term, _ in terms]

    def files(self, keys: Collection[int] | None = None) -> dict[int, File]:
        return {k: f for layer in self._layers for k, f in layer.facts.files(keys).items() if k not in layer.hidden}

    def named(self, names: Collection[str], *, or_folder: bool = False) -> list[File]:
        found = ((layer, layer.facts.named(names, or_folder=or_folder)) for layer in self._layers)
        return [file for layer, files in found for key, file in files.items() if key not in layer.hidden]

    def chunks(self, key: int) -> list[Chunk]:
        return self._facts_of(key).chunks(key)

    def symbols(self, key: int) -> Symbols:
        return self._facts_of(key).symbols(key)

    def resolve(self, importer: str, spec: str) -> list[str]:
        """The files that an import leads to."""
        family = family_of(importer)
        places = None if spec.startswith(".") else self._packages.places(importer, spec, family)
        for place in places or ():
            if found := resolve_at(importer, place, self._namesakes):
                return found
        return [] if places is not None and family == "go" else resolve(importer, spec, self._namesakes)

    @cached_property
    def _namesakes(self) -> Namesakes:
        return Namesakes(self._paths_named)

    @cached_property
    def _packages(self) -> "Packages":
        from pal.index.packages import Packages

        return Packages(self._paths_named, self.read)

    def frequency(self, level: Level, field: str, term: str) -> int:
        """How many hold the term. Deleted ones count until tantivy next merges."""
        return sum(layer.searchers[level].doc_freq(field, term) for layer in self._layers)

    def rarity(self, level: Level, frequency: int) -> float:
        return _rarity(frequency, sum(layer.searchers[level].num_docs for layer in self._layers))

    def match(
        self, level: Level, field: str, terms: Weights, limit: int, *, within: Collection[int] = (), flat: bool = False
    ) -> list[Hit]:
        """Best first, by BM25 or, if `flat`, by the plain sum of the weights of the terms held."""
        hits: list[Hit] = []
        for layer in self._layers if terms else ():
            searcher, weights = layer.searchers[level], terms
            if layer is not self._layers[0] and not flat:  # Rarity comes from the project, so that scores compare.
                own = {term: _rarity(searcher.doc_freq(field, term), searcher.num_docs) for term in terms}
                weights = {t: terms[t] * self.rarity(level, self.frequency(level, field, t)) / own[t] for t in terms}
            query = _query(level, field, weights, flat, within, layer.hidden)
            found = searcher.search(query, limit, count=False).hits
            addresses = [address for _, address in found]
            columns = [searcher.fast_field_values(name, addresses) for name in ("key", "kind", "start")]
            hits += map(Hit, [score for score, _ in found], *cast(list[list[int]], columns))
        return hits if len(self._layers) == 1 else sorted(hits, reverse=True)

    def _facts_of(self, key: int) -> Facts:
        return self._layers[-1 if key in self._staged else 0].facts

    def _paths_named(self, name: str) -> list[str]:
        return [file.path for file in self.named([name], or_folder=True)]


def _query(
    level: Level, field: str, terms: Weights, flat: bool, within: Collection[int], hidden: Collection[int]
) -> Query:
    schema, weigh = SCHEMAS[level], Query.const_score_query if flat else Query.boost_query
    any_term = [(Occur.Should, weigh(Query.term_query(schema, field, t, "freq"), w)) for t, w in sorted(terms.items())]
    parts = [(Occur.Must, Query.boolean_query(any_term))]
    if within:
        parts.append((Occur.Must, Query.const_score_query(Query.term_set_query(schema, "key", list(within)), 0.0)))
    if hidden:
        parts.append((Occur.MustNot, Query.term_set_query(schema, "key", list(hidden))))
    return Query.boolean_query(parts) if len(parts) > 1 else parts[0][1]


def _rarity(holding: int, total: int) -> float:
    """BM25's inverse document frequency."""
    holding = min(holding, total)
    return math.log(1 + (total - holding + 0.5) / (holding + 0.5))


def _in_memory(contents: Mapping[str, Content]) -> tuple[Facts, Postings]:
    facts, postings = Facts(None), Postings(None)
    with postings.writing():
        for path, content in contents.items():
            record = record_of(path, content)
            facts.put(record, 0)
            postings.add_file(record)
    return facts, postings
