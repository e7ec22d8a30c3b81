"""Taking some of the staged edits back: whole files, or hunks of one."""

import fnmatch
from collections.abc import Sequence

from msgspec.structs import replace

from pal.base.errors import UsageError, did_you_mean
from pal.base.text import NotTextError, listed, plural
from pal.changes.hunks import compare
from pal.changes.ledger import renames
from pal.changes.workspace import Workspace
from pal.store.parts import FileChange


def without_files(workspace: Workspace, patterns: Sequence[str]) -> list[FileChange]:
    """Each pattern is a file, a folder or a glob. The two halves of a rename go together."""
    paths = {path for pattern in patterns for path in _matching(workspace, pattern)}
    for path, source in renames(workspace.staged).items():
        if not paths.isdisjoint((path, source.path)):
            paths |= {path, source.path}
    # Without its target, a moved file must not stay overwritten at its old place.
    while origins := {workspace.staged[path].origin or "" for path in paths} & workspace.staged.keys() - paths:
        paths |= origins
    for kept in (path for path, change in workspace.staged.items() if change.new and path not in paths):
        if clash := [path for path in paths if f"{kept}/".startswith(f"{path}/") or path.startswith(f"{kept}/")]:
            raise UsageError(f"{kept} takes the place of {clash[0]}. Reject the two together.")
    return [FileChange(path, workspace.staged[path].base, workspace.staged[path].base) for path in sorted(paths)]


def without_hunks(workspace: Workspace, pattern: str, numbers: Sequence[int]) -> list[FileChange]:
    paths = _matching(workspace, pattern)
    if len(paths) > 1:
        raise UsageError(f"Hunks are numbered within one file, and that names {listed(paths)}.")
    change = workspace.staged[paths[0]]
    source = renames(workspace.staged).get(change.path, change)
    before, after = (workspace.blobs.get(name) if name else b"" for name in (source.base, change.new))
    try:
        comparison = compare(before, after, change.path)
    except NotTextError as error:
        raise UsageError(f"{change.path} is binary, and has no hunks. Reject the whole file.") from error
    if wrong := [number for number in numbers if not 1 <= number <= len(comparison.hunks)]:
        raise UsageError(f"{change.path} has {plural(len(comparison.hunks), 'hunk')}, so there is no hunk {wrong[0]}.")
    if not (source.base and change.new):  # Its one hunk is the file's coming or going.
        return without_files(workspace, paths)
    return [replace(change, new=workspace.blobs.put(comparison.without(numbers)))]


def _matching(workspace: Workspace, pattern: str) -> list[str]:
    staged = workspace.staged
    if pattern in staged:
        return [pattern]
    name = workspace.resolve(pattern)
    found = [path for path in staged if name in (".", path) or path.startswith(f"{name}/")]
    if found := found or [path for path in staged if fnmatch.fnmatchcase(path, name)]:
        return found
    raise UsageError(f"{pattern} has no staged edits.{did_you_mean(name, staged) or ' `pal diff` shows them.'}")
