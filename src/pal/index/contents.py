"""The text that is searched for a file: its own, or the Markdown of a document."""

import os
import re
from pathlib import Path

from msgspec import Struct

from pal.base.errors import PalError
from pal.base.files import MEGABYTE, TooLargeError, digest, read_file
from pal.base.text import NotTextError, decode, shorten, without_stray_nuls
from pal.documents.convert import convert
from pal.documents.formats import MAX_DOCUMENT_BYTES, TEXT_SUFFIXES, is_document, suffix_of
from pal.index.kinds import Kind, is_prose, is_searchable, kind_of

MAX_INDEXED_BYTES = MEGABYTE
_MINIFIED_LINE_LENGTH = 500
_PAGES = ("html", "htm", "xhtml")
_TEMPLATE = re.compile(r"\{%|\{\{|<%|<\?php|\s(ng-|v-|th:|\*ng)\w+=")
_PAGE_TEXT = re.compile(r"<(p|table|h[1-3]|li)[\s>]", re.IGNORECASE)


class Content(Struct, frozen=True):
    text: str = ""  # Empty if the file is not searched.
    is_converted: bool = False
    problem: str = ""  # What a person should know: a document, or a page of it, that could not be read.

    @property
    def digest(self) -> str:
        return digest(self.text.encode()) if self.text else ""


def needs_converting(path: str) -> bool:
    """A test's fixtures are data to that test, and are searched as they are."""
    return is_document(path) and kind_of(path) != Kind.TEST


def read_content(root: Path, path: str, *, converting: bool = True, in_worker: bool = False) -> Content:
    """Nothing for a secret, a link, or a binary, huge, generated or minified file."""
    place = root / path
    if not is_searchable(path) or os.path.islink(place):
        return Content()
    converting = converting and needs_converting(path)
    is_table = suffix_of(path) in ("csv", "tsv")  # A large one is data, whose cells would drown every other word.
    try:
        data = read_file(place, path, MAX_DOCUMENT_BYTES if converting and not is_table else MAX_INDEXED_BYTES)
        if data and converting and not is_template(path, data):
            document = convert(data, path, in_worker=in_worker)
            warnings = shorten(" ".join(document.warnings), 300)
            return Content(document.markdown, True, warnings and f"{path}: {warnings}")
        text = decode(without_stray_nuls(data or b"") if is_prose(path) else data or b"", path).text
    except PalError as error:
        is_data = is_table and isinstance(error, TooLargeError)
        problem = f"{path} is over 1 MB, so it is not indexed. Attach it to search it." if is_data else str(error)
        return Content(problem=problem if converting else "")
    return Content("" if text.isspace() or _is_minified(path, text) else text)


def is_editable(path: str) -> bool:
    """Whether a document's format is text, which can be read and edited as it is."""
    return suffix_of(path) in TEXT_SUFFIXES


def is_template(path: str, data: bytes) -> bool:
    """An application's HTML is code: whoever edits it needs its very text."""
    try:
        text = decode(data[:MAX_INDEXED_BYTES], path).text if suffix_of(path) in _PAGES else "<p>"
    except NotTextError:
        return False
    return bool(
        _TEMPLATE.search(re.sub(r"(?is)<(script|style|pre|code)\b.*?(</\1|\Z)", "", text))
    ) or not _PAGE_TEXT.search(text)


def _is_minified(path: str, text: str) -> bool:
    return kind_of(path) != Kind.DOCUMENT and len(text) > _MINIFIED_LINE_LENGTH * (text.count("\n") + 10)
