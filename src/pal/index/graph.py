"""The code graph. References are matched by name, without types, so the likeliest come first."""

import posixpath
import re
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from pal.base.errors import PalError, did_you_mean
from pal.base.text import plural, shorten
from pal.index.facts import names_of
from pal.index.imports import family_of, keys_of_spec, module_parts
from pal.index.kinds import Kind
from pal.index.records import File
from pal.index.symbols import Definition
from pal.index.view import View
from pal.index.words import terms_in

Relation = Literal["definition", "callers", "callees", "imports", "importers"]
_MOST_FILES, _MOST_READ = 5000, 200
_MOST_NAMESAKES = 3  # A callee with more is named without a place: any one would be a guess.


class Place(Struct, frozen=True):
    """`path` is empty for what lies outside the project, or cannot be told from its namesakes."""

    path: str
    line: int
    name: str
    end: int | None = None  # Of a definition.


class Related(Struct, frozen=True):
    places: list[Place]
    total: int

    def as_text(self) -> str:
        lines = [f"{p.path}:{p.line}{f'-{p.end}' if p.end else ''} {p.name}".rstrip() for p in self.places if p.path]
        if unplaced := [place.name for place in self.places if not place.path]:
            lines.append(f"Outside the project, or ambiguous: {', '.join(unplaced)}")
        if self.total > len(self.places):
            lines.append(f"And {self.total - len(self.places):,} more.")
        return "\n".join(lines) or "None found."


def related(view: View, relation: Relation, target: str, limit: int) -> Related:
    """The target is a file for imports and importers. Otherwise it is `name`, `Owner.name` or `path:name`."""
    graph, target = _Graph(view), target.strip().removesuffix("()")
    match relation:
        case "definition":
            found = [Place(file.path, each.start, each.name, each.end) for file, each in graph.defined(target)]
        case "callers":
            found = graph.callers(target)
        case "callees":
            found = list(dict.fromkeys(graph.callees(target)))
        case "imports":
            found = list(dict.fromkeys(graph.imports(graph.file(target))))
        case "importers":
            found = list(graph.importers(graph.file(target)))
    found.sort(key=lambda place: not place.path)
    view.verify(place.path for place in found[:limit] if place.path)
    return Related(found[:limit], len(found))


