"""Turning code and questions into the same terms."""

import re
from collections.abc import Iterator

from tantivy import Filter, TextAnalyzerBuilder, Tokenizer

_STEMMER = (
    TextAnalyzerBuilder(Tokenizer.whitespace()).filter(Filter.ascii_fold()).filter(Filter.stemmer("english")).build()
)
_TOKEN = re.compile(r"\w+")
_ASCII_SEPARATORS = {code: " " for code in range(128) if not _TOKEN.match(chr(code))}
_CJK = re.compile(r"([\u3040-\u30ff\u4e00-\u9fff\uac00-\ud7af]+)")
_HUMP = re.compile(r"_+|(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_QUOTED = re.compile(r'"([^"\n]{10,300})"|\'([^\'\n]{10,300})\'|`([^`\n]{10,300})`')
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


class _Terms(dict[str, str]):
    """A token's terms. Tokens repeat so much that remembering them beats splitting and stemming in Rust."""

    def __missing__(self, token: str) -> str:
        if len(self) > _MOST_REMEMBERED:
            self.clear()
        terms = self[token] = " ".join(_terms_of(token))
        return terms


def _terms_of(token: str) -> Iterator[str]:
    for at, run in enumerate(_CJK.split(token)):
        if at % 2:  # These scripts have no spaces, so pairs of characters stand in for words.
            yield from (run[n : n + 2] for n in range(max(len(run) - 1, 1)))
        elif len(run) <= _LONGEST_TOKEN:
            parts = _parts(run)
            yield from _STEMMER.analyze(" ".join(part for part in parts if part not in _GRAMMAR))
            if len(parts) > 1:
                yield "_".join(parts)


def _parts(name: str) -> list[str]:
    return [part.lower() for part in _HUMP.split(name) if part]


_TERMS = _Terms()


def terms_in(text: str) -> str:
    """`parseDates` gives the stems `pars` and `date`, and the whole name as `parse_dates`; spaces lie between."""
    tokens = text.translate(_ASCII_SEPARATORS).split() if text.isascii() else _TOKEN.findall(text)
    return " ".join(map(_TERMS.__getitem__, tokens))


def words_in(text: str) -> list[str]:
    """The stems alone."""
    return [term for term in terms_in(text).split() if "_" not in term]


def phrases_in(text: str) -> Iterator[str]:
    """Each run of three words, as one term."""
    words = _PLAIN_WORD.findall(text.lower())
    return map("_".join, zip(words, words[1:], words[2:], strict=False))


def quoted_phrases(text: str) -> str:
    """The phrases inside string literals, by which a pasted error message finds the line that raises it."""
    literals = ("".join(groups) for groups in _QUOTED.findall(text))
    return " ".join(phrase for literal in literals if literal.count(" ") > 1 for phrase in phrases_in(literal))


def tails(name: str) -> list[str]:
    """The last part of a dotted name, and the last two."""
    parts = name.split(".")
    return [".".join(parts[-count:]) for count in (1, 2) if count <= len(parts)]
