"""PowerPoint presentations."""

import io
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from xml.etree import ElementTree

from pptx import Presentation
from pptx.chart.chart import Chart
from pptx.enum.shapes import PP_PLACEHOLDER
from pptx.shapes.autoshape import Shape
from pptx.shapes.base import BaseShape
from pptx.shapes.graphfrm import GraphicFrame
from pptx.shapes.group import GroupShape
from pptx.shapes.picture import Picture
from pptx.slide import Slide

from pal.documents.formats import Document
from pal.documents.limits import MAX_PAGES, check_count
from pal.documents.markup import Place, assemble, heading, image, one_line, plain, table
from pal.documents.zips import open_package

_FURNITURE = (PP_PLACEHOLDER.SLIDE_NUMBER, PP_PLACEHOLDER.FOOTER, PP_PLACEHOLDER.DATE)
_BULLETED = (PP_PLACEHOLDER.BODY, PP_PLACEHOLDER.OBJECT)
_DIAGRAM_DATA = './/*[local-name()="relIds"]/@r:dm'


def read(data: bytes, name: str) -> Document:
    open_package(data, name)
    slides = Presentation(io.BytesIO(data)).slides
    check_count(name, len(slides), MAX_PAGES, "slides")
    return Document(assemble(block for number, slide in enumerate(slides, 1) for block in _slide(number, slide)))


def _slide(number: int, slide: Slide) -> Iterator[str | Place]:
    title = slide.shapes.title
    text = one_line(title.text) if isinstance(title, Shape) else ""
    yield Place("slide", number)
    yield heading(2, (text or f"Slide {number}") + (" (hidden)" if slide.element.get("show") == "0" else ""))
    yield from _shapes(shape for shape in slide.shapes if not text or shape != title)
    notes = slide.notes_slide.notes_text_frame if slide.has_notes_slide else None
    if notes and notes.text.strip():
        yield plain(f"Speaker notes: {notes.text.strip()}")


def _shapes(shapes: Iterable[BaseShape]) -> Iterator[str]:
    """From the top down. The file has them in the order in which they were drawn."""
    for shape in sorted(shapes, key=lambda shape: (shape.top or 0, shape.left or 0)):
        if isinstance(shape, GroupShape):
            yield from _shapes(shape.shapes)
        elif isinstance(shape, GraphicFrame):
            yield from _frame(shape)
        elif isinstance(shape, Picture):
            yield image("".join(shape.element.xpath("./p:nvPicPr/p:cNvPr/@descr")))
        elif isinstance(shape, Shape):
            yield "\n".join(_lines(shape))


def _lines(shape: Shape) -> Iterator[str]:
    role = shape.placeholder_format.type if shape.is_placeholder else None
    if role in _FURNITURE:
        return
    for paragraph in shape.text_frame.paragraphs:
        bullets = {child.tag.rpartition("}")[2] for child in paragraph._p.xpath("./a:pPr/*")}
        is_item = bullets & {"buChar", "buAutoNum"} or (role in _BULLETED and "buNone" not in bullets)
        if text := one_line(paragraph.text):
            marker = "1." if "buAutoNum" in bullets else "-"
            yield f"{'  ' * paragraph.level}{marker} {plain(text)}" if is_item else plain(paragraph.text.strip())


def _frame(frame: GraphicFrame) -> Iterator[str]:
    if frame.has_table:
        yield table(["" if cell.is_spanned else cell.text for cell in row.cells] for row in frame.table.rows)
    elif frame.has_chart:
        yield from _chart(frame.chart)
    for relation in frame.element.xpath(_DIAGRAM_DATA):  # SmartArt keeps its words in a part of its own.
        paragraphs = ElementTree.fromstring(frame.part.related_part(relation).blob).iterfind(".//{*}p")
        texts = (one_line("".join(paragraph.itertext())) for paragraph in paragraphs)
        yield "\n".join(f"- {plain(text)}" for text in texts if text)


def _chart(chart: Chart) -> Iterator[str]:
    has_title = chart.has_title and chart.chart_title.has_text_frame
    yield f"Chart: {one_line(chart.chart_title.text_frame.text)}" if has_title else "Chart:"
    try:
        for plot in chart.plots:
            columns = [["", *map(str, plot.categories)]]
            for series in plot.series:
                columns.append([series.name, *("" if value is None else f"{value:.15g}" for value in series.values)])
            yield table(zip_longest(*columns, fillvalue=""))
    except (ValueError, NotImplementedError):
        yield "[The data of this kind of chart cannot be read.]"
