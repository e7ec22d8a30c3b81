"""Running one shell command, with a time limit and bounded output. It is not isolated from the machine."""

import asyncio
import os
import re
import tempfile
import time
from pathlib import Path
from typing import IO

from msgspec import Struct

from pal.base import system
from pal.base.files import MEGABYTE
from pal.base.secrets import is_key_variable

MAX_OUTPUT_BYTES = 100 * MEGABYTE
_KEPT_BYTES = 4 * MEGABYTE
_POLL_SECONDS = 0.02
_NO_PROMPTS = {"PAGER": "cat", "GIT_PAGER": "cat", "GIT_EDITOR": "false", "GIT_TERMINAL_PROMPT": "0", "NO_COLOR": "1"}
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


class Finished(Struct, frozen=True):
    output: str
    exit_code: int
    stopped: str = ""  # Why Pal ended it, if it did.


async def run_command(command: str, folder: Path, seconds: float) -> Finished:
    """Whatever the command started ends with it, also when this call is cancelled."""
    env = {name: value for name, value in os.environ.items() if not is_key_variable(name)} | _NO_PROMPTS
    deadline, stopped = time.monotonic() + seconds, ""
    # A file rather than a pipe: a background child that keeps it open cannot hold us up.
    with tempfile.TemporaryFile() as output:
        process = system.start_shell(command, folder, env, output)
        try:
            while process.poll() is None and not stopped:
                await asyncio.sleep(_POLL_SECONDS)
                if time.monotonic() > deadline:
                    stopped = f"stopped after {seconds:g} s"
                elif os.fstat(output.fileno()).st_size > MAX_OUTPUT_BYTES:
                    stopped = f"stopped after {MAX_OUTPUT_BYTES // MEGABYTE} MB of output"
        finally:
            system.kill_tree(process.pid)
            process.communicate()
        return Finished(_COLOUR.sub("", _ends(output).decode(errors="replace")), process.returncode, stopped)


def _ends(output: IO[bytes]) -> bytes:
    size = output.seek(0, os.SEEK_END)
    output.seek(0)
    if size <= _KEPT_BYTES:
        return output.read(size)
    head = output.read(_KEPT_BYTES // 2)
    output.seek(size - _KEPT_BYTES // 2)
    return head + f"\n[{size - _KEPT_BYTES:,} bytes were not kept]\n".encode() + output.read(_KEPT_BYTES // 2)
