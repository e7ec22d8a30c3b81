"""Which files are documents, and what a converter is."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from pal.base.errors import PalError
from pal.base.files import MEGABYTE
from pal.base.registry import Registry

MAX_DOCUMENT_BYTES = 50 * MEGABYTE


class DocumentError(PalError):
    """A document is broken, locked or past a limit. The message names it."""


class Document(Struct, frozen=True):
    """A line such as `<!-- page 3 -->` says where the text after it comes from: a page, slide, sheet or cell."""

    markdown: str
    warnings: Sequence[str] = ()  # What could not be read, such as a scanned page. They do not name the file.


# Takes a file's bytes, and its name for messages.
Converter = Callable[[bytes, str], Document]

_SUFFIXES = {
    "delimited": "csv tsv",
    "epub": "epub",
    "html": "html htm xhtml",
    "latex": "tex",
    "notebook": "ipynb",
    "pdf": "pdf",
    "rtf": "rtf",
    "sheets": "xlsx xlsm xls xlsb ods",
    "slides": "pptx",
    "word": "docx docm",
}
BUILT_IN = {suffix: f"pal.documents.{module}:read" for module, names in _SUFFIXES.items() for suffix in names.split()}
CONVERTERS: Registry[Converter] = Registry("pal.converters", BUILT_IN)
# Suffixes that have no converter, and what to save such a file as.
OUTDATED = {"doc": "docx", "ppt": "pptx"}


# These formats are text, which can also be read and edited as it is.
TEXT_SUFFIXES = ("csv", "tsv", "html", "htm", "xhtml", "tex", "ipynb")


def suffix_of(name: str) -> str:
    stem, _, suffix = name.rpartition("/")[2].rpartition(".")
    return suffix.lower() if stem.strip(".") else ""


def is_document(name: str) -> bool:
    return suffix_of(name) in CONVERTERS
