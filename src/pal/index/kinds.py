"""What a file is, as far as its name tells."""

import re
from enum import IntEnum
from functools import lru_cache

from pal.base.secrets import is_secret_file
from pal.documents.formats import is_document, suffix_of
from pal.index.languages import language_of


class Kind(IntEnum):
    SOURCE = 0
    TEST = 1
    DOCUMENT = 2
    OTHER = 3  # Settings, data and styles.


_TEST = re.compile(
    r"(^|/)((\w*[_-])?tests|specs?|__tests__|__snapshots__|testdata)/|^test(ing)?/|/src/test/|^src/test/"
    r"|(^|/)(test_|conftest\.|tests\.)|[._-](test|spec|test-d)\.|[a-z]Tests?\.\w+$"
)
_ASIDE = re.compile(r"(^|/)(examples?|docs?|bench\w*|tutorials?|_?vendor|third_party|externa?l?s?|samples?|demos?)/")
_PROSE = {"md", "markdown", "mdx", "rst", "txt", "adoc", "org", "text"}
_BARE_PROSE = re.compile(r"(^|/)(readme|changelog|changes|news|license|licence|authors|contributing|install)$", re.I)
_NOT_PROSE = re.compile(r"(^|/)(requirements[^/]*|constraints|CMakeLists)\.txt$")
# Code that has no grammar here, and is cut by lines.
_UNPARSED_SOURCE = {
    *("vue", "svelte", "astro", "pyx", "pxd", "dart", "ex", "exs", "erl", "hs", "ml", "clj", "jl", "r", "zig", "nim"),
    *("m", "mm", "pl", "pm", "groovy", "fs", "vb", "cu", "sol", "ps1", "sql", "f90", "tf", "proto", "el", "vim"),
}
_UNREAD = {
    *("lock", "map", "svg", "po", "pot", "mo", "png", "jpg", "jpeg", "gif", "ico", "webp", "bmp", "tif", "tiff", "eps"),
    *("ttf", "otf", "woff", "woff2", "mp3", "mp4", "wav", "mov", "zip", "gz", "bz2", "xz", "tar", "jar", "whl", "npy"),
    *("npz", "pyc", "class", "o", "so", "a", "dll", "exe", "dylib", "db", "sqlite", "sqlite3", "pkl", "bin", "afm"),
}
_GENERATED = ("-lock.json", "-lock.yaml", "go.sum", ".min.js", ".min.css")


@lru_cache(maxsize=8)  # One file is asked about several times in a row.
def kind_of(path: str) -> Kind:
    suffix = suffix_of(path)
    is_code = language_of(path) is not None or suffix in _UNPARSED_SOURCE
    if (
        ("est" in path or "spec" in path or "__snap" in path)
        and _TEST.search(path)
        and (is_code or "test" in path.rpartition("/")[0])
    ):
        return Kind.TEST
    if is_code:
        return Kind.SOURCE
    return Kind.DOCUMENT if is_prose(path) or is_document(path) else Kind.OTHER


def is_aside(path: str) -> bool:
    """An example, a benchmark or someone else's code."""
    return _ASIDE.search(path) is not None


def is_prose(path: str) -> bool:
    return bool((suffix_of(path) in _PROSE and not _NOT_PROSE.search(path)) or _BARE_PROSE.search(path))


def is_searchable(path: str) -> bool:
    """Secrets, media and generated files are never opened."""
    is_lock_file = path.rpartition("/")[2].startswith(("~$", ".~lock."))  # Left by an office program.
    return not (suffix_of(path) in _UNREAD or path.endswith(_GENERATED) or is_lock_file or is_secret_file(path))
