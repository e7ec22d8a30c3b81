"""Reading one transcript on from its cursor, a batch at a time, so that its size does not matter."""

import contextlib
import json
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from pal.base.files import MEGABYTE, digest
from pal.base.text import iso_time, valid_unicode
from pal.memory.sessions.archive import Cursor, Kept
from pal.memory.sessions.formats import READERS, Line, provider_of
from pal.memory.sessions.records import Message, Provider

LONGEST_LINE = 32 * MEGABYTE
_BATCH_BYTES, _BATCH_MESSAGES = 8 * MEGABYTE, 2000
_END_BYTES = 2048
_MOST_VALUES = 1_000_000  # In one line. Each takes far more memory than it has bytes.


def sniffed(path: Path) -> Provider | None:
    with path.open("rb") as file:
        return next(filter(None, (provider_of(line) for line, _ in islice(_lines(file), 20) if line)), None)


def ends_of(path: Path, offset: int) -> str:
    """The hash of the first and the last bytes before an offset."""
    with path.open("rb") as file:
        first = file.read(min(offset, _END_BYTES))
        file.seek(offset - len(first))
        return digest(first + file.read(len(first)))


def goes_on(path: Path, cursor: Cursor) -> bool:
    return path.stat().st_size >= cursor.offset and ends_of(path, cursor.offset) == cursor.ends


def begins(whole: Path, start: Path, size: int) -> bool:
    with contextlib.suppress(OSError):
        return ends_of(whole, size) == ends_of(start, size)
    return False


def batches(path: Path, kept: Kept) -> Iterator[list[Message]]:
    """As each is given, the session and its cursor stand just after it."""
    session, cursor, batch, read = kept.session, kept.cursor, list[Message](), READERS[kept.session.provider]
    with path.open("rb") as file:
        if not (began := file.seek(cursor.offset)):
            cursor.state["file"] = valid_unicode(path.stem)
        for line, cursor.offset in _lines(file):
            cursor.unreadable += line is None
            if line:
                at = _time_of(line)
                session.created_at, session.updated_at = session.created_at or at, max(session.updated_at, at)
                try:
                    batch += [msgspec.structs.replace(each, at=at) for each in read(line, session, cursor.state)]
                except RecursionError:
                    cursor.unreadable += 1
            if cursor.offset - began > _BATCH_BYTES or len(batch) > _BATCH_MESSAGES:
                cursor.ends, began = ends_of(path, cursor.offset), cursor.offset
                yield batch
                batch = []
    cursor.ends = ends_of(path, cursor.offset)
    yield batch


def _lines(file: BinaryIO) -> Iterator[tuple[Line | None, int]]:
    """Each with the offset after it; None for one that cannot be read. A torn last one is left for next time."""
    while data := file.readline(LONGEST_LINE):
        line = None if len(data) == LONGEST_LINE else _parsed(data)
        while len(data) == LONGEST_LINE and not data.endswith(b"\n"):
            data = file.readline(LONGEST_LINE)
        if line is None and not data.endswith(b"\n"):
            return
        yield line, file.tell()


def _parsed(data: bytes) -> Line | None:
    if not (data := data.strip().removeprefix(b"\xef\xbb\xbf")):
        return {}
    if len(data) > _MOST_VALUES and data.count(b",") > _MOST_VALUES:
        return None
    with contextlib.suppress(msgspec.DecodeError, UnicodeError, RecursionError):
        return msgspec.json.decode(data, type=Line)
    with contextlib.suppress(ValueError, RecursionError):  # JavaScript writes half of a pair of surrogates as it is.
        found = json.loads(data.decode(errors="replace"), strict=False)
        return found if isinstance(found, dict) else {}
    return None


def _time_of(line: Line) -> str:
    given: Any = line.get("timestamp") or line.get("created_at")
    with contextlib.suppress(ValueError, TypeError, OverflowError, OSError):
        if isinstance(given, str):
            moment = datetime.fromisoformat(given)
            given = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        seconds = given / 1000 if given > 1e11 else given
        return iso_time(seconds) if 1e9 < seconds < 1e10 else ""
    return ""
