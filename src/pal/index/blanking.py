"""Source code with its comments and the contents of its strings hidden, so that a pattern sees only code.

A mask is as long as its text, so an offset means the same in both. Comments turn into spaces, and `f"a {b} c"` into
`«···⟦b⟧··»`. This takes linear time, and reads broken files and languages that have no grammar here.
"""

import re
from functools import lru_cache

from msgspec import Struct

OPEN, CLOSE, FILL, HOLE, HOLE_END = "«»·⟦⟧"
UNCLOSED = "¬"  # In place of OPEN, where a string does not end.
_MAX_NESTING = 30  # Strings inside strings. Deeper holes are taken for text.


class _Quote(Struct, frozen=True):
    """Patterns for one kind of string. One with no `end` is matched whole by `start`."""

    start: str
    end: str = ""  # TAG stands for the last group that `start` captured.
    escape: str = r"\\[\s\S]"
    hole: str = ""  # Opens code, up to the bracket that matches its last character.
    variable: str = ""
    is_one_line: bool = False


class _Style(Struct, frozen=True):
    first: str  # The characters that can start a comment or a string.
    comment: str
    quotes: tuple[_Quote, ...]
    comments_nest: bool = False


_SLASHES = r"//.*|/\*[\s\S]*?(?:\*/|\Z)"
_DOUBLE, _SINGLE = _Quote('"', '"', is_one_line=True), _Quote("'", "'", is_one_line=True)
_CHARACTER = _Quote(r"'(?:[^\\'\n]|\\.[^'\n]{0,8})'")
_NAME = r"\$[A-Za-z_]\w*"
_BRACE = r"\{(?!\{)"
_BRACE_ESCAPES = r"\\N\{[\w -]{1,90}\}|\\[^{}]|\{\{|\}\}"
_FORMATTED = r"(?<!\w)(?:[fFtT][rR]?|[rR][fFtT])"
_AFTER_OPERATOR = r"(?:(?<=[(,=:\[!&|?;~])|(?<=[(,=:\[!&|?;~>{] )|(?<=return )|(?<=when )|(?<=  ))"
_REGEX = _Quote(_AFTER_OPERATOR + r"/(?![ >])(?:[^\\/\[\n]|\\.|\[(?:[^\\\]\n]|\\.){0,100}+\]){1,200}+/")
_HEREDOC_END = r"\n[ \t]*+TAG\b"
_KOTLIN = (
    _Quote('"""', '"{3,}', "", r"\$\{", _NAME),
    _Quote('"', '"', hole=r"\$\{", variable=_NAME, is_one_line=True),
    _CHARACTER,
    _Quote(r"`[^`\n]{1,200}`"),
)
_STYLES = {
    "python": _Style(
        "#\"'fFtTrRbBuU",
        "#.*",
        (
            _Quote(_FORMATTED + "(\"\"\"|''')", "TAG", _BRACE_ESCAPES, _BRACE),
            _Quote(_FORMATTED + "([\"'])", "TAG", _BRACE_ESCAPES, _BRACE, is_one_line=True),
            _Quote(r"(?:(?<!\w)[rRbBuU]{1,2})?" + "(\"\"\"|''')", "TAG"),
            _Quote(r"(?:(?<!\w)[rRbBuU]{1,2})?([\"'])", "TAG", is_one_line=True),
        ),
    ),
    "javascript": _Style("/\"'`", _SLASHES, (_DOUBLE, _SINGLE, _Quote("`", "`", hole=r"\$\{"), _REGEX)),
    "go": _Style("/\"'`", _SLASHES, (_DOUBLE, _CHARACTER, _Quote("`", "`", ""))),
    "rust": _Style("/\"'r", _SLASHES, (_Quote('r(#{0,9})"', '"TAG', ""), _Quote('"', '"'), _CHARACTER), True),
    "java": _Style("/\"'", _SLASHES, (_Quote('"""', '"""'), _DOUBLE, _CHARACTER)),
    "kotlin": _Style("/\"'`", _SLASHES, _KOTLIN, True),
    "scala": _Style("/\"'`", _SLASHES, _KOTLIN, True),
    "swift": _Style(
        '/"#',
        _SLASHES,
        (
            _Quote('(#{1,9})"', '"TAG', ""),
            _Quote('"""', '"""', hole=r"\\\("),
            _Quote('"', '"', hole=r"\\\(", is_one_line=True),
        ),
        True,
    ),
    "c": _Style(
        "/\"'R",
        _SLASHES,
        (_Quote(r'R"([^\s()\\]{0,16})\(', r'\)TAG"', ""), _DOUBLE, _Quote(r"'(?:[^\\'\n]|\\.[^'\n]{0,8}|\w{4})'")),
    ),
    "c_sharp": _Style(
        "/\"'$@",
        _SLASHES,
        (
            _Quote(r'\$("{3,9})', "TAG", "", _BRACE),
            _Quote('("{3,9})', "TAG", ""),
            _Quote(r'(?:\$@|@\$)"', '"', r'""|\{\{', _BRACE),
            _Quote('@"', '"', '""'),
            _Quote(r'\$"', '"', _BRACE_ESCAPES, _BRACE, is_one_line=True),
            _DOUBLE,
            _CHARACTER,
        ),
    ),
    "ruby": _Style(
        "#=\"'`/<%",
        r"#.*|^=begin\b[\s\S]*?(?:^=end\b|\Z)",
        (
            _Quote(r'(?<![$?])(["`])', "TAG", hole=r"#\{"),
            _Quote(r"(?<![$?])'", "'"),
            _Quote(r"<<[~-]?'([A-Z_]{2,40})'", _HEREDOC_END, ""),
            _Quote(r'<<[~-]?"?([A-Z_]{2,40})\b"?', _HEREDOC_END, hole=r"#\{"),
            *(_Quote(rf"%[qQwWirx]?\{left}", rf"\{right}", hole=r"#\{") for left, right in ("()", "[]", "{}")),
            _REGEX,
        ),
    ),
    "php": _Style(
        "#/\"'`<?",
        _SLASHES.replace("//.*", r"(?://|#(?!\[))(?:[^?\n]|\?(?!>))*+") + r"|\?>[\s\S]*?(?:<\?|\Z)",
        (
            _Quote('(["`])', "TAG", hole=r"\{(?=\$)", variable=_NAME),
            _Quote("'", "'"),
            _Quote(r"<<<'(\w{1,40})'", _HEREDOC_END, ""),
            _Quote(r'<<<"?(\w{1,40})"?', _HEREDOC_END, hole=r"\{(?=\$)", variable=_NAME),
        ),
    ),
    "bash": _Style(
        "#\"'<$",
        r"(?<![^\s;])#.*",
        (
            _Quote(r'(?<!\\)"', '"', hole=r"\$[({]", variable=r"\$[\w@*]+"),
            _Quote(r"\$'", "'"),
            _Quote(r"(?<!\\)'", "'", ""),
            _Quote(r"""(?<!<)<<-? ?['"\\]?([A-Z_]{2,40})\b['"]?""", _HEREDOC_END, ""),
        ),
    ),
}
_FAMILIES = {"typescript": "javascript", "tsx": "javascript", "cpp": "c"}
_FORMAT_SPEC = re.compile(r"(?:[^{}]|\{[^{}]{0,200}+\}){0,200}+\}")
_COMMENT_EDGE = re.compile(r"/\*|\*/")


