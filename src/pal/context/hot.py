"""Where the latest so many tokens of a conversation begin, by the provider's own counts."""

import itertools
from collections.abc import Sequence

from msgspec import Struct

from pal.base.messages import Image, Prompt, Reply, ToolCall, ToolOutput
from pal.base.text import split_lines
from pal.context.history import Opening, Said, said_in
from pal.models.size import cautious_tokens, size_of
from pal.store.events import (
    AnsweredAside,
    Compacted,
    Event,
    ModelCalled,
    ModelReplied,
    Prefix,
    ToolFinished,
    UserMessage,
)

_MARGIN = 1.04
_UNCOUNTED = 0.65  # Tokens for each unit of size. It is low, so that enough is kept.
_LEAST_SURPLUS = 300


class Hot(Struct, frozen=True):
    start: int  # The step that they begin in, as a place among all that was said.
    cut: int
    rest: str = ""  # Those of them that lie before the cut.


def hot_part(events: Sequence[Event], tokens: int) -> Hot:
    said, scales = said_in(events), _scales(events)
    cuts, surplus = cuts_in(said), -tokens * _MARGIN
    start = following = cuts.pop()
    while cuts and surplus < 0:
        start, following = cuts.pop(), start
        surplus += sum(size_of_said(said[at]) * scales[at] for at in range(start, following))
    results = "\n".join(event.output for event in said[start:following] if isinstance(event, ToolFinished))
    if surplus < _LEAST_SURPLUS or not results or following == len(said):
        return Hot(start, start)
    # One long result would otherwise keep a compaction from paying.
    spare, lines = surplus / scales[start] - size_of_said(said[start]), split_lines(results)
    sizes = itertools.accumulate(map(cautious_tokens, lines))
    rest = "".join(line for line, size in zip(lines, sizes, strict=True) if size > spare)
    return Hot(start, following, rest) if spare > _LEAST_SURPLUS else Hot(start, start)


def cuts_in(said: Sequence[Said]) -> list[int]:
    """Where a conversation can be cut. A call is never parted from its results."""
    return [*(at for at, event in enumerate(said) if isinstance(event, Opening | ModelReplied)), len(said)]


def text_of(event: Said) -> str:
    match event:
        case UserMessage(content=text) | ToolFinished(output=text):
            return text
        case ModelReplied(reply=reply):
            return reply.text
        case AnsweredAside(question, answer):
            return question + answer
    return event.text


def size_of_said(event: Said) -> int:
    """As it is sent after a compaction, which drops its thinking."""
    match event:
        case UserMessage(content=text, images=images):
            return size_of(Prompt(text, [Image("", "")] * len(images)))
        case ModelReplied(reply=reply):
            return size_of(Reply(reply.text, reply.calls))
        case ToolFinished(output=text):
            return size_of(ToolOutput(ToolCall("", "", ""), text))
    return size_of(Prompt(text_of(event)))


def _scales(events: Sequence[Event]) -> list[float]:
    """For each thing said, from how much the request that first held it had grown."""
    scales: list[float] = []
    count = size = last_size = last_tokens = 0
    for event in events:
        if isinstance(event, Prefix | Compacted):
            last_size = 0
        elif isinstance(event, ModelCalled):
            size = event.size
        elif isinstance(event, ModelReplied):
            tokens = event.usage.input_tokens
            scale = (tokens - last_tokens) / (size - last_size) if 0 < last_size < size else _UNCOUNTED
            scales += [min(max(scale, 0.4), 1.5)] * (count - len(scales))
            last_size, last_tokens = size, tokens
        count += isinstance(event, Said)
    return scales + [_UNCOUNTED] * (count - len(scales))
