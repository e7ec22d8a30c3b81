"""Markdown as it streams. Each line is finished on its own, so that what is redrawn stays small."""

import re
from functools import cache
from typing import TYPE_CHECKING

from markdown_it import MarkdownIt
from rich.text import Text

from pal.base.text import printable
from pal.terminal import ink

if TYPE_CHECKING:
    from pygments.lexer import Lexer

_INLINE = MarkdownIt("commonmark", {"html": False}).enable("strikethrough").disable(["entity", "escape"])
_STYLES = {"strong": "bold", "em": "italic", "s": "strike", "link": "underline"}
_FENCE = re.compile(r"\s*(?:(?:[-*+]|\d+[.)]) +)?(`{3,}(?!.*`)|~{3,})\s*([\w+#.-]*)")
_ITEM = re.compile(r"( *)([-*+]|\d{1,9}[.)]) +(.*)")
# In a glob or a product, CommonMark would take these for emphasis, and drop them.
_LITERAL_STARS = re.compile(r"(?a)(?<=[\w/.)\]])(?:\*(?=[\w(/]|\.\w)|\*\*(?=[\w(/]))")
_STAND_IN = "\x01"  # No line holds one by then.
_LONGEST_STYLED = 10_000  # Characters of one line.
_LEXED_TOGETHER = 60  # Lines.


class Stream:
    def __init__(self) -> None:
        self._partial, self._fence = "", ""
        self._table: list[str] = []
        self._code = _Code("")
        self._is_after_gap = True
        self._owes_gap = self._is_in_list = False

    def feed(self, text: str, width: int) -> list[str]:
        """The lines that this finishes."""
        *whole, self._partial = (self._partial + text.replace("\r", "")).split("\n")
        return [drawn for line in whole for drawn in self._finished(printable(line), width)]

    def end(self, width: int) -> list[str]:
        return [*(self.feed("\n", width) if self._partial.strip() else ()), *self._end_table(width)]

    def unfinished(self, width: int, most: int) -> list[str]:
        partial = printable(self._partial[-width * most :])
        rows = [ink.clipped(ink.styled(row, "dim"), width) for row in self._table[-most:]]
        last = ink.wrapped(ink.styled(partial), width) if self._fence else _prose(partial, width)
        lines = [*rows, *(last if partial.strip() else ())]
        return ([""] * (self._owes_gap and bool(lines)) + lines)[-most:]

    def _finished(self, line: str, width: int) -> list[str]:
        if self._fence:
            is_closing = re.fullmatch(rf"\s*{self._fence}{self._fence[0]}*\s*", line)
            self._fence = "" if is_closing else self._fence
            return [ink.unwrapped(Text(line, "dim") if is_closing else self._code.coloured(line))]
        if not line.strip():
            lines, self._owes_gap = self._end_table(width), not self._is_after_gap
            return lines
        is_row = line.lstrip().startswith("|")
        lines = [*([] if is_row else self._end_table(width)), *[""] * self._owes_gap]
        self._owes_gap = self._is_after_gap = False
        if is_row:
            self._table.append(line)
        elif fence := _FENCE.match(line):
            self._fence, self._code = fence[1], _Code(fence[2])
            lines.append(ink.unwrapped(Text(line, "dim")))
        elif line.startswith(("    ", "\t")) and not (self._is_in_list or _ITEM.fullmatch(line)):
            lines.append(line)
        else:
            self._is_in_list = bool(_ITEM.fullmatch(line)) or (self._is_in_list and line[0] in " \t")
            lines += _prose(line, width)
        return lines

    def _end_table(self, width: int) -> list[str]:
        rows, self._table = self._table, []
        if len(rows) < 2 or not re.fullmatch(r"[\s|:-]+", rows[1]):
            return [line for row in rows for line in _prose(row, width)]
        return _table(rows, width)


