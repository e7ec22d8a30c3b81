"""Parsing in child processes: it uses every core, and a file that crashes or hangs a parser takes only itself down.

These are plain subprocesses. multiprocessing would import the caller's main script again, and loses all its jobs
with one worker.
"""

import contextlib
import gc
import os
import pickle
import queue
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar, cast

from pal.base import system
from pal.base.errors import PalError
from pal.base.files import MEGABYTE

Job = TypeVar("Job")
Result = TypeVar("Result")
MAX_WORKER_BYTES = 4096 * MEGABYTE
_RESULTS_AHEAD = 32


class WorkerError(PalError):
    """A job ended its worker. The message goes on from the job's name: "took over 60 seconds"."""


def run_apart(function: Callable[[Job], Result], job: Job, seconds: float) -> Result:
    """`function` must be importable. What it raises is raised here."""
    with contextlib.closing(_Worker()) as worker:
        return worker.call(function, job, seconds)


def run_all(
    function: Callable[[Job], Result], jobs: Sequence[Job], seconds: float
) -> Generator[Result | WorkerError, None, None]:
    """The results, in the order of their jobs. `seconds` is each job's limit."""
    workers = [_Worker() for _ in range(max(1, min(system.usable_cores(), len(jobs))))]
    idle: queue.SimpleQueue[_Worker] = queue.SimpleQueue()
    for worker in workers:
        idle.put(worker)

    def run(job: Job) -> Result | WorkerError:
        worker = idle.get()
        try:
            return worker.call(function, job, seconds)
        except WorkerError as error:
            return error
        finally:
            idle.put(worker)

    threads = ThreadPoolExecutor(len(workers))
    started: deque[Future[Result | WorkerError]] = deque()
    try:
        for job in jobs:
            started.append(threads.submit(run, job))
            if len(started) > _RESULTS_AHEAD * len(workers):
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        for worker in workers:
            worker.close()


class _Worker:
    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._is_closed = False

    def call(self, function: Callable[[Job], Result], job: Job, seconds: float) -> Result:
        process = self._process = self._process or _start()
        assert process.stdin is not None
        assert process.stdout is not None
        began = time.monotonic()
        try:
            if self._is_closed:
                raise EOFError
            pickle.dump((function, job, seconds), process.stdin)
            process.stdin.flush()
            succeeded, outcome = pickle.load(process.stdout)
        except (EOFError, OSError, ValueError, pickle.UnpicklingError) as error:
            self._stop()
            is_late = time.monotonic() - began >= seconds
            raise WorkerError(f"took over {seconds:g} seconds" if is_late else "crashed its parser") from error
        if not succeeded:
            raise outcome
        return cast(Result, outcome)

    def close(self) -> None:
        self._is_closed = True
        self._stop()

    def _stop(self) -> None:
        process, self._process = self._process, None
        if process:
            with contextlib.suppress(OSError), process:
                process.kill()


def _start() -> subprocess.Popen[bytes]:
    # -P keeps the current folder, which is the user's project, off the import path.
    command = [sys.executable, "-P", "-c", f"import {__name__} as workers; workers.serve()"]
    streams: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with contextlib.suppress(PermissionError):  # A large pipe lets a worker hand over its result without waiting.
        return subprocess.Popen(command, start_new_session=True, pipesize=MEGABYTE, **streams)
    return subprocess.Popen(command, start_new_session=True, **streams)


def serve() -> None:
    """The child's side. It ends when its parent does, because the pipe closes."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a library prints must not get among the replies.
    gc.set_threshold(100_000)  # Parsers make many objects, and few cycles.
    system.limit_memory(MAX_WORKER_BYTES)
    with contextlib.suppress(EOFError):
        while True:
            function, job, seconds = pickle.load(sys.stdin.buffer)
            system.exit_after(seconds)
            try:
                reply = (True, function(job))
            except PalError as error:
                reply = (False, error)
            except MemoryError:
                reply = (False, WorkerError(f"needs over {MAX_WORKER_BYTES // MEGABYTE:,} MB of memory"))
            except Exception as error:
                reply = (False, WorkerError(f"broke its parser ({type(error).__name__}: {error})"))
            system.exit_after(None)
            pickle.dump(reply, replies)
            replies.flush()
