"""A file as a model reads and edits it, and the way back to its bytes."""

import contextlib
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec import Struct

from pal.base.errors import PalError
from pal.base.text import TextFile

if TYPE_CHECKING:
    from pal.changes.replace import Replacement


class Editable(Struct, frozen=True, dict=True):
    path: str
    file: TextFile

    @property
    def text(self) -> str:
        return self.file.text if self._cells is None else self._cells

    def saved_with(self, replacement: "Replacement") -> bytes:
        from pal.changes.splice import splice, splice_at

        if self._cells is None:
            return splice_at(self.file, replacement, self.path)
        from pal.changes.notebook import with_cells

        return splice(self.file, with_cells(self.file.text, replacement.applied_to(self._cells), self.path), self.path)

    @cached_property
    def _cells(self) -> str | None:
        """A broken notebook stays JSON, so that it can be mended."""
        if _is_notebook(self.path):
            from pal.changes.notebook import cells_view

            with contextlib.suppress(PalError):
                return cells_view(self.file.text, self.path)
        return None


def new_file(path: str, text: str) -> bytes:
    if _is_notebook(path) and not text.lstrip().startswith("{"):
        from pal.changes.notebook import new_notebook

        text = new_notebook(text, path)
    return text.encode()


def _is_notebook(path: str) -> bool:
    return path.lower().endswith(".ipynb")
