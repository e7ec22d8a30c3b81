"""Who serves models, and how a name such as `ollama:qwen3` finds its server."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from pal.base.errors import PalError, UsageError, did_you_mean, nearest
from pal.base.settings import Settings


@dataclass(frozen=True)
class Provider:
    wire: str = "openai-chat"
    key_variables: tuple[str, ...] = ()
    default_model: str | None = None  # Without one, the server is asked what it has.
    local: bool = False
    usage_on_request: bool = True  # False where usage comes unasked, and the option for it is rejected.
    output_limit_field: str = "max_tokens"


# In the order in which they are tried when no model is configured.
PROVIDERS = {
    "custom": Provider(key_variables=("PAL_CUSTOM_API_KEY",)),
    "anthropic": Provider(key_variables=("ANTHROPIC_API_KEY",), default_model="claude-sonnet-5-5"),
    "openai": Provider(
        key_variables=("OPENAI_API_KEY",), default_model="gpt-5.4", output_limit_field="max_completion_tokens"
    ),
    "gemini": Provider(key_variables=("GEMINI_API_KEY",), default_model="gemini-flash-latest"),
    "deepseek": Provider(key_variables=("DEEPSEEK_API_KEY",), default_model="deepseek-v4-flash"),
    "mistral": Provider(
        key_variables=("MISTRAL_API_KEY",), default_model="mistral-medium-latest", usage_on_request=False
    ),
    "groq": Provider(key_variables=("GROQ_API_KEY",), default_model="openai/gpt-oss-120b"),
    "together": Provider(key_variables=("TOGETHER_API_KEY",), default_model="openai/gpt-oss-120b"),
    "openrouter": Provider(key_variables=("OPENROUTER_API_KEY",), default_model="anthropic/claude-sonnet-5.5"),
    "ollama": Provider(wire="ollama", local=True),
    "lmstudio": Provider(local=True),
    "llamacpp": Provider(local=True),
    "vllm": Provider(local=True),
}


@dataclass(frozen=True)
class Endpoint:
    name: str
    provider: Provider
    url: str
    key: str | None = field(repr=False)


def split_model(model: str) -> tuple[str, str]:
    """The provider and its own name for the model. A bare name is Ollama's."""
    provider, colon, name = model.partition(":")
    if not colon or provider not in PROVIDERS:
        return "ollama", model
    if not name:
        raise UsageError(f"{model} names no model. Write it as {provider}:NAME.")
    return provider, name


@contextlib.contextmanager
def suggesting_provider(model: str, settings: Settings) -> Iterator[None]:
    """`opnai:gpt` is a valid name for Ollama, so a slip shows only when Ollama fails."""
    try:
        yield
    except PalError as error:
        prefix, colon, name = model.partition(":")
        meant = nearest(prefix, PROVIDERS.keys() - {"ollama"}, cutoff=0.8) if colon else None
        meant = f"{meant}:{name}" if meant else f"custom:{model}" if settings.endpoints.custom else None
        if prefix in PROVIDERS or not meant:
            raise
        raise PalError(f"{error} A name with no known provider is Ollama's. Did you mean {meant}?") from error


def check_provider(name: str) -> None:
    if name not in PROVIDERS:
        hint = did_you_mean(name, PROVIDERS) or f" Use one of {', '.join(PROVIDERS)}."
        raise UsageError(f"Unknown provider {name}.{hint}")


def find_key(provider: Provider) -> str | None:
    for variable in provider.key_variables:
        if key := os.environ.get(variable, "").strip():
            if not (key.isascii() and key.isprintable()):
                raise UsageError(f"{variable} holds characters that no key has. Copy the key again.")
            return key
    return None


def endpoint_for(name: str, settings: Settings) -> Endpoint:
    provider, url = PROVIDERS[name], getattr(settings.endpoints, name)
    if url is None:
        raise UsageError(
            "The custom provider has no address. Set PAL_CUSTOM_BASE_URL, such as http://localhost:8000/v1."
        )
    try:
        usable = urlsplit(url).hostname and urlsplit(url).port != 0
    except ValueError:
        usable = False
    if not usable:
        raise UsageError(f"The address of {name} has a bad host or port. Correct endpoints.{name} (see `pal config`).")
    key = find_key(provider)
    if key is None and provider.default_model:
        raise UsageError(f"{name} needs a key. Set {provider.key_variables[0]}.")
    return Endpoint(name, provider, url.rstrip("/"), key)
