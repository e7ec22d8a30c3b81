"""Staged edits as a unified diff that `git apply` takes."""

import difflib
import json
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from pal.base.text import NotTextError, decode, split_lines, valid_unicode
from pal.store.blobs import Blobs
from pal.store.events import FileChange


class FileDiff(Struct, frozen=True):
    path: str
    status: Literal["added", "modified", "deleted"]
    added: int
    removed: int
    patch: str


def diff_of(change: FileChange, blobs: Blobs) -> FileDiff:
    old_name, new_name = _quoted(f"a/{change.path}"), _quoted(f"b/{change.path}")
    mode = "100755" if (change.mode or 0) & 0o100 else "100644"
    header = [f"diff --git {old_name} {new_name}\n"]
    status: Literal["added", "modified", "deleted"] = "modified"
    if change.base is None:
        status, old_name = "added", "/dev/null"
        header.append(f"new file mode {mode}\n")
    elif change.new is None:
        status, new_name = "deleted", "/dev/null"
        header.append(f"deleted file mode {mode}\n")
    try:
        old, new = (_lines(blobs.get(name), change.path) if name else [] for name in (change.base, change.new))
    except NotTextError:
        return FileDiff(
            change.path, status, 0, 0, "".join([*header, f"Binary files {old_name} and {new_name} differ\n"])
        )
    lines = list(_terminated(difflib.unified_diff(old, new, old_name, new_name)))
    added, removed = (sum(line.startswith(sign) for line in lines[2:]) for sign in "+-")
    return FileDiff(change.path, status, added, removed, "".join(header + lines))


def _lines(data: bytes, name: str) -> list[str]:
    file = decode(data, name)
    if file.line_break != "\n":
        return split_lines(file.text)
    mark = file.mark.decode() if file.encoding == "utf-8" else ""
    return split_lines(mark + valid_unicode(file.raw))


def _quoted(name: str) -> str:
    return json.dumps(name, ensure_ascii=False) if '"' in name or "\\" in name else name


def _terminated(lines: Iterator[str]) -> Iterator[str]:
    for line in lines:
        yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"