def mask(language: str, text: str) -> str | None:
    """None for a language whose strings are not known here."""
    family = _FAMILIES.get(language, language)
    return _Masker(family, text).run() if family in _STYLES else None


@lru_cache
def _code_pattern(family: str, is_hole: bool) -> re.Pattern[str]:
    style = _STYLES[family]
    quotes = "|".join(f"(?P<q{number}>{quote.start})" for number, quote in enumerate(style.quotes))
    pattern = f"(?=[{re.escape(style.first)}])(?:(?P<comment>{style.comment})|{quotes})"
    return re.compile(pattern + (r"|(?P<mark>[()\[\]{}:])" if is_hole else ""), re.MULTILINE)


@lru_cache
def _string_pattern(quote: _Quote, tag: str) -> re.Pattern[str]:
    parts = {
        "hole": quote.hole,
        "escape": quote.escape,
        "end": quote.end.replace("TAG", re.escape(tag)),
        "variable": quote.variable,
        "cut": r"(?=\n)|\Z" if quote.is_one_line else r"\Z",
    }
    return re.compile("|".join(f"(?P<{name}>{part})" for name, part in parts.items() if part))


class _Masker:
    def __init__(self, family: str, text: str) -> None:
        self._family, self._style, self._text = family, _STYLES[family], text
        self._pieces: list[str] = []
        self._at = 0

    def run(self) -> str:
        if self._family == "php":
            self._hide(max(self._text.find("<?"), 0), " ")
        self._code(0)
        return "".join(self._pieces)

    def _keep(self, end: int) -> None:
        self._pieces.append(self._text[self._at : end])
        self._at = end

    def _hide(self, end: int, fill: str = FILL, last: str = "") -> None:
        self._pieces.append(fill * (end - self._at - len(last)) + last)
        self._at = end

    def _code(self, nesting: int) -> None:
        """Up to the end of the text, or of the hole that the code is in."""
        pattern, depth = _code_pattern(self._family, nesting > 0), 0
        while found := pattern.search(self._text, self._at):
            self._keep(found.start())
            if found.lastgroup == "comment":
                self._hide(self._comment_end(found), " ")
            elif found.lastgroup != "mark":
                self._string(found, nesting)
            elif depth == 0 and found[0] in ")]}":
                return self._hide(found.end(), last=HOLE_END)
            elif depth == 0 and found[0] == ":" and self._family in ("python", "c_sharp"):
                return self._format_spec()
            else:
                depth += (found[0] in "([{") - (found[0] in ")]}")
                self._keep(found.end())
        return self._keep(len(self._text))

    def _format_spec(self) -> None:
        spec = _FORMAT_SPEC.match(self._text, self._at)
        self._hide(spec.end() if spec else self._at + 1, last=HOLE_END if spec else UNCLOSED)

    def _comment_end(self, found: re.Match[str]) -> int:
        if not (self._style.comments_nest and found[0].startswith("/*")):
            return found.end()
        depth = 0
        for edge in _COMMENT_EDGE.finditer(self._text, found.start()):
            depth += 1 if edge[0] == "/*" else -1
            if depth == 0:
                return edge.end()
        return len(self._text)

    def _string(self, start: re.Match[str], nesting: int) -> None:
        quote = self._style.quotes[int(str(start.lastgroup)[1:])]
        opening = len(self._pieces)
        self._hide(self._at + 1, last=OPEN)
        if not quote.end:
            return self._hide(start.end(), last=CLOSE)
        self._hide(start.end())
        pattern = _string_pattern(quote, next(group for group in reversed(start.groups()) if group is not None))
        while (found := pattern.search(self._text, self._at)) and found.lastgroup != "cut":
            if found.lastgroup == "end":
                return self._hide(found.end(), last=CLOSE)
            if found.lastgroup == "variable":
                self._hide(found.start() + 1, last=HOLE)
                self._hide(found.end(), last=HOLE_END)
            elif found.lastgroup == "hole" and nesting < _MAX_NESTING:
                self._hide(found.start() + 1, last=HOLE)
                self._hide(found.end(), " ")
                self._code(nesting + 1)
            else:
                self._hide(found.end())
        self._pieces[opening] = UNCLOSED
        return self._hide(found.start() if found else len(self._text))
