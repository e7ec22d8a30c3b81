"""Turning code and questions into the same words."""

import re
from collections import Counter
from dataclasses import dataclass

from tantivy import Filter, TextAnalyzerBuilder, Tokenizer

MAX_QUERY_CHARACTERS = 20_000

ANALYZER = (
    TextAnalyzerBuilder(Tokenizer.simple())
    .filter(Filter.remove_long(40))
    .filter(Filter.lowercase())
    .filter(Filter.stemmer("english"))
    .build()
)
_HUMP = re.compile(r"(?=[A-Z])(?:(?<=[a-z0-9])|(?<=[A-Z])(?=[A-Z][a-z]))|(?=[\u3040-\u30ff\u4e00-\u9fff])")
_TOKEN = re.compile(r"`?[\w$]+(?:(?:[./\\-]|::)[\w$]+)*\(?")
_CODE_LIKE = re.compile(r"[_.:`(]|[a-z][A-Z]|[A-Z]{2}[a-z]")
# Grammar and small talk, which say nothing about where to look.
_FILLER = frozenset(
    ANALYZER.analyze(
        """a about after again all also am an and any are as at be because been before being both but by can could
        did do does doing don for from had has have he her here him his how i if in into is it its just me more most
        much must my no not now of on once only or other our s she should so some such t than that the their them
        then there these they this those to too us very was we were what when where which while who why will with
        would you your ll ve re m d
        bye cheers cool explain fine fix go good goodbye great hello hey hi lot morning nice ok okay perfect please
        say sorry sure tell thank thanks thx wrong yes"""
    )
)


def spaced(text: str) -> str:
    """`parseHTTPDate` as three words, and each CJK character as one. The analyzer splits at underscores itself."""
    return _HUMP.sub(" ", text)


def words_in(text: str) -> list[str]:
    return ANALYZER.analyze(spaced(text))


@dataclass(frozen=True)
class Question:
    words: Counter[str]
    code_names: frozenset[str]  # Written like code: `bulk_create`, `QuerySet.get`, `mean()`.
    plain_names: frozenset[str]  # Ordinary words, which may still name something.
    paths: frozenset[str]


def parse_question(text: str) -> Question:
    if len(text) > MAX_QUERY_CHARACTERS:  # A pasted log has its command at the top and its error at the bottom.
        text = f"{text[: MAX_QUERY_CHARACTERS // 2]}\n{text[-MAX_QUERY_CHARACTERS // 2 :]}"
    code_names, plain_names, paths = set(), set(), set()
    for token in _TOKEN.findall(text):
        name = token.strip("`(").replace("::", ".").replace("\\", "/").lower()
        if "." in name or "/" in name:
            paths.update(tails(name, "/"))
        if "/" in name:
            continue
        if _CODE_LIKE.search(token):
            code_names.update([*name.split("."), *tails(name, ".")])
        elif not _FILLER.issuperset(words_in(name)):
            plain_names.add(name)
    words = Counter(word for word in words_in(text) if word not in _FILLER)
    return Question(words, frozenset(code_names), frozenset(plain_names - code_names), frozenset(paths))


def tails(name: str, separator: str) -> list[str]:
    """The last part of a dotted name or path, and the last two."""
    parts = name.split(separator)
    return [separator.join(parts[-count:]) for count in (1, 2) if count <= len(parts)]
