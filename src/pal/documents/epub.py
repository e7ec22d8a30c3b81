"""EPUB books, in reading order."""

import posixpath
import zipfile
from urllib.parse import unquote
from xml.etree import ElementTree

from pal.documents import html
from pal.documents.formats import Document, DocumentError
from pal.documents.limits import MAX_PAGES, check_count, damaged
from pal.documents.markup import assemble, heading, one_line
from pal.documents.zips import open_package


def read(data: bytes, name: str) -> Document:
    book = open_package(data, name)
    members = set(book.namelist())
    root = _xml(book, "META-INF/container.xml").find(".//{*}rootfile")
    package_path = "" if root is None else root.get("full-path", "")
    if package_path not in members:
        raise damaged(name, "it has no list of chapters")
    package = _xml(book, package_path)
    paths = {item.get("id"): _resolve(package_path, item.get("href", "")) for item in package.iterfind(".//{*}item")}
    chapters = list(dict.fromkeys(paths.get(entry.get("idref"), "") for entry in package.iterfind(".//{*}itemref")))
    check_count(name, len(chapters), MAX_PAGES, "chapters")
    if "META-INF/encryption.xml" in members and _encrypted(book).intersection(chapters):
        raise DocumentError(f"{name} is encrypted with DRM. Use a copy without it.")
    labels = _labels(book, members.intersection(paths.values()))
    blocks, warnings = [heading(1, package.findtext(".//{*}metadata//{*}title", ""))], []
    for path in chapters:
        if path not in members:
            warnings.append(f"The chapter {one_line(path) or 'with no file'} is missing. Download the book again.")
        elif not path.lower().endswith((".jpg", ".jpeg", ".png", ".gif")):
            page = html.parse(html.decode_page(book.read(path), name), name)
            for link in page.select('a[href]:not([href*=":"])'):  # Paths inside the book lead nowhere outside it.
                del link["href"]
            title = "" if page.find(["h1", "h2", "h3"]) else labels.get(path, "")
            blocks += [heading(2, title), html.render(page, name)]
    return Document(assemble(blocks), warnings)


def _xml(book: zipfile.ZipFile, path: str) -> ElementTree.Element:
    return ElementTree.fromstring(book.read(path).lstrip())


def _resolve(source: str, href: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(source), unquote(href.partition("#")[0])))


def _encrypted(book: zipfile.ZipFile) -> set[str]:
    """Books without DRM list their scrambled fonts here too."""
    references = _xml(book, "META-INF/encryption.xml").iterfind(".//{*}CipherReference")
    return {_resolve("", reference.get("URI", "")) for reference in references}


def _labels(book: zipfile.ZipFile, paths: set[str]) -> dict[str, str]:
    """Chapter titles from the table of contents, for books that style paragraphs in place of headings."""
    labels: dict[str, str] = {}
    for path in sorted(path for path in paths if path.endswith(".ncx")):
        try:
            contents = _xml(book, path)
        except ElementTree.ParseError:
            continue
        for point in contents.iterfind(".//{*}navPoint"):
            if (content := point.find("{*}content")) is not None:
                labels.setdefault(_resolve(path, content.get("src", "")), point.findtext("{*}navLabel/{*}text", ""))
    return labels
