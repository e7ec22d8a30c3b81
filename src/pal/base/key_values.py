"""Telling a secret's value from the words, references and stand-ins that are written in its place."""

import re

Span = tuple[int, int, str]  # Start, end and kind.

_STAND_IN_WORDS = frozenset(
    """
    a access actual an and api api03 app auth bad bar baz bearer change changeme client config credential credentials
    db default dev dummy empty example fake false foo foobar goes here hidden id in insert invalid jwt key live masked
    me mock my mypass mypassword mysecret mytoken name new nil none not null old omit optional or pass passwd password
    paste placeholder proj put pw pwd real redacted refresh replace required sample secret set some string test
    testing the this to todo token true undefined unknown unset user username value wrong xxx your
    """.split()  # noqa: SIM905
)
_TEMPLATE_MARKS = ("${", "$(", "{{", "#{", "%(", "<%", "[secret:", "...", "…", "***", "•••")
_BRACKETS = ("<>", "[]", "{}", "()", "%%", "@@", "__", "++", "##")


def words_of(name: str) -> list[str]:
    """The lower-case words of a name in any case style. Numbers are words too."""
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+", name)]


def is_stand_in(value: str) -> bool:
    """Whether it only marks the place of a secret: a variable, a template, <your-key>, xxxx or "password"."""
    if len(value) > 200:
        return "[secret:" in value or " " in value
    if any(mark in value for mark in _TEMPLATE_MARKS) or value[0] + value[-1] in _BRACKETS:
        return True
    if value[0] in "$%:" and re.fullmatch(r"\$(?:[A-Z0-9_]+|[A-Za-z_:]+[0-9]?)|%[a-z]|:[a-z_]+", value):
        return True
    if "{" in value and re.search(r"\{[\w.\[\]'()]*\}", value):
        return True
    lower = value.lower()
    if "xxxxx" in lower or len(set(lower) - set("-_ ")) <= 1:
        return True
    words = words_of(value)
    if not words or words[0] == "your" or words[-1] == "here" or "your" in words[:3]:
        return value.isascii() or value.isalpha()
    return value.isascii() and all(word in _STAND_IN_WORDS for word in words)


def looks_generated(value: str) -> bool:
    """Whether it is more like a machine's output, or a run along the keyboard, than like words."""
    value = value[:200]
    words = words_of(value)
    numbers = [word for word in words if word.isdigit()]
    if len(numbers) == len(words):
        return len(value) >= 12 and value.isdigit()
    if len(numbers) >= 3 or any(len(n) >= 3 and n not in ("128", "256", "384", "512") for n in numbers):
        return True
    letters = sum(map(len, words))
    return (len(words) >= 5 and letters < 3 * len(words)) or any(len(w) >= 20 or "abcdef" in w for w in words)
