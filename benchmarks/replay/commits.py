"""Reading commits, and cutting their changes into the edits that a model would make."""

import difflib
import os
import subprocess
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from pal.base.files import MAX_FILE_BYTES
from pal.base.secrets import is_secret_file
from pal.base.text import NotTextError, decode, split_lines

ABSENT, PLAIN, LINK, SUBMODULE = "000000", "100644", "120000", "160000"


class InexpressibleError(Exception):
    """No sequence of tool calls can make this change."""


class Change(Struct, frozen=True):
    """A path is None where the file does not exist. Texts are as a model sees them, except that of a new file."""

    old_path: str | None
    new_path: str | None
    before: str
    after: str


class Commit(Struct, frozen=True):
    id: str
    changes: list[Change]


class Edit(Struct, frozen=True, dict=True):
    """`head + old + tail` is the file before the edit."""

    head: str
    old: str
    new: str
    tail: str

    @cached_property
    def text(self) -> str:
        return self.head + self.old + self.tail

    @cached_property
    def expected(self) -> str:
        return self.head + self.new + self.tail

    def widened(self) -> "Edit":
        """With one more line on each side."""
        start = self.head.rfind("\n", 0, -1) + 1
        end = found if (found := self.tail.find("\n", 1)) >= 0 else len(self.tail)
        above, below = self.head[start:], self.tail[:end]
        return Edit(self.head[:start], above + self.old + below, above + self.new + below, self.tail[end:])


def git(repository: Path, *args: str) -> bytes:
    return subprocess.run(["git", "-C", repository, *args], check=True, capture_output=True).stdout


def latest_commits(repository: Path, count: int, skip: int, left_out: Counter[str]) -> list[Commit]:
    commits: list[Commit] = []
    for commit in git(repository, "rev-list", "--no-merges", "--min-parents=1", "HEAD").decode().split():
        if len(commits) == skip + count:
            break
        try:
            commits.append(Commit(commit, _changes(repository, commit)))
        except InexpressibleError as reason:
            if len(commits) >= skip:
                left_out[str(reason)] += 1
    return commits[skip:]


def _changes(repository: Path, commit: str) -> list[Change]:
    listing = git(repository, "diff-tree", "-r", "-z", "-M", "--no-commit-id", commit)
    fields, changes = map(os.fsdecode, listing.split(b"\0")[:-1]), []
    for header in fields:
        old_mode, new_mode, old_blob, new_blob, status = header[1:].split()
        paths = [next(fields) for _ in range(2 if status.startswith("R") else 1)]
        if LINK in (old_mode, new_mode) or SUBMODULE in (old_mode, new_mode):
            raise InexpressibleError("symlink" if LINK in (old_mode, new_mode) else "submodule")
        if new_mode not in (ABSENT, PLAIN if old_mode == ABSENT else old_mode):
            raise InexpressibleError("file mode")
        if any(map(is_secret_file, paths)):
            raise InexpressibleError("secret file name")
        old_path, new_path = None if old_mode == ABSENT else paths[0], None if new_mode == ABSENT else paths[-1]
        if new_path is None or old_blob == new_blob:
            changes.append(Change(old_path, new_path, "", ""))
        else:
            before = git(repository, "cat-file", "blob", old_blob) if old_path else None
            changes.append(Change(old_path, new_path, *_texts(before, git(repository, "cat-file", "blob", new_blob))))
    if not changes:
        raise InexpressibleError("empty commit")
    return changes


def _texts(before: bytes | None, after: bytes) -> tuple[str, str]:
    if max(len(before or b""), len(after)) > MAX_FILE_BYTES:
        raise InexpressibleError("file too large")
    try:
        old, new = decode(before or b"", "").text, decode(after, "").text
        if before is None:
            return "", after.decode()
    except (NotTextError, UnicodeDecodeError) as error:
        raise InexpressibleError("binary content") from error
    if old == new:
        raise InexpressibleError("only line ends or encoding")
    return old, new


def edits_of(change: Change, context: int) -> Iterator[Edit]:
    """From top to bottom, each on the result of the last. Uniqueness is literal, so the matcher has no say in it."""
    if change.old_path is None or not change.before.strip():
        return
    before, after = split_lines(change.before), split_lines(change.after)
    for group in difflib.SequenceMatcher(None, before, after).get_grouped_opcodes(context):
        (_, old_from, _, new_from, _), (_, _, old_to, _, new_to) = group[0], group[-1]
        head, tail = "".join(after[:new_from]), "".join(before[old_to:])
        old, new = "".join(before[old_from:old_to]), "".join(after[new_from:new_to])
        if not (old and new) and head:  # A bare insertion or deletion is anchored on the line above.
            above = after[new_from - 1]
            head, old, new = head.removesuffix(above), above + old, above + new
        if not (old and new) and tail:
            below = before[old_to]
            old, new, tail = old + below, new + below, tail.removeprefix(below)
        if old.endswith("\n") and new.endswith("\n"):  # Models seldom quote the last line's end.
            old, new, tail = old[:-1], new[:-1], "\n" + tail
        edit = Edit(head, old, new, tail)
        while (edit.head or edit.tail) and not (edit.old.strip() and _occurs_once(edit.old, edit.text)):
            edit = edit.widened()
        yield edit


def _occurs_once(part: str, text: str) -> bool:
    return text.find(part) == text.rfind(part)
