"""The file system as an isolated command sees it."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from pal.base.git import git, repository_root
from pal.base.home import pal_home
from pal.sandbox.hidden import secrets_outside
from pal.sandbox.layers import Layers

# They hold the sockets of programs that could act for the command, such as Docker and the desktop.
_PRIVATE = (Path("/tmp"), Path("/var/tmp"), Path("/run"), Path("/dev/shm"))
# Build tools fail where they cannot write these. What they write is thrown away.
_CACHES = (".cache", ".npm", ".cargo", ".m2", ".gradle", ".ivy2", ".sbt", ".nuget", ".dotnet", "go/pkg")
_SEARCH_PATHS = ("PATH", "PYTHONPATH", "NODE_PATH", "VIRTUAL_ENV")
_MOST_HOME_FILES = 200


class Mount(Struct, frozen=True):
    at: Path
    options: tuple[str, ...]  # Bubblewrap's, up to the destination.


class Overlay(Struct, frozen=True):
    at: Path
    lower: tuple[Path, ...]  # The bottom one first.
    upper: Path
    work: Path


def mounts_for(
    layers: Layers, secrets: list[str], readable: Sequence[Path], *, with_caches: bool
) -> list[Mount | Overlay]:
    """Parents come before what lies in them. Of two at one place, the later wins."""
    root, home = layers.root, Path(os.path.realpath(os.path.expanduser("~")))
    hidden = secrets_outside(root, home, secrets)
    private = [folder for folder in _PRIVATE if os.path.realpath(folder) == str(folder) and folder.is_dir()]
    needed = [path for path in (*_needed(root), *readable) if set(path.parents).intersection(private)]
    empty = layers.scratch / "empty"
    empty.touch()
    mounts: list[Mount | Overlay] = [
        *(Mount(folder, ("--tmpfs",)) for folder in private),
        *(_read_only(path) for path in dict.fromkeys(needed) if not _is_within(path, [root, home])),
        *_home(home, hidden),
        *(_caches(home, layers) if with_caches else ()),
        _overlay(root, (root, layers.kept, layers.staged), layers.written, layers.scratch / "work"),
        *(
            Mount(path, ("--tmpfs",) if path.is_dir() else ("--ro-bind", str(empty)))
            for path in hidden
            if os.path.realpath(path) == str(path) and path.parent != home and path != root
        ),
    ]
    return sorted(mounts, key=lambda mount: len(mount.at.parts))


def _needed(root: Path) -> Iterator[Path]:
    """What must stay in sight even where it lies in a private folder."""
    if top := repository_root(root):
        yield top
        if (top / ".git").is_file() and (done := git(root, "rev-parse", "--git-common-dir")):
            yield Path(os.path.realpath(root / os.fsdecode(done.stdout.strip())))
    for variable in _SEARCH_PATHS:
        for path in map(Path, filter(os.path.isabs, os.environ.get(variable, "").split(os.pathsep))):
            yield from (path, path.parent) if path.name == "bin" else (path,)
    yield from (Path("/run/current-system"), Path(os.path.realpath("/etc/resolv.conf")))


def _home(home: Path, hidden: list[Path]) -> Iterator[Mount]:
    """A new folder with the old one's entries, so that credentials are absent and tools can add their settings."""
    if home == home.parent or not home.is_dir():
        return
    yield Mount(home, ("--tmpfs",))
    with contextlib.suppress(OSError):
        entries = sorted(set(home.iterdir()).difference(hidden))
        for entry in entries:
            if entry.is_symlink():
                yield Mount(entry, ("--symlink", os.readlink(entry)))
            elif entry.is_dir():
                yield _read_only(entry)
        files = [entry for entry in entries if not entry.is_symlink() and entry.is_file()]
        yield from map(_read_only, files[:_MOST_HOME_FILES])


def _caches(home: Path, layers: Layers) -> Iterator[Overlay]:
    for number, name in enumerate(_CACHES):
        cache = Path(os.path.realpath(home / name))
        if cache.is_dir() and not (layers.root.is_relative_to(cache) or pal_home().is_relative_to(cache)):
            yield _overlay(cache, (cache,), layers.scratch / f"cache-{number}", layers.scratch / f"work-{number}")


def _overlay(at: Path, lower: tuple[Path, ...], upper: Path, work: Path) -> Overlay:
    for folder in (upper, work):
        folder.mkdir(exist_ok=True)
    return Overlay(at, lower, upper, work)


def _read_only(path: Path) -> Mount:
    return Mount(path, ("--ro-bind-try", str(path)))


def _is_within(path: Path, folders: list[Path]) -> bool:
    return any(map(path.is_relative_to, folders))
