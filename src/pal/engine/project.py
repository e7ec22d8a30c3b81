"""What every action needs: a folder, the settings, and someone to tell what happens."""

import os
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from types import TracebackType
from typing import Self

from pal.base.settings import Settings
from pal.base.signals import Signal
from pal.engine.gate import Gate
from pal.engine.policy import BUILT_IN_RULES
from pal.index.index import Index
from pal.store.events import Entry
from pal.store.store import Store, open_store

# Gets each event once it is stored, and each signal. It may be called from a worker thread.
Listener = Callable[[Entry | Signal], None]


class Project:
    def __init__(self, folder: Path, settings: Settings, listener: Listener) -> None:
        self.folder = Path(os.path.realpath(folder))
        self.settings = settings
        self.emit = listener
        self.index = Index(self.folder, listener)
        self.gate = Gate(BUILT_IN_RULES)

    @cached_property
    def store(self) -> Store:
        return open_store()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.index.stop()
        if "store" in vars(self):
            self.store.close()
