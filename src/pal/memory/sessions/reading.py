"""Reading one transcript on from its cursor, a batch at a time, so that its size does not matter."""

import contextlib
import json
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import msgspec

from pal.base.files import MEGABYTE, digest
from pal.base.text import iso_time
from pal.memory.sessions.archive import Cursor, Kept
from pal.memory.sessions.formats import READERS, Line, provider_of
from pal.memory.sessions.records import Message, Provider

LONGEST_LINE = 32 * MEGABYTE
_BATCH_BYTES, _BATCH_MESSAGES = 8 * MEGABYTE, 2000
_OPENING_BYTES = 2048


def sniffed(path: Path) -> Provider | None:
    with path.open("rb") as file:
        return next(filter(None, (provider_of(line) for line, _ in islice(_lines(file), 20) if line)), None)


def opening_of(path: Path, offset: int) -> str:
    with path.open("rb") as file:
        return digest(file.read(min(offset, _OPENING_BYTES)))


def goes_on(path: Path, cursor: Cursor) -> bool:
    return path.stat().st_size >= cursor.offset and opening_of(path, cursor.offset) == cursor.opening


def batches(path: Path, kept: Kept) -> Iterator[list[Message]]:
    """As each is given, the session and its cursor stand just after it."""
    session, cursor, batch, read = kept.session, kept.cursor, list[Message](), READERS[kept.session.provider]
    with path.open("rb") as file:
        began = file.seek(cursor.offset)
        for line, cursor.offset in _lines(file):
            cursor.unreadable += line is None
            if line:
                at = _time_of(line)
                session.created_at, session.updated_at = session.created_at or at, max(session.updated_at, at)
                batch += [msgspec.structs.replace(message, at=at) for message in read(line, session, cursor.state)]
            if cursor.offset - began > _BATCH_BYTES or len(batch) > _BATCH_MESSAGES:
                cursor.opening, began = opening_of(path, cursor.offset), cursor.offset
                yield batch
                batch = []
    cursor.opening = opening_of(path, cursor.offset)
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
    with contextlib.suppress(msgspec.DecodeError, UnicodeError, RecursionError):
        return msgspec.json.decode(data, type=Line)
    with contextlib.suppress(ValueError, RecursionError):  # JavaScript writes half of a pair of surrogates as it is.
        found = json.loads(data.decode(errors="replace"), strict=False)
        return found if isinstance(found, dict) else {}
    return None


def _time_of(line: Line) -> str:
    given = line.get("timestamp") or line.get("created_at")
    with contextlib.suppress(ValueError, TypeError, OverflowError, OSError):
        if isinstance(given, int | float):
            return iso_time(given / 1000 if given > 1e11 else given)
        moment = datetime.fromisoformat(given)  # type: ignore[arg-type]
        return iso_time(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())
    return ""
