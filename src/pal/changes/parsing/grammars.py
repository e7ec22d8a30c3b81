"""Languages that tree-sitter parses. Its grammars refuse some valid code, so a complaint gets a second look."""

import re
import time
from collections.abc import Iterator
from itertools import islice

from tree_sitter import Node, Parser

from pal.changes.parsing.brackets import bracket_fault
from pal.changes.parsing.faults import Fault, Scan
from pal.index.blanking import mask
from pal.index.languages import Language

MAX_PARSE_SECONDS = 3
MAX_FAULTS = 200
_CHUNK_BYTES = 1024

# Valid code that a grammar refuses, and a spelling of it that it accepts. No line is added or lost.
_IN_PREFIX = (r"\b(in|is|as|instanceof)(?=[\d_])", r"x\1")
_TYPESCRIPT = (
    _IN_PREFIX,
    (r"\b(in|instanceof)(?=\??:)", r"x\1"),
    (r"""\bimport\((?:'[^'\n]*+'|"[^"\n]*+")\)""", "imported"),
    (r"\bexport type \*", "export *"),
    (r"\bimport defer \*", "import *"),
    (r"(?<=[<,\s])(?:in out|in|out) (?=[A-Z]\w*+(?:[,>]| extends| =))(?<![a-zA-Z] in )", ""),
)
_JSX = ((r"(?<=[\w ])(?<!&)&(?= ?\w)(?!\w+;)", "|"),)
_GAPS: dict[str, tuple[tuple[str, str], ...]] = {
    "javascript": (_IN_PREFIX, (r"(?<=['\"]) assert \{", " with {"), *_JSX),
    "typescript": _TYPESCRIPT,
    "tsx": (*_TYPESCRIPT, *_JSX),
    "go": ((r"\bnew\(", "make_("),),
    "rust": ((r"\btry!", "attempt!"), (r"\bsafe (?=fn|static)", ""), (r"\bunsafe (?=extern|static)", "")),
    "kotlin": (_IN_PREFIX, (r"(?<![\w.])open\(", "call(")),
    "java": ((r"\bimport module ", "import "),),
}
# These grammars refuse valid files in too many ways to list, so in a new file only brackets and quotes count.
# An edit has far fewer lines in which to meet a gap.
_LOOSE = {"kotlin", "scala"}
_BRACKETS_ONLY = {"swift"}  # Its gaps are too common even for edits.
# Heredocs, `case` patterns, regular expressions and JSX text hold brackets and quotes that need no partner.
_UNPAIRED = {"bash", "ruby", "tsx", "javascript", "php"}
_OTHER_DIALECT = re.compile(r"@flow\b|\A<\?xml|\A#!.*\b(?:zsh|fish|ksh)\b|\A#compdef|^[ \t]*+\{%", re.MULTILINE)
_DIRECTIVE = re.compile(r"^[ \t]*+#[ \t]*+(\w*)(?:.*\\\n)*+.*", re.MULTILINE)
_DIRECTIVE_WORD = re.compile(
    r"(?:el)?if(?:n?def)?|else(?:if)?|endif|define|undef|include|import|pragma|error|warning|(?:end)?region"
)
_NO_OPERAND = re.compile(r" (?:[-+*/]?=|[-+/|]|&&|\|\|) (?:[;)]|= )|[\w)] =;")
_MACRO = re.compile(r"\b(?:[A-Z][A-Z\d_]{2}|_[A-Z_]|[A-Z]_)\w*|[@^]|^[ \t]*#")


def scan_with_grammar(language: Language, is_new: bool, text: str, go_on: bool) -> Scan:
    root = _parse(language, text)
    if root is None or not root.has_error or _OTHER_DIALECT.search(text):
        return Scan([])
    name, respelled = language.name, text
    if name in ("c", "cpp", "c_sharp", "swift"):
        respelled = _first_branches(text)
    for pattern, replacement in _GAPS.get(name, ()):
        respelled = re.sub(pattern, replacement, respelled)
    if respelled != text and ((root := _parse(language, respelled)) is None or not root.has_error):
        return Scan([])
    code, unpaired = mask(name, respelled), []
    if code is not None and name not in _UNPAIRED and (fault := bracket_fault(respelled, code)):
        # Branches that each hold half a pair can still add up.
        if respelled != text and not bracket_fault(text, mask(name, text) or ""):
            return Scan([])
        unpaired = [fault]
    if name in _BRACKETS_ONLY or (is_new and name in _LOOSE) or (unpaired and not go_on):
        return Scan(unpaired, is_complete=not unpaired)
    nodes = list(islice(_error_nodes(root), MAX_FAULTS))
    if name in ("c", "cpp"):
        lines = respelled.split("\n")
        nodes = [node for node in nodes if _is_missing_semicolon(node, lines) or _is_stray_operator(node, lines)]
    return Scan([*unpaired, *map(_fault, nodes)], is_complete=not unpaired)


