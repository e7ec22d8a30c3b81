"""The project's files, for the tree and for finding one by name."""

import contextlib
import heapq
import os
import threading
import time
from pathlib import Path

from pal.base import system
from pal.base.errors import PalError
from pal.base.signals import Progress, Signal
from pal.base.text import valid_unicode
from pal.engine import own_edits
from pal.index.index import Index
from pal.insight.repository import Repository
from pal.store.store import Store
from pal.web.live import View, Wish

MOST_IN_A_FOLDER, _MOST_FOUND = 2000, 50
_FRESH_SECONDS = 1.5


class Tree:
    pace = 1.0

    def __init__(self, folder: Path) -> None:
        self._folder, self._lock = folder, threading.Lock()
        self._lister, self._indexer = Index(folder, lambda _: None, 0), Index(folder, self._hear, 0)
        self._files: list[str] = []
        self._children: dict[str, list[str]] = {}  # A folder's name ends in a slash.
        self._listed_at, self._touches, self._indexing = 0.0, 0, ""

    def index_in_background(self) -> None:
        """So that the first message finds the code ready. If it fails, that message says why."""

        def work() -> None:
            system.give_way()  # To the browser, which is starting.
            with contextlib.suppress(PalError, OSError):
                self._indexer.refresh()
                _ = Repository(self._indexer, reads_files=False).history
            self._indexing = ""

        if not self._indexer.needs_consent:
            threading.Thread(target=work, name="indexing", daemon=True).start()

    def close(self) -> None:
        self._indexer.close()

    def touch(self) -> None:
        self._listed_at, self._touches = 0.0, self._touches + 1

    def version(self) -> object:
        return self._touches

    def look(self, store: Store, wish: Wish) -> View:
        self._refresh()
        shown = {name: self._children[name] for name in ("", *wish.folders) if name in self._children}
        return {
            "folders": {
                name: [child for child in children[:MOST_IN_A_FOLDER] if self._exists(name + child)]
                for name, children in shown.items()
            },
            "more": {name: len(children[MOST_IN_A_FOLDER:]) for name, children in shown.items()},
            "stamps": {path: own_edits.stamp(self._folder, path) for path in wish.files},
            "indexing": self._indexing,
            "isHome": self._lister.needs_consent,
        }

    def find(self, words: str) -> list[str]:
        """Paths that hold every word. Those whose own name does come first."""
        self._refresh()
        wanted = words.lower().split()

        def rank(path: str) -> tuple[int, int]:
            name = path.rpartition("/")[2].lower()
            return -sum((word in name) + name.startswith(word) for word in wanted), len(path)

        found = heapq.nsmallest(_MOST_FOUND, (p for p in self._files if all(w in p.lower() for w in wanted)), rank)
        return list(filter(self._exists, found))

    def _exists(self, path: str) -> bool:
        """Git goes on listing a file whose deletion is not committed."""
        return os.path.lexists(f"{self._folder}/{path}")

    def _refresh(self) -> None:
        with self._lock:
            if time.monotonic() > self._listed_at + _FRESH_SECONDS:
                self._listed_at = time.monotonic()
                if (files := [path for path in self._lister.files() if path == valid_unicode(path)]) != self._files:
                    self._files, self._children = files, _by_folder(files)

    def _hear(self, signal: Signal) -> None:
        if isinstance(signal, Progress):
            self._indexing = f"Indexing {signal.done / signal.total:.0%}" * (signal.done < signal.total)


def _by_folder(files: list[str]) -> dict[str, list[str]]:
    children: dict[str, set[str]] = {}
    for path in files:
        folder = ""
        for part in path.split("/")[:-1]:
            children.setdefault(folder, set()).add(f"{part}/")
            folder += f"{part}/"
        children.setdefault(folder, set()).add(path[len(folder) :])
    return {name: sorted(each, key=lambda n: (not n.endswith("/"), n.casefold(), n)) for name, each in children.items()}
