"""Scoring chunks against a question: BM25 over their words, plus the definitions and files that it names."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from tantivy import Occur, Query, Searcher

from pal.index.postings import SCHEMA, Kind, add_file, open_postings, open_writer
from pal.index.words import Question, tails

_CANDIDATES_PER_KIND = 60
_FEW_NAMESAKES = 2
_WORD_FIELDS = {"body": 1.0, "name": 0.5, "folders": 0.5}
_CODE_NAME, _PLAIN_NAME, _NAMED_FILE = 1.5, 0.3, 1.5
# Tests and prose repeat the words of the code that they are about, and would bury it.
_OFF_TOPIC = 0.55
_TOPIC_WORDS: dict[Kind, set[str]] = {"test": {"test", "spec"}, "prose": {"doc", "document", "readm", "changelog"}}

Terms = dict[tuple[str, str], float]  # The weight of each field and word.


@dataclass(frozen=True)
class Hit:
    path: str
    start: int
    end: int
    score: float
    kind: Kind
    symbols: frozenset[str]
    is_named: bool  # The question names its definition or its file.


def rank(question: Question, searcher: Searcher, staged: Mapping[str, str | None]) -> list[Hit]:
    """Best first. Staged texts stand in for their files; None is a deletion."""
    terms = _terms(question)
    hits = _search(searcher, terms, question, without=staged)
    if any(staged.values()):
        beside = _in_memory(staged)
        # Rarity is taken from the project, so that both sets of scores are on one scale.
        scaled = {
            term: weight * _rarity(term, searcher, beside) / _rarity(term, beside) for term, weight in terms.items()
        }
        hits += _search(beside, scaled, question, without=())
    return sorted(hits, key=lambda hit: (-hit.score, hit.path, hit.start))


def _terms(question: Question) -> Terms:
    terms = {
        (field, word): weight * (1 + math.log(count))
        for word, count in question.words.items()
        for field, weight in _WORD_FIELDS.items()
    }
    terms |= {("symbol", name): _PLAIN_NAME for name in question.plain_names}
    terms |= {("symbol", name): _CODE_NAME for name in question.code_names}
    return terms | {("filename", path): _NAMED_FILE for path in question.paths}


def _search(searcher: Searcher, terms: Terms, question: Question, without: Collection[str]) -> list[Hit]:
    if not terms:
        return []
    matching = Query.boolean_query(
        [(Occur.Should, Query.boost_query(_term(*term), weight)) for term, weight in sorted(terms.items())]
    )
    replaced = Query.term_set_query(SCHEMA, "path", list(without))
    rare_names = {name for name in question.plain_names if searcher.doc_freq("symbol", name) <= _FEW_NAMESAKES}
    hits = []
    kinds: tuple[Kind, ...] = ("source", "test", "prose")
    for kind in kinds:
        of_kind = Query.const_score_query(_term("kind", kind), 0.0)
        query = Query.boolean_query([(Occur.Must, matching), (Occur.Must, of_kind), (Occur.MustNot, replaced)])
        weight = 1.0 if kind == "source" or _TOPIC_WORDS[kind] & question.words.keys() else _OFF_TOPIC
        for score, address in searcher.search(query, _CANDIDATES_PER_KIND, count=False).hits:
            doc = searcher.doc(address)
            path, symbols = doc["path"][0], frozenset(doc["symbol"])
            is_named = bool(
                symbols & question.code_names
                or (kind == "source" and symbols & rare_names)
                or question.paths.intersection(tails(path.lower(), "/"))
            )
            hits.append(Hit(path, doc["start"][0], doc["end"][0], score * weight, kind, symbols, is_named))
    return hits


def _term(field: str, value: str) -> Query:
    return Query.term_query(SCHEMA, field, value, index_option="freq" if field in _WORD_FIELDS else "basic")


def _in_memory(texts: Mapping[str, str | None]) -> Searcher:
    postings = open_postings(None)
    with open_writer(postings) as writer:
        for path, text in texts.items():
            add_file(writer, path, text or "")
    postings.reload()
    return postings.searcher()


def _rarity(term: tuple[str, str], *searchers: Searcher) -> float:
    """BM25's inverse document frequency. Deleted chunks count in the frequency until a merge, hence the bound."""
    total = sum(searcher.num_docs for searcher in searchers)
    holding = min(total, sum(searcher.doc_freq(*term) for searcher in searchers))
    return math.log(1 + (total - holding + 0.5) / (holding + 0.5))
