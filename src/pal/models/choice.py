"""Which model answers: the one named, the one configured, or the first that can be found."""

import asyncio
import contextlib

from pal.base.errors import PalError, UsageError
from pal.base.settings import Settings
from pal.models.http import Http
from pal.models.providers import PROVIDERS, check_provider, endpoint_for, find_key
from pal.models.wire import WIRES

_PROBE_SECONDS = 2
_LISTING_SECONDS = 15


def how_to_connect(settings: Settings) -> str:
    if not settings.models.discover:
        return "set models.main, pass --model PROVIDER:NAME, or turn models.discover on."
    return "set a provider key (such as OPENAI_API_KEY), start Ollama, or pass --model PROVIDER:NAME."


async def named_model(provider: str | None, model: str | None, settings: Settings) -> str | None:
    """What `--provider` and `--model` add up to."""
    if provider is None:
        return model
    check_provider(provider)
    model = model.removeprefix(f"{provider}:") if model else await _default_of(provider, settings)
    return f"{provider}:{model}"


async def default_model(settings: Settings) -> str | None:
    if settings.models.main or not settings.models.discover:
        return settings.models.main
    for name, provider in PROVIDERS.items():
        if settings.endpoints.custom if name == "custom" else find_key(provider):
            return f"{name}:{await _default_of(name, settings)}"
    local = [name for name, provider in PROVIDERS.items() if provider.local]
    found = await asyncio.gather(*(_probe(name, settings) for name in local))
    return next((f"{name}:{models[0]}" for name, models in zip(local, found, strict=True) if models), None)


async def served_models(provider: str, settings: Settings) -> list[str]:
    endpoint = endpoint_for(provider, settings)
    async with contextlib.aclosing(Http(endpoint, _LISTING_SECONDS)) as http:
        return await WIRES[endpoint.provider.wire].list_models(http)


async def _default_of(provider: str, settings: Settings) -> str:
    if default := PROVIDERS[provider].default_model:
        return default
    if models := await served_models(provider, settings):
        return models[0]
    raise UsageError(f"{provider} lists no chat model. Install one, or name one with --model {provider}:NAME.")


async def _probe(provider: str, settings: Settings) -> list[str]:
    """Anything may be listening on a usual port, so every failure just means that no model is there."""
    with contextlib.suppress(PalError, TimeoutError):
        return await asyncio.wait_for(served_models(provider, settings), _PROBE_SECONDS)
    return []
