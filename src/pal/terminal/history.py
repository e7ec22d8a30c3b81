"""What was typed in a folder, for the arrow keys and for search. It never holds a key."""

import contextlib
import json
import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from prompt_toolkit.history import History

from pal.base.errors import PalError
from pal.base.files import MEGABYTE, digest, read_file, replace_file
from pal.base.home import home_folder
from pal.models.providers import PROVIDERS

MOST_ENTRIES = 1000
LONGEST_ENTRY = 20_000  # Characters.
_SLACK = 200


def without_keys(line: str, hide: Callable[[str], str]) -> str:
    """After /key, a slip for it or a setting of that name, anything but a provider may be one."""
    providers = "|".join(PROVIDERS)
    if given := re.match(rf"(?i)\s*/(?:k\w{{1,3}}|api\W?key)\b(\s+(?:{providers})(?!\S))?|/\w+\s+keys\.\w+", line):
        return given[0]
    return hide(re.sub(r"(?i)([?&](?:api_?)?(?:key|token)=)[^&\s]+", r"\1...", line))


class FolderHistory(History):
    def __init__(self, folder: Path, hide: Callable[[str], str]) -> None:
        super().__init__()
        self._path, self._hide = home_folder("history") / f"{digest(os.fsencode(folder))[:16]}.jsonl", hide

    def load_history_strings(self) -> Iterable[str]:
        entries = []
        with contextlib.suppress(PalError, OSError):
            lines = (read_file(self._path, limit=200 * MEGABYTE) or b"").splitlines(keepends=True)
            if len(lines) > MOST_ENTRIES + _SLACK:
                replace_file(self._path, b"".join(lines[-MOST_ENTRIES:]), 0o600)
            for line in lines[-MOST_ENTRIES:]:
                with contextlib.suppress(ValueError):  # A crash may have torn one.
                    entries.append(json.loads(line))
        return [entry for entry in reversed(entries) if isinstance(entry, str)]

    def append_string(self, string: str) -> None:
        if string.strip() and self.get_strings()[-1:] != [string]:
            super().append_string(without_keys(string, self._hide))

    def store_string(self, string: str) -> None:
        """On disk, a run of letters and digits counts as a key unless it is a commit's hash."""
        if len(string) <= LONGEST_ENTRY:
            string = re.sub(
                r"\b(?![0-9a-f]{40}\b)(?=(?:[A-Za-z]*\d){3})(?=\d*[A-Za-z])[A-Za-z\d]{24,}\b", "...", string
            )
            private = lambda name, flags: os.open(name, flags, 0o600)  # noqa: E731
            with contextlib.suppress(OSError), open(self._path, "ab", opener=private) as file:
                file.write(json.dumps(string).encode() + b"\n")
