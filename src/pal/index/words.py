"""Turning code and questions into the same terms."""

import re
from collections.abc import Iterator

from tantivy import Filter, TextAnalyzerBuilder, Tokenizer

_STEMMER = (
    TextAnalyzerBuilder(Tokenizer.whitespace()).filter(Filter.ascii_fold()).filter(Filter.stemmer("english")).build()
)
_TOKEN = re.compile(r"\w+")
_ASCII_SEPARATORS = bytes(code if _TOKEN.match(chr(code)) else ord(" ") for code in range(256))
_CJK = r"([\u3040-\u30ff\u4e00-\u9fff\uac00-\ud7af]+)"  # Slow to compile, and seldom needed.
_HUMP = re.compile(r"_+|(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_QUOTED = re.compile(r'"[^"\n]{10,300}+"|\'[^\'\n]{10,300}+\'|`[^`\n]{10,300}+`')
_PLAIN_WORD = re.compile(r"[a-z]+")
_LONGEST_TOKEN = 60
_MOST_REMEMBERED = 200_000
# Grammar, which says nothing about where to look.
_GRAMMAR = frozenset(
    """a about also am an and are as at be because been being but by can could did do does doing don for had has have
    he her here him his how i if in into is it its just me much must my of on or our s she should so some such t than
    that the their them then there these they this those to too us very was we were what when where which while who
    why will with would you your ll ve re m d self""".split()  # noqa: SIM905
)


class _Memo(dict[str, str]):
    """A token's terms. Tokens repeat so much that remembering them beats splitting and stemming in Rust."""

    def __init__(self, *, with_whole: bool) -> None:
        self._with_whole = with_whole

    def __missing__(self, token: str) -> str:
        if len(self) > _MOST_REMEMBERED:
            self.clear()
        terms = self[token] = " ".join(self._terms_of(token))
        return terms

    def _terms_of(self, token: str) -> Iterator[str]:
        for at, run in enumerate([token] if token.isascii() else re.split(_CJK, token)):
            if at % 2:  # These scripts have no spaces, so pairs of characters stand in for words.
                yield from (run[n : n + 2] for n in range(max(len(run) - 1, 1)))
            elif len(run) <= _LONGEST_TOKEN:
                parts = [part.lower() for part in (run.split("_") if run.islower() else _HUMP.split(run)) if part]
                parts += ["".join(parts)] if self._with_whole and len(parts) > 1 else []
                yield from _STEMMER.analyze(" ".join(part for part in parts if part not in _GRAMMAR))


_TERMS, _WORDS = _Memo(with_whole=True), _Memo(with_whole=False)


def _tokens(text: str) -> list[str]:
    return text.encode().translate(_ASCII_SEPARATORS).decode().split() if text.isascii() else _TOKEN.findall(text)


def terms_in(text: str) -> str:
    """With spaces between. `QuerySet` and `query_set` give `queri`, `set`, and `queryset` for the whole name."""
    return " ".join(map(_TERMS.__getitem__, _tokens(text)))


def words_in(text: str) -> list[str]:
    """The terms without the whole names."""
    return " ".join(map(_WORDS.__getitem__, _tokens(text))).split()


def whole_names(text: str) -> dict[str, list[str]]:
    """The words of each name of several, by the term for all of it."""
    split = ((_TERMS[token].split(), _WORDS[token].split()) for token in _tokens(text))
    return {terms[-1]: words for terms, words in split if terms != words}


def phrases_in(text: str) -> Iterator[str]:
    """Each run of three words, as one term."""
    words = _PLAIN_WORD.findall(text.lower())
    return map("_".join, zip(words, words[1:], words[2:], strict=False))


def quoted_phrases(text: str) -> str:
    """The phrases inside string literals, by which a pasted error message finds the line that raises it."""
    literals = (literal for literal in _QUOTED.findall(text) if literal.count(" ") > 1)
    return " ".join(phrase for literal in literals for phrase in phrases_in(literal))


def tails(name: str) -> list[str]:
    """The last part of a dotted name, and the last two."""
    parts = name.split(".")
    return [".".join(parts[-count:]) for count in (1, 2) if count <= len(parts)]
