"""What a security rule is, and what it can ask about a place in the code. No question looks further than REACH."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache

from msgspec import Struct

from pal.base.problems import Severity
from pal.index.blanking import CLOSE, FILL, HOLE, HOLE_END, OPEN

REACH = 1000
MAX_OCCURRENCES = 10_000  # Of one word in one file.
_LOOK_BACK = 80

_MARK = re.compile(rf"[(\[{{{OPEN}{HOLE}]|([)\]}}{CLOSE}{HOLE_END}])|([,;\n])")
_CONSTANT = re.compile(rf"{OPEN}{FILL}*+{CLOSE}|\b(?:\w++\.)?[A-Z][A-Z\d_]++\b|\b\d++|[\s+.,()\[\]&\\]")
_FORMATTING = re.compile(rf"{HOLE}|{CLOSE}\s*+[+%.]|[+.]\s*+{OPEN}|\b(?:[sS]printf|[fF]ormat!?)\(")
_QUOTING = re.compile(r"(?i)quote|escape|shlex\.join|shelljoin|sanitiz|purify|intval|\(int\)")


class Value(Struct, frozen=True):
    """An expression, as written and as masked."""

    text: str
    code: str

    @property
    def is_constant(self) -> bool:
        """Made only of literals and CONSTANTS."""
        return not _CONSTANT.sub("", re.sub(rf"{HOLE} *+[A-Z][A-Z\d_]++{HOLE_END}", FILL, self.code))

    @property
    def is_open(self) -> bool:
        """Neither constant nor escaped."""
        return not self.is_constant and not _QUOTING.search(self.code)

    @property
    def is_built(self) -> bool:
        """A string with an open value formatted into it."""
        return self.is_open and _FORMATTING.search(self.code) is not None


class Site(Struct, frozen=True, dict=True):
    """Where a rule's word is, with what its `then` pattern matched."""

    text: str
    code: str
    start: int
    end: int

    @cached_property
    def last(self) -> int:
        """Where the call ends, or else the expression that follows."""
        return self._expression_end(self.end, ";" if self.is_call else ",;\n")

    @property
    def is_call(self) -> bool:
        return self.code[self.end - 1] == "("

    @property
    def fingerprint(self) -> str:
        kept = (char for char, masked in zip(*self._slices(self.start, self.last), strict=True) if masked != " ")
        return re.sub(r"""[\s,'"]""", "", "".join(kept))

    @property
    def rest(self) -> Value:
        """All of the arguments, or the value that is assigned."""
        return Value(*self._slices(self.end, self.last))

    def argument(self, index: int = 0) -> Value:
        """A name stands for the value that it was last given, if that is near."""
        start = self.end
        for _ in range(index):
            start = min(self._expression_end(start, ",") + 1, self.last)
        value = Value(*self._slices(start, min(self._expression_end(start, ","), self.last)))
        name = value.code.strip()
        if not re.fullmatch(r"\$?\w{1,60}", name):
            return value
        before, end = self.code[max(self.start - REACH, 0) : self.start], len(name)
        while (at := before.rfind(name)) >= 0:
            given = re.compile(r" *+(\+|\.|:)?=(?![=>])").match(before, at + end)
            if given and not re.match(r"[\w.(,]", before[at - 1 : at]):
                start = max(self.start - REACH, 0) + given.end()
                found = Value(*self._slices(start, self._expression_end(start, ",;\n")))
                is_whole = given[1] not in ("+", ".") and not re.search(r"[(,]\s*\Z", before[max(at - 40, 0) : at])
                return found if is_whole or found.is_open else value
            before = before[:at]
        return value

    def has(self, pattern: str) -> bool:
        """Whether the arguments match, strings included, comments not."""
        text, code = self._slices(self.end, self.last)
        return any(code[found.end() - 1] != " " for found in re.finditer(pattern, text))

    def line_has(self, pattern: str) -> bool:
        """Whether the code matches, from the start of the line to the end of the call."""
        line = self.code[max(self.start - 2 * _LOOK_BACK, 0) : self.start].rpartition("\n")[2]
        return re.search(pattern, line + self.code[self.start : self.last + 1]) is not None

    def near(self, pattern: str, reach: int = REACH) -> bool:
        return re.compile(pattern).search(self.code, max(self.start - reach, 0), self.end + reach) is not None

    def _slices(self, start: int, end: int) -> tuple[str, str]:
        return self.text[start:end], self.code[start:end]

    def _expression_end(self, start: int, stops: str) -> int:
        depth = 0
        for mark in _MARK.finditer(self.code, start, start + REACH):
            if not mark.lastindex:
                depth += 1
            elif mark[1] and depth:
                depth -= 1
            elif not depth and (mark[1] or (mark[2] in stops and not self._goes_on(start, mark))):
                return mark.start()
        return min(start + REACH, len(self.code))

    def _goes_on(self, start: int, mark: re.Match[str]) -> bool:
        """Whether an expression continues past a line's end."""
        left = self.code[max(start, mark.start() - _LOOK_BACK) : mark.start()].rstrip()
        right = self.code[mark.end() : mark.end() + _LOOK_BACK].lstrip()
        is_awaited = not left and self.code[start - 1] == "="
        return mark[0] == "\n" and (is_awaited or left.endswith(("+", "\\")) or right.startswith(("+", "?")))


class Rule(Struct, frozen=True):
    name: str
    severity: Severity
    message: str
    languages: str
    words: str  # Plain text, as a search for it is many times quicker than one for a pattern.
    then: str = r"\s*+\("  # What follows the word.
    holds: Callable[[Site], object] = lambda _: True
    after: str = r"(?<![\w$])(?<!def )(?<!func )(?<!function )"  # What precedes it.
    in_strings: bool = False

    def may_match(self, text: str) -> bool:
        return any(next(self.places(word, text), None) for word in self.words.split())

    def places(self, word: str, text: str) -> Iterator[tuple[int, int]]:
        start = text.find(word)
        for _ in range(MAX_OCCURRENCES):
            if start < 0:
                break
            end = start + len(word)
            following = _compiled(self.then).match(text, end, end + REACH)
            if following and _compiled(rf"(?:{self.after})\Z").search(text, max(start - _LOOK_BACK, 0), start):
                yield start, following.end()
            start = text.find(word, end)


@lru_cache(maxsize=512)
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern)
