"""One model, ready to call: its wire protocol, wrapped in its dialect and in retries."""

import asyncio
import functools
import random

import msgspec

from pal.base.errors import PalError
from pal.base.messages import Reply, Request, Usage
from pal.base.settings import Settings
from pal.base.signals import Notify, Retrying
from pal.base.text import estimate_tokens
from pal.models.calls import with_ids
from pal.models.http import Http
from pal.models.providers import endpoint_for, split_model, suggesting_provider
from pal.models.tags import TagFilter, split_thinking
from pal.models.text_dialect import as_text, find_calls
from pal.models.whole_dialect import as_whole, rewrite_call
from pal.models.wire import WIRES, Traits, TransientError

MAX_WAIT_SECONDS = 60


class Model:
    def __init__(self, name: str, settings: Settings) -> None:
        provider, self._served_as = split_model(name)
        endpoint = endpoint_for(provider, settings)
        self.name = f"{provider}:{self._served_as}"
        self._settings = settings.models
        self._suggesting = functools.partial(suggesting_provider, name, settings)
        self._wire = WIRES[endpoint.provider.wire]
        self._http = Http(endpoint, settings.models.timeout)

    async def aclose(self) -> None:
        await self._http.aclose()

    async def traits(self, known: Traits | None = None) -> Traits:
        """What the server says of the model, unless that is already known or the settings overrule it."""
        with self._suggesting():
            found = known or await self._wire.describe(self._http, self._served_as)
        dialect = found.dialect if self._settings.dialect == "auto" else self._settings.dialect
        return Traits(dialect, self._settings.window or found.window)

    async def complete(self, request: Request, notify: Notify) -> tuple[Reply, Usage]:
        attempt, attempts = 1, self._settings.retries + 1
        while True:
            try:
                return await self._attempt(request, notify)
            except TransientError as error:
                wait = error.wait if error.wait is not None else min(2 ** (attempt - 1), 30) * random.uniform(0.5, 1)
                if attempt == attempts or wait > MAX_WAIT_SECONDS:
                    when = f"In {wait:.0f} s" if error.wait else "Later"
                    raise PalError(f"{error} {when}, `pal ask --continue` tries again.") from error
                attempt += 1
                notify(Retrying(str(error), round(wait, 1), attempt, attempts))
                await asyncio.sleep(wait)

    async def _attempt(self, request: Request, notify: Notify) -> tuple[Reply, Usage]:
        sent = {"text": as_text, "whole": as_whole}.get(request.dialect, lambda same: same)(request)
        stream = TagFilter(notify, expect_calls=request.dialect != "whole")
        received, usage = await self._wire.complete(self._http, self._served_as, sent, stream)
        reply = _interpret(received, request)
        stream.finish(reply.text)
        return reply, usage or Usage(_estimate(sent), output_tokens=_estimate(received), estimated=True)


def _interpret(received: Reply, request: Request) -> Reply:
    """Pull thinking and tool calls out of the text."""
    thinking, text = split_thinking(received.text)
    calls = received.calls
    if request.dialect == "whole":
        calls = [rewrite_call(text, request.rewrite_target)] if request.rewrite_target else []
    elif not calls:
        text, calls = find_calls(text, request)
    in_text = bool(calls) and not received.calls
    return msgspec.structs.replace(
        received,
        text=text,
        calls=with_ids(calls),
        thinking=received.thinking or thinking,
        written=received.text if in_text or thinking else None,
        calls_in_text=in_text,
    )


def _estimate(part: Request | Reply) -> int:
    return estimate_tokens(msgspec.json.encode(part).decode())
