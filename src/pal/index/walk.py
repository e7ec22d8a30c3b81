"""Which files belong to a project: those that .gitignore and .palignore leave in."""

import fnmatch
import functools
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from pal.base.errors import PalError
from pal.base.files import MEGABYTE, read_file
from pal.base.git import git, repository_root
from pal.base.home import is_pals_own, pal_home
from pal.base.text import decode, valid_unicode

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

# Left out even where nobody wrote an ignore file, unless git tracks them.
CLUTTER = (
    ".git",
    ".hg",
    ".svn",
    ".venv",
    ".tox",
    "node_modules",
    "site-packages",
    "__pycache__",
    ".mypy_cache",
    ".pytest_cache",
    ".ruff_cache",
    ".hypothesis",
    ".coverage",
)
IGNORE_FILES = (".gitignore", ".palignore")

Rules = list[tuple[str, "GitIgnoreSpec"]]  # Each with the folder that it governs.


def list_files(root: Path) -> list[str]:
    """Sorted, relative, with forward slashes. Links and special files are listed, but never entered."""
    paths = _from_git(root) or _from_disk(root, "", [])
    home = pal_home()
    if is_pals_own(root, root):
        return []
    own = f"{home.relative_to(root).as_posix()}/" if home.is_relative_to(root) else "/"
    return sorted({path for path in paths if not path.startswith(own) and valid_unicode(path) == path})


def matching(glob: str, files: list[str]) -> list[str]:
    """A folder's name stands for everything in it, and `*` crosses folders."""
    pattern = glob.removeprefix("./").replace("**/", "*").rstrip("/")
    patterns = ["*"] if pattern in ("", ".") else [pattern, f"{pattern}/*", f"*/{pattern}"]
    return [path for path in files if any(fnmatch.fnmatchcase(path, each) for each in patterns)]


def unignored_folders(root: Path, folders: list[str]) -> list[str]:
    """Those of the folders, each with a final slash, in which a new file would be listed."""
    home = pal_home()
    folders = [folder for folder in folders if valid_unicode(folder) == folder and root / folder != home]
    ignored = Ignoring(root, _reader(root)).among(folders)
    return [folder for folder in folders if folder not in ignored]


class Ignoring:
    """Judges paths that need not be on disk, by ignore files that need not be either."""

    def __init__(self, root: Path, read: Callable[[str], bytes | None]) -> None:
        self._root = root
        self._rules_in = functools.cache(lambda folder: _rules_from(folder, IGNORE_FILES, read))

    def among(self, paths: list[str]) -> set[str]:
        """A folder ends in a slash. The folders above each path are taken not to be ignored."""
        verdicts = {path: self._verdict(path) for path in paths}
        ignored = {path for path, verdict in verdicts.items() if verdict}
        open_cases = [f"./{path}" for path, verdict in verdicts.items() if verdict is None]
        if not (open_cases and repository_root(self._root)):
            return ignored
        # Git has more rules: those above the project, and the user's own. If they hide all of it, Pal goes by its own.
        done = git(self._root, "check-ignore", "-z", "--stdin", stdin=os.fsencode("\0".join([".", *open_cases])))
        by_git = set(os.fsdecode(done.stdout).split("\0")) if done else set()
        return ignored if "." in by_git else ignored | {path.removeprefix("./") for path in by_git}

    def _verdict(self, path: str) -> bool | None:
        *folders, name = path.removesuffix("/").split("/")
        above = ["".join(f"{part}/" for part in folders[:depth]) for depth in range(len(folders) + 1)]
        return name in CLUTTER or _verdict(path, [rule for folder in above for rule in self._rules_in(folder)])


def _from_git(root: Path) -> list[str]:
    """Far quicker than walking. Empty where git does not know the folder, or ignores all of it."""
    if repository_root(root) is None:
        return []
    clutter = [f"--exclude={name}" for name in CLUTTER]
    done = git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--stage", "-t", *clutter)
    if done is None or done.returncode:
        return []
    paths = []
    for line in os.fsdecode(done.stdout).split("\0")[:-1]:
        path = line[2:] if line[0] == "?" else line.partition("\t")[2]
        if path.endswith("/") or (line[0] != "?" and line.startswith("160000", 2)):  # A repository inside this one.
            inner = path.rstrip("/")
            if inner != "." and os.path.exists(root / inner / ".git"):
                paths += [f"{inner}/{name}" for name in _from_git(root / inner)]
        else:
            paths.append(path)
    folders = {""} | {path.removesuffix(".palignore") for path in paths if path.endswith("/.palignore")}
    rules = [rule for folder in sorted(folders) for rule in _rules_in(root, folder, (".palignore",))]
    return [path for path in paths if not _is_ignored(path, rules)] if rules else paths


def _from_disk(root: Path, folder: str, inherited: Rules) -> Iterator[str]:
    try:
        entries = list(os.scandir(root / folder))
    except OSError:
        return
    rules = inherited + _rules_in(root, folder, tuple(sorted(e.name for e in entries if e.name in IGNORE_FILES)))
    for entry in entries:
        path = folder + entry.name + ("/" if entry.is_dir(follow_symlinks=False) else "")
        if entry.name in CLUTTER or _is_ignored(path, rules):
            continue
        if path.endswith("/"):
            yield from _from_disk(root, path, rules)
        else:
            yield path


def _reader(root: Path) -> Callable[[str], bytes | None]:
    return lambda path: read_file(root / path, limit=MEGABYTE)


def _rules_in(root: Path, folder: str, names: tuple[str, ...]) -> Rules:
    return _rules_from(folder, names, _reader(root))


def _rules_from(folder: str, names: tuple[str, ...], read: Callable[[str], bytes | None]) -> Rules:
    rules: Rules = []
    for name in names:
        try:
            text = decode(read(folder + name) or b"", name).text
        except PalError:
            continue
        if text:
            from pathspec import GitIgnoreSpec

            rules.append((folder, GitIgnoreSpec.from_lines(filter(_is_pattern, text.split("\n")))))
    return rules


def _is_pattern(line: str) -> bool:
    """Git skips a malformed line, where pathspec would refuse the whole file."""
    from pathspec import GitIgnoreSpec

    try:
        GitIgnoreSpec.from_lines([line])
    except (ValueError, re.error):
        return False
    return True


def _is_ignored(path: str, rules: Rules) -> bool:
    return bool(_verdict(path, rules))


def _verdict(path: str, rules: Rules) -> bool | None:
    """None where no rule speaks of it."""
    for folder, spec in reversed(rules):
        if path.startswith(folder) and (verdict := spec.check_file(path[len(folder) :]).include) is not None:
            return verdict
    return None
