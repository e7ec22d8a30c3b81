"""What a file defines, imports and refers to, by tree-sitter."""

import re
from typing import TYPE_CHECKING

from msgspec import Struct, field

from pal.index.imports import specs_in
from pal.index.languages import Language, language_of

if TYPE_CHECKING:
    from tree_sitter import Node

_WRAPPERS = {"decorated_definition", "export_statement", "template_declaration"}
_PREAMBLES = {"attribute_item", "decorator"}


class Definition(Struct, frozen=True, array_like=True):
    """Its lines, 1-based and inclusive, take in its decorators and the comment above it."""

    name: str  # With its owners: `QuerySet.bulk_create`.
    start: int
    end: int
    is_container: bool = False

    @property
    def short_name(self) -> str:
        return self.name.rpartition(".")[2]


class Symbols(Struct, array_like=True):
    definitions: list[Definition] = field(default_factory=list)  # Classes and functions, in file order.
    constants: list[Definition] = field(default_factory=list)  # Values named at the top of a file or class.
    imports: dict[str, int] = field(default_factory=dict)  # Each with its line.
    # The lines on which a name is called, instantiated, inherited from or used as a decorator.
    references: dict[str, list[int]] = field(default_factory=dict)


def definitions(path: str, text: str) -> list[Definition]:
    return symbols_of(path, text).definitions


def symbols_of(path: str, text: str) -> Symbols:
    language, symbols = language_of(path), Symbols()
    if language is None:
        return symbols
    from tree_sitter import QueryCursor

    defined, source = [], text.encode()
    for _, captures in QueryCursor(language.query).matches(_parse(language, source)):
        if nodes := captures.get("reference"):
            node = nodes[0]
            name = source[node.start_byte : node.end_byte].decode(errors="replace")  # Quicker than node.text.
            name = name if name.isidentifier() else _dotted(node).rpartition(".")[2]
            symbols.references.setdefault(name, []).append(node.start_point[0] + 1)
        elif nodes := captures.get("import") or captures.get("module"):
            member = _text(captures["member"][0]) if "member" in captures else ""
            written = ("self::" if "module" in captures else "") + _text(nodes[0])
            for spec in specs_in(language.name, written, member):
                symbols.imports.setdefault(spec, nodes[0].start_point[0] + 1)
        elif nodes := captures.get("constant"):
            defined.append((nodes[0].parent or nodes[0], _dotted(nodes[0]), "constant"))
        else:
            kind = next(kind for kind in ("function", "container", "type") if kind in captures)
            name = ".".join(_dotted(captures[part][0]) for part in ("owner", "name") if part in captures)
            defined.append((captures[kind][0], name, kind))
    _nest(defined, symbols)
    return symbols


def _nest(defined: list[tuple["Node", str, str]], symbols: Symbols) -> None:
    """Members take their owners' names. What a function defines inside itself is part of that function."""
    defined.sort(key=lambda item: (item[0].start_byte, -item[0].end_byte, item[2] == "constant"))
    enclosing: list[tuple[int, Definition]] = []
    for node, name, kind in defined:
        while enclosing and enclosing[-1][0] <= node.start_byte:
            enclosing.pop()
        if enclosing and not enclosing[-1][1].is_container:
            continue
        full_name = f"{enclosing[-1][1].name}.{name}" if enclosing else name
        if kind == "constant":
            symbols.constants.append(Definition(full_name, node.start_point[0] + 1, _last_line(node)))
        else:
            symbols.definitions.append(Definition(full_name, _first_line(node), _last_line(node), kind == "container"))
            enclosing.append((node.end_byte, symbols.definitions[-1]))


def has_syntax_error(path: str, text: str) -> bool:
    language = language_of(path)
    return language is not None and _parse(language, text.encode()).has_error


def _parse(language: Language, source: bytes) -> "Node":
    from tree_sitter import Parser

    return Parser(language.grammar).parse(source).root_node


def _text(node: "Node") -> str:
    return (node.text or b"").decode(errors="replace")


def _dotted(node: "Node") -> str:
    """`*Stack[T]` is Stack, and `net::Socket::open` is net.Socket.open."""
    name = _text(node)
    return name if name.isidentifier() else ".".join(re.findall(r"[\w$-]+", re.sub(r"[<\[].*[>\]]", "", name)))


def _first_line(node: "Node") -> int:
    while (parent := node.parent) and parent.parent and _is_wrapped_by(node, parent):
        node = parent
    while (above := node.prev_sibling) and ("comment" in above.type or above.type in _PREAMBLES):
        before = above.prev_sibling
        trails_other_code = before is not None and _last_line(before) > above.start_point[0]
        if trails_other_code or _last_line(above) < node.start_point[0]:
            break
        node = above
    return node.start_point[0] + 1


def _is_wrapped_by(node: "Node", parent: "Node") -> bool:
    same_lines = parent.start_point[0] == node.start_point[0] and parent.end_point[0] == node.end_point[0]
    return same_lines or parent.type in _WRAPPERS


def _last_line(node: "Node") -> int:
    row, column = node.end_point
    return row + 1 if column else row