def _parse(language: Language, text: str) -> Node | None:
    """None if it takes too long, as recovery from many errors can."""
    # The input always ends in a newline, even when cut short: some grammars fail or loop without one.
    source, deadline = f"{text}\n".encode(), time.monotonic() + MAX_PARSE_SECONDS

    def read(offset: int, _point: object) -> bytes:
        nonlocal source
        if time.monotonic() >= deadline and offset + _CHUNK_BYTES < len(source):
            source = source[:offset] + b"\n"
        return source[offset : offset + _CHUNK_BYTES]

    root = Parser(language.grammar).parse(read).root_node
    return root if time.monotonic() < deadline else None


def _first_branches(text: str) -> str:
    """What is left when each #if takes its first branch, and the directives themselves are blank."""
    pieces, at = [], 0
    branches: list[str] = []  # For each open #if: "taking", "waiting" or "done".
    for found in _DIRECTIVE.finditer(text):
        word = found[1]
        if not _DIRECTIVE_WORD.fullmatch(word):
            continue
        is_live = not branches or branches[-1] == "taking"
        between = text[at : found.start()]
        # A comment that starts on a directive's line may go on below it.
        comment = "/*" if found[0].rfind("/*") > found[0].rfind("*/") and is_live else ""
        pieces += [between if is_live else "\n" * between.count("\n"), comment + "\n" * found[0].count("\n")]
        at = found.end()
        if word.startswith("if"):
            is_off = re.match(r"[ \t]++0\b", text[found.end(1) : found.end()])
            branches.append("done" if not is_live else "waiting" if is_off else "taking")
        elif word.startswith("el") and branches:
            branches[-1] = "taking" if branches[-1] == "waiting" else "done"
        elif word == "endif" and branches:
            branches.pop()
    return "".join([*pieces, text[at:]])


def _error_nodes(root: Node) -> Iterator[Node]:
    """The innermost ones, as recovery often wraps half of a file in one more."""
    pending = [root]
    while pending:
        node = pending.pop()
        inner = [child for child in node.children if child.has_error]
        if inner:
            pending += reversed(inner)
        else:
            yield node


def _is_missing_semicolon(node: Node, lines: list[str]) -> bool:
    """In C and C++ a macro can explain nearly any error, but not this one where there is none around."""
    row = node.start_point[0]
    if not (node.is_missing and node.type == ";" and node.parent) or row >= len(lines):
        return False
    statement = node.parent
    is_in_function = statement.parent is not None and statement.parent.type == "compound_statement"
    below = next((line.strip() for line in lines[row + 1 : row + 9] if line.strip()), "")
    is_line_end = not lines[row].encode()[node.end_point[1] :].split(b"//")[0].strip()
    if not is_line_end or below.startswith("{") or _MACRO.match(below):
        return False
    if statement.type in ("return_statement", "break_statement", "continue_statement"):
        return True
    is_local = is_in_function or (statement.type == "field_declaration" and "friend" not in lines[row])
    return is_local and not _MACRO.search("\n".join(lines[statement.start_point[0] : row + 1]))


def _is_stray_operator(node: Node, lines: list[str]) -> bool:
    """As in `x = ;`, where an operand is missing."""
    line = "".join(lines[node.start_point[0] : node.start_point[0] + 1])
    return _NO_OPERAND.search(line[:1000]) is not None and not _MACRO.search(line[:1000])


def _fault(node: Node) -> Fault:
    if node.is_missing:
        expected = node.type.replace("_", " ") if node.is_named else f"'{node.type}'"
        return Fault(node.start_point[0] + 1, f"{expected} is missing", is_certain=False)
    # An error that spans lines starts with what did parse. The trouble is at its last loose token.
    loose = [child for child in node.children if not child.child_count and not child.is_named]
    place = loose[-1] if loose and node.end_point[0] > node.start_point[0] else node
    token = place
    while token.child_count:
        token = token.children[0]
    # Only the kind of token is named, as its text might be a secret.
    what = "text" if token.is_error else token.type.replace("_", " ") if token.is_named else f"'{token.type}'"
    return Fault(place.start_point[0] + 1, f"cannot parse the {what} at column {place.start_point[1] + 1}", False)
