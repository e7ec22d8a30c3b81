"""A file's classes and functions, by tree-sitter."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pal.index.languages import Language, language_of

if TYPE_CHECKING:
    from tree_sitter import Node

_WRAPPERS = {"decorated_definition", "export_statement", "template_declaration"}
_PREAMBLES = {"attribute_item", "decorator"}


@dataclass(frozen=True)
class Definition:
    """Its lines, 1-based and inclusive, take in its decorators and the comment above it."""

    name: str  # With its owners: `QuerySet.bulk_create`.
    start: int
    end: int
    is_container: bool

    @property
    def short_name(self) -> str:
        return self.name.rpartition(".")[2]


def definitions(path: str, text: str) -> list[Definition]:
    """In file order. What a function defines inside itself is part of that function."""
    language = language_of(path)
    if language is None:
        return []
    from tree_sitter import QueryCursor

    found = []
    for _, captures in QueryCursor(language.definitions_query).matches(_parse(language, text)):
        kind = next(kind for kind in ("function", "container", "type") if kind in captures)
        name = ".".join(_dotted(captures[part][0]) for part in ("owner", "name") if part in captures)
        found.append((captures[kind][0], name, kind == "container"))
    found.sort(key=lambda item: (item[0].start_byte, -item[0].end_byte))

    result: list[Definition] = []
    enclosing: list[tuple[int, Definition]] = []
    for node, name, is_container in found:
        while enclosing and enclosing[-1][0] <= node.start_byte:
            enclosing.pop()
        if enclosing and not enclosing[-1][1].is_container:
            continue
        full_name = f"{enclosing[-1][1].name}.{name}" if enclosing else name
        result.append(Definition(full_name, _first_line(node), _last_line(node), is_container))
        enclosing.append((node.end_byte, result[-1]))
    return result


def has_syntax_error(path: str, text: str) -> bool:
    language = language_of(path)
    return language is not None and _parse(language, text).has_error


def _parse(language: Language, text: str) -> "Node":
    from tree_sitter import Parser

    return Parser(language.grammar).parse(text.encode()).root_node


def _dotted(node: "Node") -> str:
    """`*Stack[T]` is Stack, and `net::Socket::open` is net.Socket.open."""
    name = re.sub(r"[<\[].*[>\]]", "", (node.text or b"").decode(errors="replace"))
    return ".".join(re.findall(r"[\w$-]+", name))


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
