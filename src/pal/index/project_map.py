"""The project map: every file with its classes and functions, folded to fit a budget."""

import heapq
import itertools
import re
from collections.abc import Iterator

from msgspec import Struct, field

from pal.base.errors import PalError
from pal.base.text import estimate_tokens, lines_within, plural
from pal.index.kinds import Kind
from pal.index.records import File
from pal.index.symbols import Definition
from pal.index.view import View

# How much a reader wants to see of each kind.
_INTEREST = {Kind.SOURCE: 1.0, Kind.TEST: 0.04, Kind.DOCUMENT: 0.04, Kind.OTHER: 0.02}
_MEMBERS_INTEREST, _DEEPER_INTEREST = 0.3, 0.5
_NOTE_TOKENS = 8


class _Node(Struct):
    name: str  # A folder's ends in a slash.
    depth: int
    file: File | None = None
    children: dict[str, "_Node"] = field(default_factory=dict)
    files: int = 0
    interest: float = 0
    unfolded: int = 0  # A folder shows its children at 1. A file shows its top names at 1, and their members at 2.


def map_of(view: View, paths: list[str], folder: str, budget: int) -> str:
    """`folder` may be a file, or "." for everything."""
    inside = [path for path in paths if folder in (".", path) or path.startswith(f"{folder}/")]
    if not inside and folder != ".":
        raise PalError(f"The project has no files in {folder}. It is missing, empty or ignored.")
    above = folder.rpartition("/")[0]
    return _folded(view, _tree(view, inside, above), budget) or "The project has no files."


def _folded(view: View, root: _Node, budget: int) -> str:
    """The most interesting node for its cost is unfolded next, until nothing more fits."""
    lines = {id(node): _line(view, node, 0) for node in root.children.values()}
    room = budget * 4 - sum(map(_size, lines.values()))
    waiting: list[tuple[float, int, _Node, dict[int, str], int]] = []
    order = itertools.count()

    def offer(node: _Node) -> None:
        new = {id(each): _line(view, each, each.unfolded + (each is node)) for each in (node, *node.children.values())}
        cost = sum(map(_size, new.values())) - _size(lines[id(node)])
        if node.children or new[id(node)] != lines[id(node)]:
            interest = node.interest * (_MEMBERS_INTEREST if node.unfolded else 1) * _DEEPER_INTEREST**node.depth
            heapq.heappush(waiting, (-interest / max(cost, 20) ** 0.7, next(order), node, new, cost))

    for child in root.children.values():
        offer(child)
    while waiting:
        *_, node, new, cost = heapq.heappop(waiting)
        if cost <= room:
            room -= cost
            lines |= new
            node.unfolded += 1
            for each in node.children.values() or ([node] if node.unfolded == 1 else []):
                offer(each)
    shown = [lines[id(node)] for node in _visible(root)]
    if estimate_tokens("".join(shown)) > budget:
        kept = lines_within(shown, budget - _NOTE_TOKENS)
        shown = [*kept, f"({len(shown) - len(kept):,} more)\n"]
    return "".join(shown).rstrip("\n")


def _tree(view: View, paths: list[str], above: str) -> _Node:
    indexed = {file.path: file for file in view.files().values()}
    root = _Node("", -1)
    for path in paths:
        node, file = root, indexed.get(path)
        parts = re.findall(r"[^/]+/?", path[len(above) :])
        for part in (f"{above}/{parts[0]}" if above else parts[0], *parts[1:]):
            node = node.children.get(part) or node.children.setdefault(part, _Node(part, node.depth + 1))
            node.files += 1
            node.interest += _INTEREST[file.kind] * file.size**0.5 if file else 0
        node.file = file
    return root


def _visible(folder: _Node) -> Iterator[_Node]:
    for node in sorted(folder.children.values(), key=lambda node: (bool(node.children), node.name)):
        yield node
        if node.unfolded:
            yield from _visible(node)


def _line(view: View, node: _Node, unfolded: int) -> str:
    if node.children:
        detail = "" if unfolded else f" ({plural(node.files, 'file')})"
    else:
        names = _names(view.symbols(node.file.key).definitions, unfolded > 1) if node.file and unfolded else ""
        detail = f": {names}" if names else ""
    return f"{'  ' * node.depth}{node.name}{detail}\n"


def _names(definitions: list[Definition], with_members: bool) -> str:
    """`Cart(add, total), checkout`."""
    members: dict[str, dict[str, None]] = {}
    for definition in definitions:
        owner, _, member = definition.name.partition(".")
        members.setdefault(owner, {}).update({member: None} if member and with_members else {})
    return ", ".join(f"{owner}({', '.join(inner)})" if inner else owner for owner, inner in members.items())


def _size(line: str) -> int:
    return len(line.encode())
