"""How much Pal takes from one file, and the refusals that the formats share."""

from pal.base.files import MEGABYTE
from pal.documents.formats import DocumentError

MAX_PAGES = 2_000
MAX_CELLS = 2_000_000
MAX_DEPTH = 100
MAX_MARKDOWN_BYTES = 20 * MEGABYTE


def check_count(name: str, count: int, limit: int, what: str, fix: str = "Split it into smaller files.") -> None:
    if count > limit:
        raise DocumentError(f"{name} has over {limit:,} {what}, which is the limit. {fix}")


def check_size(name: str, size: int, limit: int, what: str) -> None:
    check_count(name, -(-size // MEGABYTE), limit // MEGABYTE, f"MB of {what}")


def check_cells(name: str, count: int) -> None:
    what = "cells, counting the blank ones between its values"
    check_count(name, count, MAX_CELLS, what, "Delete stray cells far from the data, or split it.")


def check_depth(name: str, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise too_deep(name)


def too_deep(name: str) -> DocumentError:
    return DocumentError(f"{name} is nested over the limit of {MAX_DEPTH} levels deep. Save a simpler copy.")


def damaged(name: str, cause: str) -> DocumentError:
    return DocumentError(f"{name} is damaged or cut short ({cause}). Download or save it again.")


def locked(name: str) -> DocumentError:
    return DocumentError(f"{name} is encrypted. Save a copy without a password.")
