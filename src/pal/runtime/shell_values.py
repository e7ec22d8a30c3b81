"""Placeholders in a command. Each becomes a variable, so that no value is ever read as shell syntax."""

import re

from pal.base.errors import PalError
from pal.runtime.placeholders import PLACEHOLDER, substituted

_INTERPRETER = r"(?<![\w.-])((?:ba|da|z|k)?sh|python[\d.]*|perl|node|ruby|php)"
_READS_AGAIN = re.compile(rf"({_INTERPRETER}(?:\s+-\w+)*\s+-\w*[cer]|(?<![\w.-])(?:eval|trap|awk))\s")
_READS_ITS_INPUT = re.compile(
    rf"{_INTERPRETER}(?:[ \t]+-\w*)*[ \t]*<<|\|\s*(?:/\S+/)?{_INTERPRETER}(?:[ \t]+-\w*)*[ \t]*(?:$|[\n;&|)>])"
)
_USE_ENV = "Pass it as an argument, or in `env`, and read it from there."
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
            raise PalError(f"{found[0]} would be run as code by `{again[1]}`. {_USE_ENV}")
        if fed := _READS_ITS_INPUT.search(blanked):
            raise PalError(f"{found[0]} could be run as code by `{fed[1] or fed[2]}`. {_USE_ENV}")
        paths[name := f"PAL_VALUE_{len(paths) + 1}"] = found[1]
        return _SPELLED[quote] % name

    return substituted(command, variable), paths


def _place_at_end_of(text: str) -> tuple[str, int]:
    """The quote that is open there, and where the word began. A mistake here can misquote a value, but not run it."""
    quotes, word, at = [""], 0, 0
    for opening in _HEREDOC.finditer(text):
        if not re.search(rf"(?m)^\t*{opening[2]}$", text[opening.end() :]):
            if opening[1]:
                raise PalError(f"A quoted here-document cannot take a placeholder. {_USE_ENV}")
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
