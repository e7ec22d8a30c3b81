"""Actions on what is known of a repository. They call no model, and start without the rest of the engine."""

import contextlib
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from pal.base.errors import PalError
from pal.base.home import sessions_path
from pal.base.masking import Mask
from pal.base.secrets import secret_files_in
from pal.base.settings import Settings
from pal.base.signals import Notice, Notify
from pal.index.index import Index
from pal.insight import reports, tasks
from pal.insight.briefing import Briefing
from pal.insight.repository import Repository
from pal.insight.worktree import Worktree
from pal.memory.sessions.records import Hit
from pal.store.store import Store, open_store

if TYPE_CHECKING:
    from pal.insight.changes import Changes

_SESSIONS_SHOWN = 3


class Knowledge:
    def __init__(self, index: Index, store: Store, notify: Notify, glance: Future[Worktree]) -> None:
        self._index, self._log, self._root, self._notify = index, store.work_log, index.root, notify
        self._glance = glance

    @cached_property
    def repository(self) -> Repository:
        return Repository(self._index, self._glance)

    def explain(self, path: str) -> reports.Explanation:
        briefing = self.briefing(path)
        return briefing.explanation(Mask(secret_files_in(self._root)), self._sessions_on([briefing.path]))

    def briefing(self, path: str) -> Briefing:
        return Briefing(self.repository, path, self.task())

    def changed_now(self) -> reports.ChangedNow:
        """It builds no index."""
        from pal.insight.changes import Changes

        if not self._index.is_built:
            self.repository = Repository(self._index, self._glance, most_commits=0, reads_files=False)
        self.repository.tree.required()
        return Changes(self.repository, "", self.task()).now()

    def review(self, base: str | None) -> "tuple[Changes, reports.Review]":
        from pal.insight.changes import reviewed

        runs = self._log.verifications(self._root)
        return reviewed(self.repository, base, self.task(), runs, self._sessions_on)

    def task(self) -> reports.TaskScope:
        task = self._log.task(self._root)
        return tasks.standing_of(task, self._root, self.repository.tree) if task else reports.TaskScope()

    def start_task(self, goal: str, paths: Sequence[str]) -> reports.TaskScope:
        tree = self._glance.result().required()
        self._log.set_task(self._root, task := tasks.started(self._root, tree, goal, paths))
        return tasks.standing_of(task, self._root, tree)

    def end_task(self) -> reports.TaskScope:
        ended = self.task()
        self._log.set_task(self._root, None)
        return ended

    def _sessions_on(self, paths: list[str]) -> list[Hit]:
        if not sessions_path().exists():
            return []
        from pal.memory.sessions.archive import opened
        from pal.memory.sessions.related import related

        try:
            with opened() as archive:
                return related(archive, self._root, paths, _SESSIONS_SHOWN)
        except PalError as error:
            self._notify(Notice(f"Earlier sessions are left out. {error}"))
            return []


@contextlib.contextmanager
def knowledge_of(folder: Path, settings: Settings, notify: Notify, glance: Future[Worktree]) -> Iterator[Knowledge]:
    with (
        contextlib.closing(open_store()) as store,
        contextlib.closing(Index(folder, notify, settings.index.wait)) as index,
    ):
        yield Knowledge(index, store, notify, glance)
