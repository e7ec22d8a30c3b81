"""What a slash command is."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from msgspec import Struct

if TYPE_CHECKING:
    from pal.terminal.session import Session


class Command(Struct, frozen=True):
    name: str
    arguments: str
    about: str
    handler: "Callable[[Session, str], None] | None" = None
    program: str = ""  # The `pal` command that does the same. With no handler, that one is run.
    takes_text: bool = False  # What follows the name is one argument, whatever it holds.
    takes_paths: bool = False
    words: tuple[str, ...] = ()  # For completion.

    @property
    def usage(self) -> str:
        return f"/{self.name} {self.arguments}".strip()
