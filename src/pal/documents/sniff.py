"""What a file really is. Exports often carry the suffix of the program that is meant to open them."""

import io
import re

from pal.base.text import NotTextError, decode
from pal.documents.formats import BUILT_IN, CONVERTERS, OUTDATED, TEXT_SUFFIXES, DocumentError, suffix_of
from pal.documents.limits import damaged, locked
from pal.documents.zips import ZIP_MARK, BoundedZip

_COMPOUND_MARK = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
_MAIN_PARTS = {"word/": "docx", "ppt/": "pptx", "xl/": "xlsx", "META-INF/container.xml": "epub"}
_HTML = re.compile(r"<(?:!doctype html|html|head|body|meta|table)\b", re.IGNORECASE)


def real_suffix(data: bytes, name: str) -> str:
    """The suffix whose converter can read these bytes."""
    suffix = suffix_of(name)
    if suffix not in BUILT_IN and suffix in CONVERTERS:
        return suffix
    if data.startswith(ZIP_MARK):
        return _zip_suffix(data, name)
    if data.startswith(_COMPOUND_MARK):
        return _compound_suffix(data, name)
    if data.startswith(b"%PDF-") or (suffix == "pdf" and b"%PDF-" in data[:1024]):
        return "pdf"
    if data[:100].lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{\\rtf"):
        return "rtf"
    return suffix if suffix in TEXT_SUFFIXES else _text_suffix(data, name)


def _zip_suffix(data: bytes, name: str) -> str:
    members = BoundedZip(io.BytesIO(data), name).zip.namelist()
    for prefix, suffix in _MAIN_PARTS.items():
        if any(member.startswith(prefix) for member in members):
            return suffix
    if "content.xml" in members and (suffix_of(name) == "ods" or b"opendocument.spreadsheet" in data[:200]):
        return "ods"
    raise _mislabelled(name, "another kind of zip")


def _compound_suffix(data: bytes, name: str) -> str:
    """Office's old container also wraps every modern file that has a password."""

    def has_stream(stream: str) -> bool:
        return f"{stream}\0".encode("utf-16-le") in data

    if has_stream("EncryptedPackage"):
        raise locked(name)
    is_workbook = has_stream("Workbook") or has_stream("Book")
    if is_workbook and suffix_of(name).startswith("xls"):
        return "xls"
    if has_stream("PowerPoint Document") or suffix_of(name) == "ppt":
        raise _outdated(name, "ppt")
    if has_stream("WordDocument") or suffix_of(name) == "doc":
        raise _outdated(name, "doc")
    if is_workbook:
        return "xls"
    raise damaged(name, "it has no main part")


def _text_suffix(data: bytes, name: str) -> str:
    suffix = suffix_of(name)
    try:
        start = decode(data[:4096], name).text.lstrip()
    except NotTextError:
        raise _mislabelled(name, "unknown binary data") from None
    is_markup = start.startswith(("<", "MIME-Version:"))
    is_html = start.startswith("<") and "<Workbook" not in start and _HTML.search(start)
    if is_html and suffix in ("xls", "doc"):
        return "html"
    if suffix == "xls" and not is_markup:
        return "csv"
    raise _mislabelled(name, "a web page" if is_html else "markup" if is_markup else "plain text")


def _outdated(name: str, suffix: str) -> DocumentError:
    return DocumentError(f"{name} is in the old .{suffix} format. Save it as .{OUTDATED[suffix]}.")


def _mislabelled(name: str, content: str) -> DocumentError:
    suffix = suffix_of(name)
    modern = (OUTDATED | {"xls": "xlsx"}).get(suffix, suffix)
    return DocumentError(
        f"{name} is not a .{suffix} file: it holds {content}. Give it its real suffix, or save it again as .{modern}."
    )
