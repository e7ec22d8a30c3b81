"""Where the time goes, from the events' own times, and what Pal keeps."""

import contextlib
import os
import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from pal.base.home import pal_home
from pal.base.system import peak_memory
from pal.engine.project import Project
from pal.memory.notebook import FADED, Notebook, strength
from pal.store import events as stored
from pal.store.events import Entry

STAGES = ("routing", "trimming", "context", "api", "tools", "checking")
PLANS_TIMED = 50
_HELPER_STAGES = {"routing": "routing", "trimming": "trimming", "verifying": "trimming", "checking": "checking"}


class Latency(Struct, frozen=True):
    """In seconds."""

    stage: str
    count: int
    last: float | None
    median: float | None
    slowest: float | None
    total: float


class Memory(Struct, frozen=True):
    notes: int
    faded_notes: int
    chats: int  # The folder's plans.
    open_chats: int  # In some Pal.
    indexes: int  # Of all projects.
    indexed_files: int  # Of this one.
    storage: dict[str, int]  # Bytes, by what holds them.
    storage_bytes: int
    process_bytes: int | None  # The most that this process has held.


class Stats(Struct, frozen=True):
    latency: list[Latency]
    memory: Memory


def stats(project: Project) -> Stats:
    store = project.store
    plans = store.threads.recent(project.folder, 10**9)
    timed = [each for plan in plans[:PLANS_TIMED][::-1] for each in _durations(store.threads.since(plan, 0))]
    notes, storage = Notebook(store, project.folder, project.mask).notes(), _storage()
    indexes = pal_home() / "index"
    memory = Memory(
        len(notes),
        sum(strength(note) < FADED for note in notes),
        len(plans),
        sum(store.leases.is_held(plan) or store.seats.is_anothers(plan) or plan == project.plan for plan in plans),
        len(os.listdir(indexes)) if indexes.is_dir() else 0,
        project.index.totals().files,
        storage,
        sum(storage.values()),
        peak_memory(),
    )
    return Stats([_latency(stage, [seconds for name, seconds in timed if name == stage]) for stage in STAGES], memory)


def _latency(stage: str, seconds: Sequence[float]) -> Latency:
    figures = [round(pick, 3) for pick in (seconds[-1], statistics.median(seconds), max(seconds))] if seconds else []
    last, median, slowest = figures or (None, None, None)
    return Latency(stage, len(seconds), last, median, slowest, round(sum(seconds), 3))


def _durations(entries: Sequence[Entry]) -> Iterator[tuple[str, float]]:
    """Within one run, so that no pause or crash counts. Tools that run together count once."""
    since, called, tools_began, running = 0.0, None, 0.0, set[str]()
    for entry in entries:
        match event := entry.event:
            case stored.RunStarted():
                since, called, running = entry.at, None, set()
            case stored.HelperRan():
                yield _HELPER_STAGES[event.job], event.seconds
            case stored.ModelCalled():
                if since:
                    yield "context", max(entry.at - since, 0)
                called, since = entry.at, 0
            case stored.ModelReplied() | stored.Overflowed() | stored.FellBack() | stored.RunEnded() if called:
                yield "api", max(entry.at - called, 0)
                called = None
            case stored.ToolStarted(call_id):
                tools_began = tools_began if running else entry.at
                running.add(call_id)
            case stored.ToolFinished(call_id) if call_id in running:
                running.remove(call_id)
                if not running:
                    yield "tools", max(entry.at - tools_began, 0)
            case stored.RunEnded():
                since = 0


def _storage() -> dict[str, int]:
    sizes = dict.fromkeys(("store", "index", "documents", "layers", "projects", "bench", "other"), 0)
    for folder, _, names in os.walk(home := pal_home()):
        for name in names:
            top = Path(folder, name).relative_to(home).parts[0]
            with contextlib.suppress(OSError):
                kind = "store" if top.startswith("pal.db") else top if top in sizes else "other"
                sizes[kind] += os.lstat(os.path.join(folder, name)).st_size
    return sizes
