"""Web pages. Word and EPUB come through here too."""

import codecs
import contextlib
import re
from collections.abc import Iterator

from bs4 import BeautifulSoup, CData, Declaration, ProcessingInstruction, Tag
from bs4.dammit import EncodingDetector
from lxml import etree
from markdownify import ATX, MarkdownConverter

from pal.base.text import decode
from pal.documents.formats import Document
from pal.documents.limits import check_cells, check_count, check_depth
from pal.documents.markup import assemble, fenced, heading, image, plain, table, without_data_uris

MAX_ELEMENTS = 500_000
_HEADINGS = {"h1", "h2", "h3", "h4", "h5", "h6"}
_UNSEEN = {"script", "style", "template", "title", "svg", "iframe", "annotation", "annotation-xml", "xml"}
_BLOCKS = {"address", "aside", "center", "details", "figure", "footer", "form", "header", "main", "nav", "summary"}
# Old pages leave hundreds of these open, which would count as nesting.
_FONT = re.compile(r"</?font\b[^<>]*>", re.IGNORECASE)
_SELF_CLOSED = re.compile(r"<(script|style|title|textarea|iframe)\b[^<>]*/>", re.IGNORECASE)
# Browsers read these labels as the larger character sets that pages really use.
_SUPERSETS = {"ascii": "cp1252", "iso8859-1": "cp1252", "gb2312": "gb18030", "shift_jis": "cp932", "euc_kr": "cp949"}


def read(data: bytes, name: str) -> Document:
    page = parse(decode_page(data, name), name)
    title = heading(1, page.title.get_text()) if page.title and not page.h1 else ""
    return Document(assemble([title, render(page, name)]))


def decode_page(data: bytes, name: str) -> str:
    """The declared charset holds unless the bytes are plainly Unicode: editors re-save and leave it as it was."""
    guessed = decode(data, name)
    label = EncodingDetector.find_declared_encoding(data, is_html=True)
    is_unicode = guessed.encoding.startswith("utf") and guessed.text == guessed.raw.replace("\r\n", "\n")
    if label and not (guessed.mark or (is_unicode and not data.isascii())):
        with contextlib.suppress(LookupError, ValueError):
            encoding = codecs.lookup(label).name
            if not encoding.startswith("utf"):
                return data.decode(_SUPERSETS.get(encoding, encoding), "replace")
    return guessed.text


def parse(html: str, name: str) -> BeautifulSoup:
    html = _SELF_CLOSED.sub("", _FONT.sub("", without_data_uris(html)))
    # The prefix keeps Beautiful Soup from warning that a page looks like XML or a file name.
    html = "<!doctype html>" + html.lstrip("\ufeff")
    gauge = etree.HTMLParser(target=_Gauge(name), huge_tree=True)
    gauge.feed(html)
    gauge.close()
    return BeautifulSoup(html, "lxml", huge_tree=True)


def render(page: BeautifulSoup, name: str) -> str:
    for node in list(page.descendants):
        if isinstance(node, ProcessingInstruction | Declaration | CData):
            node.extract()
        elif isinstance(node, Tag):
            _simplify(node)
    markdown: str = _Writer(name).convert_soup(page)
    return markdown


class _Gauge:
    """Refuses a page as it streams by, before a tree is built for it."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._depth = self._elements = 0

    def start(self, *_: object) -> None:
        self._depth += 1
        self._elements += 1
        check_depth(self._name, self._depth)
        check_count(self._name, self._elements, MAX_ELEMENTS, "elements")

    def end(self, *_: object) -> None:
        self._depth -= 1

    def close(self) -> None:
        """lxml requires it of a target."""


def _simplify(tag: Tag) -> None:
    if tag.name in _UNSEEN or (tag.name == "a" and "headerlink" in tag.get_attribute_list("class")):
        tag.extract()
    elif tag.name in _BLOCKS:
        tag.name = "div"
    elif tag.name == "table" and _is_for_layout(tag):
        for part in (*(cell for row in _rows(tag) for cell in _cells(row)), *_rows(tag), tag):
            part.name = "div"
    elif tag.name == "tt":
        tag.name = "code"
    for attribute in ("href", "src", "poster"):
        if str(tag.get(attribute, "")).strip().lower().startswith(("#", "data:", "javascript:")):
            del tag[attribute]
    tag.attrs.pop("title", None)


def _is_for_layout(grid: Tag) -> bool:
    rows = list(_rows(grid))
    inside = {tag.name for tag in grid.descendants if isinstance(tag, Tag)}
    if grid.get("role") == "presentation" or "table" in inside:
        return True
    if len(rows) == 1:
        return len(_cells(rows[0])) == 1 or bool(inside & {"pre", *_HEADINGS})
    return "th" not in inside and bool(inside & _HEADINGS) and len(rows) <= 3


def _rows(parent: Tag) -> Iterator[Tag]:
    for child in parent.children:
        if isinstance(child, Tag) and child.name == "tr":
            yield child
        elif isinstance(child, Tag) and child.name not in ("table", "caption"):
            yield from _rows(child)


def _cells(row: Tag) -> list[Tag]:
    cells = []
    for child in row.children:
        if isinstance(child, Tag) and child.name != "table":
            cells += [child] if child.name in ("td", "th") else _cells(child)
    return cells


def _span(cell: Tag, attribute: str) -> int:
    value = str(cell.get(attribute, "")).strip()
    return max(1, min(int(value), 1000)) if re.fullmatch("[0-9]{1,9}", value) else 1


class _Writer(MarkdownConverter):
    """markdownify's own tables ignore row spans, leave pipes bare and invent an empty header."""

    def __init__(self, name: str) -> None:
        super().__init__(heading_style=ATX, bullets="-", table_infer_header=True)
        self._name = name
        self._texts: dict[int, str] = {}
        self._cell_count = 0

    def escape(self, text: str, parent_tags: set[str]) -> str:
        return text if "_inline" in parent_tags else plain(text)

    def convert_pre(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        if "_inline" in parent_tags:
            return text
        classes = " ".join(name for tag in (el, el.code) if tag for name in tag.get_attribute_list("class"))
        language = re.search(r"\blang(?:uage)?-(\S+)", classes)
        return f"\n\n{fenced(text, language[1] if language else '')}\n\n"

    def convert_img(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return image(str(el.get("alt", "")))

    def convert_sup(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        """Without a sign, ten to the third would read as 103."""
        return f"^{text}" if re.match(r"[-+\u2212]?\d", text) else text

    def convert_td(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        self._texts[id(el)] = re.sub(r"\s+", " ", text.replace("\n- ", "; ")).strip().removeprefix("; ")
        return f" {text} "

    convert_th = convert_caption = convert_td

    def convert_tr(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return f"{text}\n"

    def convert_table(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        rows: list[list[str]] = []
        covered_until: dict[int, int] = {}  # For each column, the first row that no cell above reaches into.
        for number, row in enumerate(_rows(el)):
            texts: list[str] = []
            for cell in _cells(row):
                while covered_until.get(len(texts), 0) > number:
                    texts.append("")
                columns = range(len(texts), len(texts) + _span(cell, "colspan"))
                covered_until |= dict.fromkeys(columns, number + _span(cell, "rowspan"))
                texts += [self._texts.get(id(cell), ""), *[""] * (len(columns) - 1)]
                check_cells(self._name, self._cell_count + (number + 1) * len(covered_until))
            rows.append(texts)
        self._cell_count += len(rows) * len(covered_until)
        caption = plain(self._texts.get(id(el.caption), ""))
        return "\n\n" + "\n\n".join(filter(None, [caption, table(rows) or text.strip()])) + "\n\n"
