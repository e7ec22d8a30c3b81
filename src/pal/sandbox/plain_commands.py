"""Reading the small part of shell syntax whose meaning is certain. Everything else is refused."""

import re

from msgspec import Struct

from pal.base import system

_POSIX_TOKEN = r"""(?x) [ \t]* (?:
    (?P<join> && | \|\| | [|;\n] )
    | (?: (?P<redirect> 2>&1 | 1?>&2 | (?:[12]?>>?|<)[ ]?/dev/null )
        | (?P<word> (?: [\w@%+=:,./^*?\[\]-] | (?<=[\w^])[~\#] | \\[^\n] | '[^'\n]*'
            | "(?: [^"\\$`\n] | \\[^\n] | \$(?=") )*+" )++ )
      ) (?=[ \t\n;|&]|\Z) )"""
# cmd has no single quotes and no `;`, expands % and ! inside quotes, and reads each side of a pipe twice.
_CMD_TOKEN = r"""(?x) [ \t]* (?:
    (?P<join> && | \|\| | \| )
    | (?: (?P<redirect> 2>&1 | 1>&2 | [12]?>[ ]?(?i:nul) )
        | (?P<word> [\w@+=:,./\\*?~\[\]-]++ | "[^"%!^&|<>()\n]*+(?<!\\)" )
      ) (?=[ \t|&]|\Z) )"""
_QUOTED = r"""'([^']*)'|"((?:[^"\\]|\\.)*)"|\\(.)"""


class Word(Struct, frozen=True):
    text: str  # As the program receives it.
    is_glob: bool = False


def is_cmd() -> bool:
    return system.SHELL == "Windows cmd"


def plain_commands(command: str) -> list[list[Word]] | None:
    """The words of each simple command, or None if there may be more to it than that."""
    # In Big5, GBK and Shift JIS locales, the shell may read a backslash or a bar as the end of the letter before it.
    if not command.replace("\n", "").replace("\t", "").isprintable() or re.search(r"[^\0-\x7f][\\|]", command):
        return None
    pattern = re.compile(_CMD_TOKEN if is_cmd() else _POSIX_TOKEN)
    commands: list[list[Word]] = [[]]
    at, end, is_due = 0, len(command.rstrip(" \t")), True
    while at < end:
        token = pattern.match(command, at)
        if not token:
            return None
        at = token.end()
        if token["word"]:
            commands[-1].append(_word(token["word"]))
            is_due = False
        elif not commands[-1]:
            if token["join"] != "\n":
                return None
        elif token["join"]:
            commands.append([])
            is_due = token["join"] not in (";", "\n")
    return None if is_due else [words for words in commands if words]


def _word(source: str) -> Word:
    if is_cmd():
        return Word(source.strip('"'), "*" in source or "?" in source)
    return Word(re.sub(_QUOTED, _unquote, source), any(sign in re.sub(_QUOTED, "", source) for sign in "*?["))


def _unquote(match: re.Match[str]) -> str:
    return re.sub(r'\\([$`"\\])', r"\1", match[2]) if match[2] else match[1] or match[3] or ""
