"""Which files import which, for the whole project. Only what an edit could have changed is resolved again."""

import contextlib
import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from pal.base.errors import PalError
from pal.base.files import replace_file
from pal.index.facts import names_of
from pal.index.imports import family_of, specs_in
from pal.index.kinds import Kind
from pal.index.packages import is_manifest
from pal.index.records import File

if TYPE_CHECKING:
    from pal.index.view import View

_FILE = "links-1.msgpack"
_BY_PACKAGE = ("go", "java")  # Files of one package use each other with no import.
# The grammar does not look inside a macro, such as one that puts modules behind a feature.
_IN_MACRO = re.compile(r"(?m)^[ \t]+(?:pub(?:\([\w :]+\))? )?(?:mod (\w+)|use ((?:crate|self|super)::[^;]{1,2000}));")


class Links(Struct, frozen=True, dict=True):
    versions: list[int] = []  # Of the index that they were read from.
    digests: dict[str, str] = {}
    targets: dict[str, list[str]] = {}

    def imports(self, path: str) -> list[str]:
        return self.targets.get(path, [])

    def importers(self, path: str) -> list[str]:
        return self._importers.get(path, [])

    def dependants(self, paths: Iterable[str]) -> dict[str, int]:
        """All that import these, directly or not, each with how many steps away it is. The nearest come first."""
        steps = dict.fromkeys(paths, 0)
        for path in (reached := list(steps)):
            for importer in self._importers.get(path, ()):
                if importer not in steps:
                    steps[importer] = steps[path] + 1
                    reached.append(importer)
        return {path: count for path, count in steps.items() if count}

    @cached_property
    def _importers(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path, targets in self.targets.items():
            for target in targets:
                found[target].append(path)
        return found


def stored_links(folder: Path) -> Links:
    with contextlib.suppress(OSError, msgspec.DecodeError):
        return msgspec.msgpack.decode((folder / _FILE).read_bytes(), type=Links)
    return Links()


def current_links(view: "View", folder: Path) -> Links:
    # A rebuilt index counts its versions from the start again, but has a new listing.
    old = stored_links(folder)
    versions = [*(view.facts.note("versions", list[int]) or []), view.facts.note("listed_at", int) or 0]
    if old.versions == versions and old.digests:
        return old
    files = {file.path: file for file in view.files().values() if file.kind <= Kind.TEST or is_manifest(file.path)}
    digests = {path: file.digest[:12] for path, file in sorted(files.items())}
    code = [path for path in digests if family_of(path)]
    due, packages = _due(view, old, digests), _Packages(view, [files[path] for path in code])
    due_packages = {_package_of(path) for path in due if family_of(path) in _BY_PACKAGE}
    targets = {
        path: _targets_of(files[path], view, packages)
        if path in due or (due_packages and _package_of(path) in due_packages)
        else old.imports(path)
        for path in code
    }
    links = Links(versions, digests, {path: found for path, found in targets.items() if found})
    with contextlib.suppress(OSError, PalError):  # It is only a cache.
        replace_file(folder / _FILE, msgspec.msgpack.encode(links), None)
    return links


def with_absent(view: "View", links: Links, absent: Collection[str]) -> Links:
    """With the imports that lead to files which are deleted, empty or still to be written. The view has stand-ins."""
    targets = dict(links.targets)
    for file in _naming(view, absent, len(links.digests)):
        found = {target for spec in view.symbols(file.key).imports for target in view.resolve(file.path, spec)}
        targets[file.path] = [*links.imports(file.path), *sorted(found.intersection(absent))]
    return replace(links, targets=targets)


def _naming(view: "View", paths: Iterable[str], most: int) -> Iterable[File]:
    """The files with an import that could mean one of these."""
    names = dict.fromkeys((name for path in paths for name in (*names_of(path), *path.lower().split("/")) if name), 1.0)
    return view.files([hit.key for hit in view.match("files", "imports", names, most + 1, flat=True)]).values()


def _due(view: "View", old: Links, digests: dict[str, str]) -> set[str]:
    changed = {path for path in digests.keys() | old.digests.keys() if digests.get(path) != old.digests.get(path)}
    if not old.digests or any(map(is_manifest, changed)):
        return set(digests)
    come_or_gone = digests.keys() ^ old.digests.keys()
    naming = (file.path for file in _naming(view, come_or_gone, len(digests)))
    return {*changed, *naming, *(each for path in come_or_gone for each in old.importers(path))}


def _package_of(path: str) -> str:
    return re.sub(r"(^|/)src/test/", r"\1src/main/", posixpath.dirname(path))


class _Packages:
    def __init__(self, view: "View", files: list[File]) -> None:
        self._view = view
        self._files: dict[str, list[File]] = defaultdict(list)
        self._homes: dict[str, dict[str, list[str]]] = {}
        for file in files:
            self._files[_package_of(file.path)].append(file)

    def homes(self, path: str) -> dict[str, list[str]]:
        """The files of its package that define each name."""
        if (package := _package_of(path)) not in self._homes:
            homes = self._homes[package] = defaultdict(list)
            for file in (each for each in self._files[package] if each.kind == Kind.SOURCE):
                for each in self._view.symbols(file.key).definitions:
                    if each.is_container or file.path.endswith(".go"):
                        homes[each.short_name].append(file.path)
        return self._homes[package]


def _targets_of(file: File, view: "View", packages: _Packages) -> list[str]:
    symbols = view.symbols(file.key)
    specs, family = set(symbols.imports), family_of(file.path)
    if family == "rust":
        for module, used in _IN_MACRO.findall(view.read(file.path)):
            specs.update(specs_in("rust", f"self::{module}" if module else used))
    found = {target for spec in specs for target in view.resolve(file.path, spec)}
    if family in _BY_PACKAGE:
        # Java names a class in many ways that are no call.
        names = set(re.findall(r"\b[A-Z]\w+", view.read(file.path))) if family == "java" else symbols.references.keys()
        homes = packages.homes(file.path)
        found |= {homes[name][0] for name in names & homes.keys() if len(homes[name]) == 1}
    return sorted(found - {file.path})
