"""Piped input."""

import contextlib
import os
import sys
import threading

from pal.base.files import MAX_FILE_BYTES

PATIENCE_SECONDS = 1.0


def read_stdin(*, wait: bool, expected: bool = False) -> bytes | None:
    """Up to just over the size limit. `wait` reads even a terminal; `expected` waits for a pipe however long.

    Otherwise a silent pipe gives None after a moment, because parent processes often leave one open.
    """
    if sys.stdin is None or (sys.stdin.isatty() and not wait):
        return b""
    data, began, ended = bytearray(), threading.Event(), threading.Event()

    def read() -> None:  # In a thread, since not every system can poll a pipe.
        with contextlib.suppress(OSError):
            while len(data) <= MAX_FILE_BYTES and (chunk := os.read(sys.stdin.fileno(), 1 << 16)):
                data.extend(chunk)
                began.set()
        began.set()
        ended.set()

    threading.Thread(target=read, daemon=True).start()
    if not (wait or expected) and not began.wait(PATIENCE_SECONDS):
        return None
    while not ended.wait(0.2):  # Short waits let Ctrl+C through on Windows.
        pass
    return bytes(data)
