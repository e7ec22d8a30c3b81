"""The syntax errors that an edit adds to a file."""

import re
from collections import Counter
from collections.abc import Callable
from functools import partial
from itertools import accumulate, pairwise

from pal.base.files import MEGABYTE
from pal.base.problems import Problem
from pal.changes.parsing.faults import Fault, Scan
from pal.documents.formats import suffix_of
from pal.index.languages import language_of

MAX_PROBLEMS = 3
MAX_CHARACTERS = 10 * MEGABYTE  # A larger file is not checked.
MAX_SECONDS = 10  # Nor is one that takes longer, or crashes its parser.
# Past any of these a parser may be slow or overflow its stack, so it runs in a child process.
MAX_IN_PLACE_CHARACTERS = 64 * 1024
MAX_IN_PLACE_LINE = 1000
MAX_IN_PLACE_DEPTH = 16

_DATA = {"json", "jsonc", "jsonl", "ndjson", "ipynb", "webmanifest", "code-workspace", "yaml", "yml", "toml"}


def new_syntax_errors(path: str, before: str | None, after: str) -> list[Problem]:
    """`before` is None for a new file. A file that cannot be checked has no errors."""
    is_known = language_of(path) is not None or suffix_of(path) in _DATA
    is_scaffold = "{{" in path  # Cookiecutter and its like fill in both names and contents.
    if not is_known or is_scaffold or after == before or max(len(after), len(before or "")) > MAX_CHARACTERS:
        return []
    job = (path, before or "", after)
    if _is_tame(after) and _is_tame(before or ""):
        return _check(job)
    from pal.base.workers import WorkerError, run_apart

    try:
        return run_apart(_check, job, MAX_SECONDS)
    except (WorkerError, OSError):
        return []


def _is_tame(text: str) -> bool:
    if len(text) > MAX_IN_PLACE_CHARACTERS or max(map(len, text.split("\n"))) > MAX_IN_PLACE_LINE:
        return False
    depths = accumulate(re.findall(r"[()\[\]{}]", text), _deeper, initial=0)
    return max(depths) <= MAX_IN_PLACE_DEPTH


def _deeper(depth: int, bracket: str) -> int:
    return depth + 1 if bracket in "([{" else max(depth - 1, 0)


def _check(job: tuple[str, str, str]) -> list[Problem]:
    path, before, after = job[0], *(text.encode(errors="replace").decode() for text in job[1:])
    scan = _scanner(path, before)
    try:
        faults = scan(after, False).faults
        if faults and before.strip() and (old := scan(before, True)).faults:
            faults = _added(old, before.split("\n"), scan(after, True), after.split("\n"))
    except (RecursionError, MemoryError):
        return []
    last_line = after.rstrip().count("\n") + 1
    messages = {min(fault.line, last_line): fault.message for fault in reversed(faults)}
    lines = dict.fromkeys(min(fault.line, last_line) for fault in faults)
    return [Problem("syntax", line, messages[line]) for line in lines][:MAX_PROBLEMS]


def _scanner(path: str, before: str) -> Callable[[str, bool], Scan]:
    """A function of a text, and of whether to look past the first error."""
    language = language_of(path)
    if language is None:
        from pal.changes.parsing.data import scan_data

        return partial(scan_data, path, before)
    if language.name == "python":
        from pal.changes.parsing.python import scan_python

        return scan_python
    from pal.changes.parsing.grammars import scan_with_grammar

    return partial(scan_with_grammar, language, not before)


def _added(old: Scan, old_lines: list[str], new: Scan, new_lines: list[str]) -> list[Fault]:
    """The first fault that no old one accounts for. In a broken file, those after it are mostly its echoes."""
    removed, written = _changed(old_lines, new_lines), _changed(new_lines, old_lines)
    kept = Counter(_identity(fault, old_lines) for fault in old.faults)
    unmatched = []
    for fault in new.faults:
        if kept[identity := _identity(fault, new_lines)] > 0:
            kept[identity] -= 1
        else:
            unmatched.append(fault)
    # An error stays old when its line is edited without mending it.
    reworded = Counter(
        _gist(fault)
        for fault in old.faults
        if kept[_identity(fault, old_lines)] > 0 and (fault.is_certain or _touches(fault, removed))
    )
    for fault in unmatched:
        if reworded[_gist(fault)] > 0:
            reworded[_gist(fault)] -= 1
        # Far from the edit, a fault is mostly an old one that was hidden, or a parser recovering in another way.
        elif _touches(fault, written) or (fault.is_certain and old.is_complete):
            return [fault]
    return []


def _changed(lines: list[str], others: list[str]) -> set[int]:
    """The numbers of the lines that follow another line than they do in `others`. Unlike a diff, this is linear."""
    known = set(pairwise(["", *others]))
    return {number for number, pair in enumerate(pairwise(["", *lines]), 1) if pair not in known}


def _touches(fault: Fault, lines: set[int]) -> bool:
    return fault.line in lines or fault.line - 1 in lines


def _identity(fault: Fault, lines: list[str]) -> tuple[str, str]:
    return _gist(fault), lines[fault.line - 1].strip() if fault.line <= len(lines) else ""


def _gist(fault: Fault) -> str:
    return re.sub(r"\d+", "", fault.message)
