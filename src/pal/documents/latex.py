"""LaTeX. Nothing is run, and no other file is read."""

import re
import textwrap
from collections.abc import Iterable
from typing import Any

from pylatexenc import latexwalker
from pylatexenc.latex2text import LatexNodes2Text
from pylatexenc.macrospec import EnvironmentSpec, MacroSpec

from pal.base.files import MEGABYTE
from pal.base.text import decode
from pal.documents.formats import Document
from pal.documents.latex_source import Source, prepare
from pal.documents.limits import check_size
from pal.documents.markup import assemble, clean, heading, image, one_line, plain, table

MAX_LATEX_BYTES = 2 * MEGABYTE
_MAX_DEFINITION_CHARACTERS = 200
Node = Any  # pylatexenc has no type annotations.

_SECTIONS = ("part", "chapter", "section", "subsection", "subsubsection", "paragraph", "subparagraph")
_TITLES = ("title", "frametitle")
# What becomes of a macro's last argument.
_TEMPLATES = {
    **dict.fromkeys(("emph", "textit"), "*{}*"),
    **dict.fromkeys(("author", "date", "caption"), "\n\n{}\n\n"),
    **dict.fromkeys(("footnote", "thanks"), " [Footnote: {}]"),
    **dict.fromkeys(("input", "include", "subfile", "lstinputlisting"), "\n\n[includes {}]\n\n"),
    **dict.fromkeys(("ref", "eqref", "autoref", "cref", "Cref", "cite", "citet", "citep", "parencite"), "[{}]"),
    **dict.fromkeys(("mbox", "textsf", "textup", "textmd", "multicolumn", "multirow", "resizebox", "parbox"), "{}"),
    "textbf": "**{}**",
    "texttt": "`{}`",
    "url": "<{}>",
    "bibitem": "\n\n[{}] ",
}
_WORDS = {"today": "", "maketitle": "", "LaTeX": "LaTeX", "TeX": "TeX", "and": "and ", "par": "\n\n", "newline": "\n"}
_ARGUMENTS = {
    **dict.fromkeys(_SECTIONS, "*[{"),
    **dict.fromkeys((*_TITLES, "author", "date", "caption", "thanks", "bibitem", "subfile", "lstinputlisting"), "[{"),
    **dict.fromkeys(("cline", "index", "pagestyle", "thispagestyle", "bibliographystyle", "rowcolor"), "[{"),
    "parencite": "[[{",
    "href": "{{",
    "multicolumn": "{{{",
    "multirow": "[{{{",
    "resizebox": "{{{",
    "parbox": "[{{",
    "addcontentsline": "{{{",
    "newtheorem": "*{[{[",
}
_TABLES = {"tabular": "[{", "longtable": "[{", "tabular*": "{[{", "tabularx": "{[{", "tabulary": "{[{"}
_WRAPPERS = {"minipage": "[{", "thebibliography": "{", "multicols": "{", "wrapfigure": "[{{", "subfigure": "[{"}
_MATHS = re.compile(r"(equation|eqnarray|align|alignat|flalign|gather|multline|displaymath|math|dmath)\*?")
_PARTIAL_RULE = re.compile(r"\\cmidrule(?:\(\w*\))?\{[\d-]*\}")


def read(data: bytes, name: str) -> Document:
    check_size(name, len(data), MAX_LATEX_BYTES, "LaTeX")
    source = prepare(_PARTIAL_RULE.sub("", clean(decode(data, name).text)), name)
    context = latexwalker.get_default_latex_context_db()
    context.add_context_category(
        "pal",
        prepend=True,
        macros=[MacroSpec(*entry) for entry in _ARGUMENTS.items()],
        environments=[EnvironmentSpec(*entry) for entry in (_TABLES | _WRAPPERS).items()],
    )
    nodes, _, _ = latexwalker.LatexWalker(source.text, context, tolerant_parsing=True).get_latex_nodes()
    text = _Writer(source).document(nodes)
    return Document(assemble([source.restore(re.sub(r"\n{3,}", "\n\n", _unpadded(text)))]))


def _unpadded(text: str) -> str:
    return "\n".join(" ".join(line.split()) for line in text.split("\n")).strip()


def _arguments(node: Node) -> list[Node]:
    return list(node.nodeargd.argnlist) if node.nodeargd else []


def _macro_name(node: Node) -> str:
    return str(getattr(node, "macroname", ""))


def _spelling(node: Node) -> str:
    return f"\\{name}" if (name := _macro_name(node)) else str(getattr(node, "specials_chars", ""))


def _split(nodes: Iterable[Node], *separators: str) -> list[list[Node]]:
    """Every piece but the first begins with its separator."""
    pieces: list[list[Node]] = [[]]
    for node in nodes:
        if _spelling(node) in separators:
            pieces.append([])
        pieces[-1].append(node)
    return pieces


