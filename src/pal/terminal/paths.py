"""Paths as people type them, and as terminals paste a file that is dropped on the window."""

import os
import re
import shlex
from urllib.parse import urlsplit

_LONGEST = 20_000


def words_of(text: str) -> list[str]:
    """As a shell splits them. An apostrophe that opens nothing is just a letter."""
    lexer = shlex.shlex(text, posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", "" if os.name == "nt" else "\\"
    try:
        return list(lexer)
    except ValueError:
        return text.split()


def dropped(text: str) -> list[str]:
    """The files, if the text is nothing but their full paths."""
    if len(text) < _LONGEST:
        for words in ([text.strip()], text.strip().splitlines(), words_of(text)):
            paths = [os.path.expanduser(_from_url(word)) for word in words]
            if paths and all(os.path.isabs(path) and os.path.isfile(path) for path in paths):
                return paths
    return []


def mention(path: str) -> str:
    return f'@"{path}"' if re.search(r"\s|[.,;:!?)]$", path) else f"@{path}"


def with_leading_file_attached(line: str) -> str:
    """Where the terminal typed a dropped path, and did not mark it as a paste."""
    if files := dropped(line):
        return " ".join(map(mention, files))
    first = re.match(r"""'[^']+'|"[^"]+"|(?:\\.|\S)+""", line)
    files = dropped(first[0]) if first and "." in os.path.basename(first[0]) else []  # And not /usr/bin/env.
    return mention(files[0]) + line[first.end() :] if first and files else line


def is_command(line: str) -> bool:
    """Or a slip for one. A path or a route is neither."""
    return line.startswith("/") and not re.match(r"/[^/\s]+/\S", line) and with_leading_file_attached(line) == line


def _from_url(word: str) -> str:
    if not word.startswith("file://"):
        return word
    from urllib.request import url2pathname

    return url2pathname(urlsplit(word).path)
