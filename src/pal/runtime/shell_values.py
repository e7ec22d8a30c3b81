"""Placeholders in a command. Each becomes a variable, so that no value is ever read as shell syntax."""

import re

from pal.base.errors import PalError
from pal.runtime.placeholders import PLACEHOLDER, substituted

_READS_AGAIN = re.compile(
    r"(?<![\w./-])(eval|(?:/\S+/)?(?:ba|da|z|k)?sh\s+-\w*c|(?:python[\d.]*|perl|node|ruby)\s+-[ce])\s"
)
_HEREDOC = re.compile(r"""<<-?[ \t]*(['"\\]?)(\w+)['"]?[^\n]*\n""")
_SPELLED = {"'": "'\"${%s}\"'", '"': "${%s}", "": '"${%s}"'}


def with_variables(command: str) -> tuple[str, dict[str, str]]:
    """The command, and the placeholder that each of its new variables stands for."""
    paths: dict[str, str] = {}
    blanked = PLACEHOLDER.sub(lambda found: "_" * len(found[0]), command)

    def variable(found: re.Match[str]) -> str:
        before = blanked[: found.start()]
        quote, word = _place_at_end_of(before)
        if (again := _READS_AGAIN.search(before, max(word - 40, 0))) and not before[again.end() : word].strip():
            raise PalError(f"{found[0]} would be run as code by `{again[1]}`. Pass it as an argument, or in env.")
        paths[name := f"PAL_VALUE_{len(paths) + 1}"] = found[1]
        return _SPELLED[quote] % name

    return substituted(command, variable), paths


def _place_at_end_of(text: str) -> tuple[str, int]:
    """The quote that is open there, and where the word began. A mistake here can misquote a value, but not run it."""
    quotes, word, at = [""], 0, 0
    for opening in _HEREDOC.finditer(text):
        if not re.search(rf"(?m)^\t*{opening[2]}$", text[opening.end() :]):
            if opening[1]:
                raise PalError("A quoted here-document cannot take a placeholder. Leave its quotes out.")
            return '"', len(text)
    while at < len(text):
        char, quote = text[at], quotes[-1]
        if quote == "'":
            quotes[-1] = "" if char == "'" else quote
        elif char == "\\":
            at += 1
        elif text.startswith("$(", at):
            quotes.append("")
        elif char == quote or (char in "'\"" and not quote):
            quotes[-1] = "" if quote else char
        elif char == ")" and not quote and len(quotes) > 1:
            quotes.pop()
        elif char == "#" and not quote and at == word:
            at = word = text.find("\n", at) + 1 or len(text)
            continue
        elif char.isspace() and not quote:
            word = at + 1
        at += 1
    return quotes[-1], word