class _Writer:
    """Finished Markdown is set aside like verbatim text, so that tidying the prose around it leaves it alone."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._symbols = LatexNodes2Text()
        self._defined = dict(_WORDS)
        used = [section for section in _SECTIONS if re.search(rf"\\{section}\b", source.text)]
        self._levels = dict.fromkeys(_TITLES, 1) | {section: level for level, section in enumerate(used, 1)}

    def document(self, nodes: list[Node]) -> str:
        bodies = [node for node in nodes if getattr(node, "environmentname", "") == "document"]
        if not bodies:
            return self._text(nodes)
        wanted = ("title", "author", "date", "newcommand", "renewcommand", "providecommand")
        preamble = [node for node in nodes[: nodes.index(bodies[0])] if _macro_name(node) in wanted]
        return self._text([*preamble, bodies[0]])

    def _text(self, nodes: Iterable[Node]) -> str:
        return "".join([self._node(node) for node in nodes if node is not None])

    def _line(self, nodes: Iterable[Node]) -> str:
        return one_line(self._source.restore(self._text(nodes)))

    def _block(self, markdown: str) -> str:
        return f"\n\n{self._source.set_aside(markdown)}\n\n"

    def _node(self, node: Node) -> str:
        if isinstance(node, latexwalker.LatexCharsNode):
            return "\x01".join("\x02".join(map(plain, part.split("\x02"))) for part in node.chars.split("\x01"))
        if isinstance(node, latexwalker.LatexGroupNode):
            return self._text(node.nodelist)
        if isinstance(node, latexwalker.LatexMathNode):
            formula = node.latex_verbatim()[len(node.delimiters[0]) :].removesuffix(node.delimiters[1]).strip()
            return f"${formula}$" if node.displaytype == "inline" else self._block(f"$$\n{formula}\n$$")
        if isinstance(node, latexwalker.LatexEnvironmentNode):
            return self._environment(node)
        if isinstance(node, latexwalker.LatexMacroNode):
            return self._macro(node)
        return str(self._symbols.node_to_text(node))

    def _macro(self, node: Node) -> str:
        name, arguments = node.macroname, _arguments(node)
        if name in self._levels:
            return self._block(heading(self._levels[name], self._line(arguments[-1:])))
        if name in _TEMPLATES:
            content = self._text(arguments[-1:]).strip()
            return content and _TEMPLATES[name].format(content)
        if name in ("newcommand", "renewcommand", "providecommand"):
            self._define(arguments)
            return ""
        if name == "href":
            return f"[{self._text(arguments[1:])}]({self._text(arguments[:1])})"
        if name == "includegraphics":
            return image(self._line(arguments[-1:]))
        if name in ("textsc", "textsl", "textrm", "underline", "textcolor"):
            return self._text(arguments[-1:])
        if name in self._defined:
            return self._defined[name] + str(node.macro_post_space)
        return str(self._symbols.node_to_text(node))

    def _define(self, arguments: list[Node]) -> None:
        """Only short names for things, such as a product's. Longer ones could double at every step."""
        if len(arguments) == 5 and arguments[2] is None:
            name = _macro_name(next(iter(getattr(arguments[1], "nodelist", ())), arguments[1]))
            text = self._line(arguments[4:])
            if len(text) <= _MAX_DEFINITION_CHARACTERS:
                self._defined[name] = text

    def _environment(self, node: Node) -> str:
        name = node.environmentname
        if _MATHS.fullmatch(name):
            return self._block(f"$$\n{node.latex_verbatim()}\n$$")
        if name in _TABLES:
            return self._block(table(map(self._row, _split(node.nodelist, r"\\", r"\tabularnewline"))))
        if name in ("itemize", "enumerate", "description"):
            items = _split(node.nodelist, r"\item")[1:]
            markers = (f"{number}. " if name == "enumerate" else "- " for number in range(1, len(items) + 1))
            return self._block("\n".join(map(self._item, markers, items)))
        if name in ("tikzpicture", "picture"):
            return ""
        label = self._block(heading(self._levels.get("section", 1), "Abstract")) if name == "abstract" else ""
        return f"\n\n{label}{self._text(node.nodelist)}\n\n"

    def _row(self, nodes: list[Node]) -> list[str]:
        cells = []
        for cell in _split(nodes, "&"):
            merged = [_arguments(node)[:1] for node in cell if _macro_name(node) == "multicolumn"]
            span = self._line(merged[0]) if merged else ""
            cells += [self._line(cell), *[""] * (int(span) - 1 if re.fullmatch("[0-9]{1,2}", span) else 0)]
        return cells

    def _item(self, marker: str, nodes: list[Node]) -> str:
        label = self._line(_arguments(nodes[0]))
        text = re.sub(r"\n+", "\n", _unpadded(f"{label and f'**{label}**'} {self._text(nodes[1:])}"))
        return marker + textwrap.indent(self._source.restore(text), " " * len(marker)).lstrip()