class _Graph:
    def __init__(self, view: View) -> None:
        self._view = view

    def file(self, path: str) -> File:
        path = path.replace("\\", "/").removeprefix("./")
        files = [file for file in self._view.named(names_of(path)[:1]) if f"/{file.path}".endswith(f"/{path}")]
        if files := [file for file in files if file.path == path] or files:
            if len(files) > 1:
                choices = ", ".join(sorted(file.path for file in files)[:5])
                raise PalError(f"{path} could be {plural(len(files), 'file')}, such as {choices}. Give its whole path.")
            return files[0]
        raise PalError(f"The index has no file {shorten(path, 200)}. Give a path from the project's root.")

    def defined(self, target: str) -> list[tuple[File, Definition]]:
        path, name = _split(target)
        files = [self.file(path)] if path else self._holding("defines", ".".join(name.split(".")[-2:]))
        if found := self._definitions(files, name) or ([] if path else self._in_package(name)):
            return found
        similar = self._view.terms("defines", name.rpartition(".")[2][:2])
        raise PalError(
            f"Nothing in {path or 'the project'} is named {shorten(name, 200)}.{did_you_mean(name, similar)}"
        )

    def callers(self, target: str) -> list[Place]:
        """A name that the project does not define has callers too: those of a library's function."""
        path, name = _split(target)
        short_name = name.rpartition(".")[2]
        files = referring = self._holding("refers", short_name)
        try:
            defined = self.defined(target)
        except PalError:
            if path or not files:
                raise
            defined = []
        homes = {file.path for file, _ in defined}
        if len(homes) == 1:
            [home] = homes
            near = {home, *(place.path for place in self.importers(self.file(home)))}
            files = [file for file in files if family_of(file.path) == family_of(home)]
            if target != short_name and defined[0][1].name == short_name:  # Unlike a method, it has to be imported.
                files = [file for file in files if self._may_use(file, home, name.rpartition(".")[0] or short_name)]
            files.sort(key=lambda file: (file.kind, file.path not in near))
        places = []
        for file in files:
            symbols = self._view.symbols(file.key)
            has_its_own = any(each.name == short_name for each in symbols.definitions)
            if path and file.path not in homes and has_its_own:
                continue
            for line in sorted(set(symbols.references.get(short_name, []))):
                around = [each.name for each in symbols.definitions if each.start <= line <= each.end]
                places.append(Place(file.path, line, around[-1] if around else ""))
        return places if referring else list(self._mentions(short_name))

    def _mentions(self, name: str) -> Iterator[Place]:
        """A function that nothing calls by name may still be passed as a value, or imported under another."""
        whole_word = re.compile(rf"(?<![\w$]){re.escape(name)}(?![\w$])")
        files = self._holding("body", *terms_in(name).split()[-1:])
        for file in [file for file in files if file.kind <= Kind.TEST][:_MOST_READ]:
            own = [each for each in self._view.symbols(file.key).definitions if each.short_name == name]
            for number, line in enumerate(self._view.lines(file), 1):
                if whole_word.search(line) and not any(each.start <= number <= each.end for each in own):
                    yield Place(file.path, number, f"(no call, but named: {shorten(line, 80)})")

    def _in_package(self, name: str) -> list[tuple[File, Definition]]:
        """`bloom.New` is the New in a file or folder called bloom."""
        *qualifiers, short_name = name.split(".")
        files = [file for file in self._holding("defines", short_name) if set(qualifiers) & {*module_parts(file.path)}]
        found = self._definitions(files, short_name)
        return [(file, each) for file, each in found if each.name == short_name] or found

    def _may_use(self, file: File, home: str, qualifier: str) -> bool:
        """Whether a file is beside a function's home, or imports it or the package that it is known by."""
        specs = self._view.symbols(file.key).imports
        return posixpath.dirname(file.path) == posixpath.dirname(home) or any(
            qualifier in spec.split("/") or home in self._view.resolve(file.path, spec) for spec in specs
        )

    def callees(self, target: str) -> Iterator[Place]:
        found = self.defined(target)
        if len(found) > _MOST_NAMESAKES:
            choices = ", ".join(f"{file.path}:{each.name}" for file, each in found[:5])
            raise PalError(f"{target} is defined {len(found)} times. Name one, such as {choices}.")
        for file, caller in found:
            imported = {place.path for place in self.imports(file)}
            references = self._view.symbols(file.key).references
            for name in sorted(references, key=lambda name: [n for n in references[name] if n >= caller.start]):
                if any(caller.start <= line <= caller.end for line in references[name]):
                    yield from self._callee(name, file, caller, imported)

    def imports(self, file: File) -> Iterator[Place]:
        for spec in self._view.symbols(file.key).imports:
            paths = self._view.resolve(file.path, spec)
            yield from (Place(path, 1, "") for path in paths) if paths else [Place("", 0, spec)]

    def importers(self, file: File) -> Iterator[Place]:
        # A workspace's package goes by the name of a folder further up.
        above = file.path.lower().split("/")[:-1] * (family_of(file.path) in ("script", "rust"))
        names = {name for name in (*names_of(file.path), *above) if name}
        for other in self._holding("imports", *names):
            for spec, line in self._view.symbols(other.key).imports.items():
                if names.intersection(keys_of_spec(other.path, spec)) and file.path in self._view.resolve(
                    other.path, spec
                ):
                    yield Place(other.path, line, "")
                    break

    def _callee(self, name: str, file: File, caller: Definition, imported: set[str]) -> list[Place]:
        """Its own class is looked in first, then its file, what that imports, and the project."""
        homes = [home for home in self._holding("defines", name) if family_of(home.path) == family_of(file.path)]
        near = [home for home in homes if home.path in imported]
        far = [home for home in homes if home.kind <= file.kind]
        sibling = f"{caller.name.rpartition('.')[0]}.{name}"
        for files, wanted in (([file], sibling), ([file], name), (near, name), (far if len(far) == 1 else [], name)):
            if 0 < len(found := self._definitions(files, wanted)) <= _MOST_NAMESAKES:
                return [Place(home.path, each.start, each.name, each.end) for home, each in found]
        return [Place("", 0, name)]

    def _holding(self, field: str, *terms: str) -> list[File]:
        hits = self._view.match("files", field, dict.fromkeys(terms, 1.0), _MOST_FILES, flat=True)
        return sorted(self._view.files([hit.key for hit in hits]).values(), key=lambda file: (file.kind, file.path))

    def _definitions(self, files: list[File], name: str) -> list[tuple[File, Definition]]:
        with_symbols = ((file, self._view.symbols(file.key)) for file in files)
        return [
            (file, each)
            for file, symbols in with_symbols
            for each in (*symbols.definitions, *symbols.constants)
            if f".{each.name}".endswith(f".{name}")
        ]


def _split(target: str) -> tuple[str, str]:
    path, _, name = target.replace("::", ".").replace("#", ".").rpartition(":")
    if not name:
        raise PalError("Name a function or class, such as Cart.total or shop/cart.py:total.")
    return path, name
