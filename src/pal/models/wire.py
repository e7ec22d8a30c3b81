"""What a wire protocol offers. Each lives in its own module, found by name."""

from typing import TYPE_CHECKING, Protocol

from msgspec import Struct

from pal.base.errors import PalError
from pal.base.messages import Dialect, Reply, Request, Usage
from pal.base.registry import Registry
from pal.base.signals import Notify

if TYPE_CHECKING:
    from pal.models.http import Http


class Traits(Struct, frozen=True):
    dialect: Dialect = "native"
    window: int | None = None


class TransientError(PalError):
    """A failure that may pass. `wait` is the server's own advice, in seconds."""

    def __init__(self, message: str, wait: float | None = None) -> None:
        super().__init__(message)
        self.wait = wait


class NoToolCallingError(PalError):
    """The server refused the request because it lists tools."""


class Wire(Protocol):
    async def list_models(self, http: "Http") -> list[str]:
        """The chat models on offer, the best default first."""

    async def describe(self, http: "Http", model: str) -> Traits: ...

    async def complete(self, http: "Http", model: str, request: Request, notify: Notify) -> tuple[Reply, Usage | None]:
        """Stream one reply. A stream that breaks off raises; it never returns half a reply."""


WIRES: Registry[Wire] = Registry("pal.wires", {"openai-chat": "pal.models.openai_chat", "ollama": "pal.models.ollama"})
