"""Keeping each request inside the window, and as cheap as its cache allows."""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from pal.base.errors import PalError
from pal.base.messages import Request
from pal.base.text import shorten
from pal.context.cache import Cache
from pal.context.history import folded_count, said_in
from pal.context.loaded import loaded_items
from pal.context.request import build_request
from pal.context.rules import RuleBook
from pal.context.window import Window
from pal.engine.planned import steps_of
from pal.engine.project import Project
from pal.engine.run import Run
from pal.engine.thread import HeldThread
from pal.models.size import request_size
from pal.models.wire import TooLongError
from pal.store.events import (
    Compacted,
    Event,
    ModelReplied,
    Overflowed,
    UserMessage,
    after_latest,
    latest,
)

if TYPE_CHECKING:
    from pal.context.compaction import Compactor

_MOST_OVERFLOWS = 6


def cache_of(run: Run) -> Cache:
    entries = run.thread.entries[-len(run.thread.conversation) :]
    return Cache.of(entries, run.project.settings, run.model.rates(), time.time())


def compactor(project: Project, thread: HeldThread, events: Sequence[Event], *, is_mid_turn: bool) -> "Compactor":
    from pal.context.compaction import Compactor  # A first request has no use for these.
    from pal.context.folding import Pinned

    steps = [f"{step.number}: {shorten(step.text, 160)}" for step in steps_of(thread.events) if not step.built]
    items, window = list(loaded_items(thread.events).values()), Window.of(events, project.settings.models)
    rule_book = RuleBook.within(window.tokens, project.folder, thread.tell_once)
    pinned = Pinned(thread.blobs, project.mask, rule_book, items, steps)
    return Compactor(events, project.settings.context, window.limit, is_mid_turn, pinned)


def paying_compaction(run: Run, events: Sequence[Event], *, is_mid_turn: bool) -> Compacted | None:
    if len(said_in(events)) < 2:
        return None
    cache, work = cache_of(run), compactor(run.project, run.thread, events, is_mid_turn=is_mid_turn)
    cut = work.usual_cut(is_paging=cache.state == "none")
    if cache.state == "none" and cut == folded_count(events) > 0 and not is_mid_turn:
        return work.paged(cut)  # The last one took a turn ahead.
    if cut <= folded_count(events) or not cache.pays(work.size, work.least_after(cut), work.prefix_size):
        return None
    made = (
        work.paged(cut)
        if cache.state == "none"
        else work.at(cut, "pays_back" if cache.state == "warm" else "cold_cache")
    )
    return made if cache.pays(made.before, made.after, work.prefix_size) else None


def forced_compaction(run: Run, events: Sequence[Event], limit: int, *, is_mid_turn: bool) -> Compacted | None:
    """None if the request cannot be made smaller."""
    work = replace(compactor(run.project, run.thread, events, is_mid_turn=is_mid_turn), limit=limit)
    made = work.at(work.usual_cut(is_paging=False), "window") if work.said else None
    return made if made and made.after < made.before else None


def next_request(run: Run) -> tuple[Request, int]:
    """With its size. Any compaction that it needs is recorded first."""
    thread, limit = run.thread, run.window.limit
    # A turn's first request was weighed before its message was composed, which leans on what the request holds.
    is_under_way = latest(after_latest(thread.conversation, UserMessage, Compacted), ModelReplied)
    if is_under_way and (paying := paying_compaction(run, thread.conversation, is_mid_turn=True)):
        thread.record(paying)
    size = request_size(request := build_request(thread.conversation, thread.blobs))
    if size > limit:
        made = forced_compaction(run, thread.conversation, limit, is_mid_turn=True)
        if made is None or made.after > limit:
            raise PalError(too_large(run, made.after if made else size))
        thread.record(made)
        size = request_size(request := build_request(thread.conversation, thread.blobs))
    return replace(request, output_room=run.window.room_for_reply(size)), size


def too_large(run: Run, size: int) -> str:
    return (
        f"Even at its smallest the request has about {size:,} tokens, and the window of {run.model.name} leaves room"
        f" for {run.window.limit:,}. Attach less, raise models.window, or use another model."
    )


def overflow(run: Run, size: int, error: TooLongError) -> Overflowed:
    """What a refusal teaches. It is raised again where nothing smaller can be sent."""
    events = run.thread.conversation
    share = error.window / error.counted if error.window and error.counted else (error.window or size * 0.7) / size
    limit = int(size * min(share * 0.75, 0.8))
    tries = sum(isinstance(event, Overflowed) for event in after_latest(events, ModelReplied, UserMessage))
    smallest = forced_compaction(run, events, limit, is_mid_turn=True) if tries < _MOST_OVERFLOWS else None
    if smallest is None or smallest.after > 0.9 * size:
        raise error
    return Overflowed(run.model.name, max(limit, smallest.after))
