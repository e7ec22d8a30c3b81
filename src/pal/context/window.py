"""How large a request may be. Sizes are those of `models/size.py`, which err on the large side."""

from collections.abc import Sequence

from msgspec import Struct

from pal.base.settings import Models
from pal.store.events import Event, ModelCalled, ModelReplied, Overflowed, Prefix, latest

UNLIMITED = 10**12
_MOST_RESERVED = 32_000
_LEAST_TO_JUDGE_BY = 300  # In a shorter request, the chat template outweighs the text.


class Window(Struct, frozen=True):
    tokens: int | None
    limit: int  # On a request's size. The rest is for the reply, and for what an estimate may miss.
    scale: float  # Tokens that the provider last counted for each unit of size, if that was more than one.

    @classmethod
    def of(cls, events: Sequence[Event], settings: Models) -> "Window":
        prefix = latest(events, Prefix)
        assert prefix is not None, "a run records its prefix first"
        size, scale, limit = 0, 1.0, UNLIMITED
        for event in events:
            if isinstance(event, Prefix):
                scale, limit = 1, UNLIMITED
            elif isinstance(event, ModelCalled):
                size = event.size
            elif isinstance(event, ModelReplied) and size >= _LEAST_TO_JUDGE_BY:
                scale = min(max(event.usage.input_tokens / size, 1), 2)
            elif isinstance(event, Overflowed):
                limit = event.size
        if prefix.window:
            reserved = min(max(settings.max_output or 0, _MOST_RESERVED), prefix.window // 4)
            limit = min(limit, int((prefix.window - reserved) / scale))
        return cls(prefix.window, limit, scale)

    @property
    def nominal(self) -> int | None:
        """What the parts of a request are measured against. A refusal may have shown a window that was not stated."""
        return None if self.limit == UNLIMITED else min(self.tokens or UNLIMITED, self.limit * 2)

    def room_for_reply(self, size: int) -> int | None:
        return None if self.tokens is None else max(self.tokens - int(size * self.scale * 1.05), self.tokens // 8)
