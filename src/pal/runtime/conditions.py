"""A condition's expression. It is parsed before any value is filled in, so no value can change what it asks."""

import operator
import re
from collections.abc import Callable
from typing import Any

from pal.base.errors import PalError
from pal.base.json_text import as_text
from pal.base.text import shorten
from pal.runtime.placeholders import PATH, PLACEHOLDER, Scope, as_words, paths_in, value_at

Term = Callable[[Scope], Any]
_NUMBER = r"-?[0-9]{1,300}(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?"
_TOKEN = re.compile(
    rf"""{PLACEHOLDER.pattern}|{PATH.pattern}(?!\w)|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|{_NUMBER}"""
    r"|[=!]==?|[<>]=?|&&|\|\||\w+|\S"
)
_CONSTANTS = {"true": True, "false": False, "null": None}
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_COMPARISONS = ("==", "===", "!=", "!==", "contains", "in", *_ORDERS)
_MOST_TOKENS = 200


class Condition:
    def __init__(self, expression: str) -> None:
        self._tokens = [found[0] for found in _TOKEN.finditer(expression)][::-1]
        if len(self._tokens) > _MOST_TOKENS:
            raise PalError(f"The expression has over {_MOST_TOKENS} parts.")
        self.paths: list[str] = []
        self._term = self._either()
        if self._tokens:
            raise PalError(f"The expression cannot go on with `{self._tokens[-1]}`. Use {', '.join(_COMPARISONS)}.")

    def holds(self, scope: Scope) -> bool:
        return _is_true(self._term(scope))

    def _takes(self, *wanted: str) -> str:
        return self._tokens.pop() if self._tokens and self._tokens[-1] in wanted else ""

    def _either(self) -> Term:
        terms = [self._both()]
        while self._takes("or", "||"):
            terms.append(self._both())
        return terms[0] if len(terms) == 1 else lambda scope: any(_is_true(term(scope)) for term in terms)

    def _both(self) -> Term:
        terms = [self._comparison()]
        while self._takes("and", "&&"):
            terms.append(self._comparison())
        return terms[0] if len(terms) == 1 else lambda scope: all(_is_true(term(scope)) for term in terms)

    def _comparison(self) -> Term:
        if self._takes("not", "!"):
            negated = self._comparison()
            return lambda scope: not _is_true(negated(scope))
        left = self._value()
        if not (how := self._takes(*_COMPARISONS)):
            return left
        right = self._value()
        return lambda scope: _compared(left(scope), how, right(scope))

    def _value(self) -> Term:
        if not self._tokens:
            raise PalError("The expression ends where a value is due.")
        if (token := self._tokens.pop()) == "(":
            inner = self._either()
            if not self._takes(")"):
                raise PalError("The expression lacks a closing parenthesis.")
            return inner
        if token.startswith("{{") or PATH.fullmatch(token):
            self.paths.append(path := token.strip("{} \t\n"))
            return lambda scope: value_at(path, scope)
        if token[0] in "'\"" and len(token) > 1:
            self.paths += paths_in(text := re.sub(r"\\(.)", r"\1", token[1:-1]))
            return lambda scope: as_words(text, scope)
        if token.lower() not in _CONSTANTS and not re.fullmatch(_NUMBER, token):
            raise PalError(f"`{shorten(token, 40)}` is no value. Put text in quotes.")
        return lambda scope: _as_meant(token)


def _as_meant(value: Any) -> Any:
    """Commands and models answer in text, with a line break at its end."""
    if not isinstance(value, str):
        return value
    if re.fullmatch(_NUMBER, text := value.strip()):
        return int(text) if text.lstrip("-").isdigit() else float(text)
    return _CONSTANTS.get(text.lower(), text)


def _is_true(value: Any) -> bool:
    return bool(_as_meant(value))


def _compared(left: Any, how: str, right: Any) -> bool:
    if how in ("contains", "in"):
        whole, part = (left, right) if how == "contains" else (right, left)
        if isinstance(whole, list | dict):
            return any(_compared(each, "==", part) for each in whole)
        return as_text(part) in as_text(whole)
    meant = _as_meant(left), _as_meant(right)
    if how not in _ORDERS:
        are_texts = isinstance(left, str) and isinstance(right, str)
        return bool(left.strip() == right.strip() if are_texts else meant[0] == meant[1]) == how.startswith("=")
    if not ({*map(type, meant)} <= {int, float} or {*map(type, meant)} == {str}):
        raise PalError(f"Cannot compare {shorten(as_text(left), 40)} {how} {shorten(as_text(right), 40)}.")
    return bool(_ORDERS[how](*meant))