class _Code:
    def __init__(self, language: str) -> None:
        self._lexer, self._before = _lexer_for(language.lower()) if language else None, list[str]()

    def coloured(self, line: str) -> Text:
        """It is read after the lines before it for as long as a string or a comment is open."""
        if self._lexer is None or len(line) > _LONGEST_STYLED:
            return Text(line)
        from pygments.token import Comment, Error, String, is_token_subtype
        from rich.syntax import Syntax

        theme, earlier, text = Syntax.get_theme("ansi_dark"), "".join(self._before), Text(line)
        kind = Error
        for at, kind, token in self._lexer.get_tokens_unprocessed(f"{earlier}{line}\n"):
            if kind is not Error and at + len(token) > len(earlier) and token.strip():
                text.stylize(theme.get_style_for_token(kind), max(at - len(earlier), 0), at + len(token) - len(earlier))
        is_open = is_token_subtype(kind, String) or is_token_subtype(kind, Comment.Multiline)
        self._before = [*self._before, f"{line}\n"] if is_open and len(self._before) < _LEXED_TOGETHER else []
        return text


@cache
def _lexer_for(language: str) -> "Lexer | None":
    from pygments.lexers import get_lexer_by_name
    from pygments.util import ClassNotFound

    try:
        return get_lexer_by_name(language)
    except ClassNotFound:
        return None


def _prose(line: str, width: int) -> list[str]:
    line = line.expandtabs(4)
    if heading := re.fullmatch(r"(#{1,6}) +(.*)", line):
        return ink.wrapped(_inline(heading[2], "bold underline" if len(heading[1]) == 1 else "bold"), width)
    if re.fullmatch(r" {0,3}([-*_])(?: *\1){2,} *", line):
        return [ink.unwrapped(Text("─" * min(width, 40), "dim"))]
    if quote := re.fullmatch(r" *> ?(.*)", line):
        inner = _prose(quote[1], width - 2) if width > 30 else ink.wrapped(_inline(quote[1]), width - 2)
        return [ink.unwrapped(Text("│ ", "dim")) + each for each in inner]
    if item := _ITEM.fullmatch(line):
        mark = "•" if item[2] in "-*+" else item[2]
        return ink.wrapped(_inline(item[3]), width, Text(f"{item[1][: width // 2]}{mark} "))
    indent = len(line) - len(line.lstrip(" "))
    return ink.wrapped(_inline(line[indent:]), width, Text(" " * min(indent, width // 2)))


def _inline(source: str, style: str = "") -> Text:
    if len(source) > _LONGEST_STYLED:
        return Text(source, style)
    source = _LITERAL_STARS.sub(lambda stars: _STAND_IN * len(stars[0]), source)
    text, styles, link = Text(style=style), list[str](), ""
    for token in _INLINE.parseInline(source)[0].children or ():
        name = token.type.rpartition("_")[0]
        if token.markup == "__":  # In an answer about code it is nearly always a name, such as __init__.
            text.append("__", " ".join(styles))
        elif token.type.endswith("_open") and name in _STYLES:
            styles.append(_STYLES[name])
            link = str(token.attrGet("href") or link).replace("%01", "*") * (token.markup != "autolink")
        elif token.type.endswith("_close") and name in _STYLES:
            styles.pop()
            text.append(f" ({link})" * (name == "link" and bool(link) and not text.plain.endswith(link)), "dim")
        elif token.type == "image":
            text.append(f"[image: {token.content}] ({token.attrGet('src')})", "dim")
        else:
            text.append(token.content, " ".join([*styles, *["cyan"] * (token.type == "code_inline")]))
    text.plain = text.plain.replace(_STAND_IN, "*")
    return text


def _table(rows: list[str], width: int) -> list[str]:
    from rich import box
    from rich.table import Table

    head, rule, *body = ([c.strip() for c in _cells(row.strip().removeprefix("|"))] for row in rows)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, border_style="dim")
    count = max(len(row) - (not row[-1]) for row in (head, *body))
    for name, dashes in list(zip([*head, *[""] * count], [*rule, *[""] * count], strict=False))[:count]:
        is_right = dashes.endswith(":") and not dashes.startswith(":")
        table.add_column(_inline(name), justify="right" if is_right else "left", overflow="fold")
    for row in body:
        table.add_row(*(_inline(re.sub(r"<br ?/?>", "; ", cell.replace("\\|", "|"))) for cell in row[:count]))
    return ink.laid_out(table, width)


def _cells(row: str) -> list[str]:
    """A bar between backticks, as in `str | None`, ends no cell."""
    return re.findall(r"((?:`[^`]*`|\\\||[^|])*)\|", f"{row}|")
