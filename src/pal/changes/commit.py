"""Committing what Pal applied, and nothing else: no other file, no line of the user's, and no entry of their index."""

import contextlib
import os
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from pal.base.git import child_environment, git, repository_root
from pal.base.text import listed, shorten
from pal.changes.disk import Disk
from pal.sandbox.limits import Limits
from pal.sandbox.process import Finished, Process
from pal.store.events import FileChange

_SUBJECT_WIDTH = 72
_UNDER_WAY = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply")
_FROM_STDIN = ("--pathspec-from-file=-", "--pathspec-file-nul")


class Committed(Struct, frozen=True):
    notes: list[str] = []  # For the user.
    commits: list[str] = []
    reformatted: list[FileChange] = []  # By a hook.


def commit_message(summaries: list[str], paths: list[str]) -> str:
    first, *others = summaries or [f"Update {listed(paths)}"]
    subject = shorten(first, _SUBJECT_WIDTH)
    lines = [f"- {each}" for each in (others if subject == first else summaries)]
    return "\n".join([subject, *([""] * bool(lines)), *lines])


async def commit(disk: Disk, writes: list[FileChange], message: str, seconds: float) -> Committed:
    """A submodule's files get a commit in that submodule. If one repository cannot take its part, none gets any."""
    grouped: dict[Path, list[FileChange]] = defaultdict(list)
    for write in writes:
        if top := repository_root((disk.root / write.path).parent):
            grouped[top].append(write)
    if not grouped or git(disk.root, "--version") is None:
        return Committed()
    repositories = [_Repository(top, disk, part) for top, part in grouped.items()]
    for repository in repositories:
        if obstacle := repository.obstacle():
            return Committed([f"Not committed: {obstacle}."])
    done = [await repository.commit(message, seconds) for repository in repositories if repository.writes]
    return Committed(
        [note for each in done for note in each.notes],
        [name for each in done for name in each.commits],
        [change for each in done for change in each.reformatted],
    )


class _Repository:
    def __init__(self, top: Path, disk: Disk, writes: list[FileChange]) -> None:
        self._top, self._disk = top, disk
        self.writes = {(disk.root / write.path).relative_to(top).as_posix(): write for write in writes}
        self._in_index = self._entries("ls-files", "--stage", "-z")
        ignored = self._git("check-ignore", "-z", "--stdin", stdin="\0".join(f"./{path}" for path in self.writes))
        for path in ignored.split("\0")[:-1]:
            self.writes.pop(path.removeprefix("./"), None)
        self._in_head = self._entries("ls-tree", "-r", "-z", "HEAD")
        # A Pal that was killed here may have announced its new files to git, or committed already.
        nothing = self._git("hash-object", "--stdin").strip()
        for path, write in list(self.writes.items()):
            if path not in self._in_head and self._in_index.get(path) == nothing:
                del self._in_index[path]
            if self._is_in_head(path, write.new) and (write.base_mode is None or write.new is None):
                del self.writes[path]

    def obstacle(self) -> str:
        places = self._git("rev-parse", *(part for name in _UNDER_WAY for part in ("--git-path", name))).splitlines()
        if not places:
            return "git does not accept this repository; `git status` says why"
        if any(os.path.exists(self._top / place) for place in places):
            return "a merge, rebase or cherry-pick is under way"
        shared = [
            write.path
            for path, write in self.writes.items()
            if self._disk.hash_of(write.path) != write.new
            or self._in_index.get(path) != self._in_head.get(path)
            or not self._is_in_head(path, write.base)
        ]
        return f"your own uncommitted changes share {listed(shared)}" if shared else ""

    async def commit(self, message: str, seconds: float) -> Committed:
        new = [path for path in self.writes if path not in self._in_index]
        before, is_done = self._head(), False
        try:
            if new:  # `commit --only` takes just the paths that git has heard of.
                sparse = ["--sparse"] * (self._git("config", "--bool", "core.sparseCheckout").strip() == "true")
                self._git("add", "--intent-to-add", *sparse, *_FROM_STDIN, stdin=_literally(new))
            finished = await self._try(message, seconds)
            if self._head() == before and self._reformatted():  # Formatters fail the run in which they fix something.
                finished = await self._try(message, seconds)
            is_done = self._head() != before
        finally:
            if not is_done:
                self._git("update-index", "--force-remove", "-z", "--stdin", stdin="\0".join(new))
        reformatted = self._reformatted()
        notes = [finished.output.strip()] if finished.output.strip() else []
        if reformatted:
            notes.append(f"A commit hook changed {listed([each.path for each in reformatted])}; Pal has read it again.")
        if not is_done:
            why = finished.stopped or "git or one of its hooks refused"
            return Committed([*notes, f"Not committed: {why}. The files stay as applied."], [], reformatted)
        if reformatted:  # A hook adds its fixes to a temporary index, which leaves the real one behind.
            self._git("restore", "--staged", *_FROM_STDIN, stdin=_literally(self._paths_of(reformatted)))
        name = self._git("rev-parse", "--short", "HEAD").strip()
        return Committed([*notes, f"Committed {name}: {message.splitlines()[0]}"], [name], reformatted)

    async def _try(self, message: str, seconds: float) -> Finished:
        has_identity = bool(self._git("var", "GIT_COMMITTER_IDENT"))
        fallback = {"user.name": "Pal", "user.email": "pal@localhost"}
        lacking = [key for key in fallback if not has_identity and not self._git("config", key)]
        identity = [part for key in lacking for part in ("-c", f"{key}={fallback[key]}")]
        with _file_holding(_literally(list(self.writes))) as paths:
            options = ["--quiet", "--only", f"--pathspec-from-file={paths}", "--pathspec-file-nul", "-m", message]
            program = ["git", *identity, "commit", *options]
            return await Process(program, self._top, child_environment(), Limits()).wait(seconds)

    def _reformatted(self) -> list[FileChange]:
        changed = []
        for write in self.writes.values():
            if write.new and self._disk.hash_of(write.path) not in (write.new, None, "unreadable"):
                now = self._disk.blobs.put(self._disk.read(write.path) or b"")
                changed.append(replace(write, base=write.new, new=now, base_mode=None))
        return changed

    def _paths_of(self, changes: list[FileChange]) -> list[str]:
        wanted = {change.path for change in changes}
        return [path for path, write in self.writes.items() if write.path in wanted]

    def _is_in_head(self, path: str, blob: str | None) -> bool:
        """As it is, or after the path's filters, such as for line ends."""
        if blob is None or path not in self._in_head:
            return blob is None and path not in self._in_head
        data, name = self._disk.blobs.get(blob), self._in_head[path]
        options = ("--no-filters", f"--path={path}")
        return any(self._git("hash-object", "--stdin", option, stdin=data).strip() == name for option in options)

    def _entries(self, *command: str) -> dict[str, str]:
        """The object of each of Pal's paths, from a listing of the index or of a tree."""
        rows = (row.partition("\t") for row in self._git(*command).split("\0"))
        return {path: max(fields.split(), key=len) for fields, _, path in rows if path in self.writes}

    def _head(self) -> str:
        return self._git("rev-parse", "--quiet", "--verify", "HEAD")

    def _git(self, *args: str, stdin: str | bytes = b"") -> str:
        done = git(self._top, *args, stdin=os.fsencode(stdin))
        return os.fsdecode(done.stdout) if done else ""


@contextlib.contextmanager
def _file_holding(text: str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "paths").write_bytes(os.fsencode(text))
        yield Path(folder, "paths")


def _literally(paths: list[str]) -> str:
    return "\0".join(f":(literal){path}" for path in paths)
