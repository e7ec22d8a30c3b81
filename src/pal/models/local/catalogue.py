"""Ollama models that are worth offering, and which to pick for a machine."""

import math
from typing import Literal

from msgspec import Struct

from pal.models.local.hardware import Hardware


class Entry(Struct, frozen=True):
    name: str
    download_gb: float
    kind: Literal["code", "chat", "thinking"]

    @property
    def needs_gb(self) -> int:
        """Its weights, and room for Pal's usual window."""
        return math.ceil(self.download_gb * 1.1 + 1)


# Within a kind, the better first. Sizes are those of each tag's default quantisation.
_CODE = {
    "qwen3-coder:30b": 19,
    "devstral-small-2:24b": 15,
    "qwen2.5-coder:32b": 20,
    "devstral:24b": 14,
    "qwen2.5-coder:14b": 9.0,
    "codestral:22b": 13,
    "deepseek-coder-v2:16b": 8.9,
    "qwen2.5-coder:7b": 4.7,
    "qwen2.5-coder:3b": 1.9,
    "qwen2.5-coder:1.5b": 1.0,
}
_CHAT = {
    "llama3.3:70b": 43,
    "qwen2.5:32b": 20,
    "mistral-small3.2:24b": 15,
    "gemma3:27b": 17,
    "qwen2.5:14b": 9.0,
    "phi4:14b": 9.1,
    "gemma3:12b": 8.1,
    "mistral-nemo:12b": 7.1,
    "qwen2.5:7b": 4.7,
    "llama3.1:8b": 4.9,
    "gemma3:4b": 3.3,
    "phi4-mini:3.8b": 2.5,
    "qwen2.5:3b": 1.9,
    "llama3.2:3b": 2.0,
    "qwen2.5:1.5b": 1.0,
    "llama3.2:1b": 1.3,
    "qwen2.5:0.5b": 0.4,
}
# They think before each step, which is slow on one GPU. So they are listed, and never picked.
_THINKING = {
    "qwen3.5:122b": 81,
    "gpt-oss:120b": 65,
    "qwen3.6:27b": 17,
    "qwen3.6:35b": 24,
    "gemma4:31b": 20,
    "qwen3.5:27b": 17,
    "gemma4:26b": 18,
    "gpt-oss:20b": 14,
    "qwen3.5:9b": 6.6,
    "gemma4:e4b": 9.6,
    "qwen3.5:4b": 3.4,
    "gemma4:e2b": 7.2,
    "qwen3.5:2b": 2.7,
}
CATALOGUE = [
    *(Entry(name, size, "code") for name, size in _CODE.items()),
    *(Entry(name, size, "chat") for name, size in _CHAT.items()),
    *(Entry(name, size, "thinking") for name, size in _THINKING.items()),
]
# The main model and the helper, from so many GB.
_PICKS = {
    24: ("qwen3-coder:30b", "llama3.2:3b"),
    20: ("devstral-small-2:24b", "llama3.2:3b"),
    16: ("qwen2.5-coder:14b", "llama3.2:3b"),
    12: ("qwen2.5-coder:14b", "qwen2.5:1.5b"),
    8: ("qwen2.5-coder:7b", "qwen2.5:1.5b"),
    4: ("qwen2.5-coder:3b", "qwen2.5:0.5b"),
}


def picks_for(hardware: Hardware) -> tuple[str, str] | tuple[None, None]:
    return next((picks for least, picks in _PICKS.items() if hardware.usable_gb >= least), (None, None))


def fitting(hardware: Hardware) -> list[Entry]:
    """The pick first, and then the best."""
    main, _ = picks_for(hardware)
    fits = [entry for entry in CATALOGUE if entry.needs_gb <= hardware.usable_gb]
    return sorted(fits, key=lambda entry: entry.name != main)
