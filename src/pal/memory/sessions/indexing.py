"""Finding transcripts and taking in what is new in them. Nothing else reads other agents' folders."""

import contextlib
import os
import socket
import sqlite3
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from pal.base.errors import UsageError
from pal.base.files import digest
from pal.base.signals import Notify, Progress
from pal.base.text import iso_time, plural, valid_unicode
from pal.memory.sessions import reading
from pal.memory.sessions.archive import Archive, Cursor, Kept
from pal.memory.sessions.records import PROVIDERS, Provider, Session

ACTIVE_SECONDS = 120
_PLACES = {  # The variable that moves an agent's folder, where that is otherwise, and what in it holds transcripts.
    "codex": ("CODEX_HOME", ".codex", ["sessions", "archived_sessions"]),
    "claude": ("CLAUDE_CONFIG_DIR", ".claude", ["projects"]),
    "pi": ("PI_CODING_AGENT_DIR", ".pi/agent", ["sessions"]),
}
_STATE_COLUMNS = ("title", "cwd", "git_branch", "git_origin_url", "model")


class Wanted(Struct, frozen=True):
    providers: Sequence[Provider] = PROVIDERS
    included: Sequence[Path] = ()
    machine: str = ""
    force: bool = False
    safety_seconds: float = 1800


class Indexed(Struct):
    sessions: int = 0
    messages: int = 0
    unchanged: int = 0
    deferred: list[str] = []  # Written to a moment ago.
    problems: list[str] = []


def home_of(provider: Provider) -> Path:
    variable, usual, _ = _PLACES[provider]
    return Path(os.path.expanduser(os.environ.get(variable) or Path.home() / usual))


def transcripts_of(provider: Provider) -> Iterator[Path]:
    for name in _PLACES[provider][2] if provider in _PLACES else ():
        yield from _files_in(home_of(provider) / name)


def index_transcripts(archive: Archive, wanted: Wanted, notify: Notify) -> Indexed:
    if missing := [place for place in wanted.included if not place.exists()]:
        raise UsageError(f"There is no folder {missing[0]}.")
    found: dict[Path, Provider | None] = dict.fromkeys(path for place in wanted.included for path in _files_in(place))
    found |= {path: provider for provider in wanted.providers for path in transcripts_of(provider)}
    done, facts = Indexed(), _codex_threads() if "codex" in wanted.providers else {}
    reader = _Reader(archive, wanted, done, facts)
    for number, (path, provider) in enumerate(found.items(), 1):
        try:
            # With included folders, the name is for those: the others are this machine's own.
            reader.take(path, provider, "" if provider and wanted.included else valid_unicode(wanted.machine))
        except OSError as error:
            done.problems.append(f"{valid_unicode(str(path))} cannot be read: {error.strerror}.")
        if number % 20 == 0 or number == len(found) >= 20:
            notify(Progress("Reading transcripts", number, len(found)))
    return done


class _Reader(Struct, frozen=True):
    archive: Archive
    wanted: Wanted
    done: Indexed
    codex_threads: dict[str, dict[str, str]]

    def take(self, path: Path, provider: Provider | None, machine: str) -> None:
        status, name, wanted = path.stat(), valid_unicode(str(path)), self.wanted
        stamp, kept = [status.st_size, status.st_mtime_ns], next(iter(self.archive.where("path = ?", name)), None)
        # Around the time of a reading, a file can change again and keep its stamp, as on a share with a slow clock.
        is_settled = (
            kept and kept.cursor.stamp[:2] == stamp and status.st_mtime < kept.cursor.stamp[2] - wanted.safety_seconds
        )
        is_labelled = kept and machine in ("", kept.session.machine)
        if not status.st_size or (is_settled and is_labelled and not wanted.force):
            self.done.unchanged += bool(kept)
        elif 0 <= time.time() - status.st_mtime < ACTIVE_SECONDS and not wanted.force:
            self.done.deferred.append(name)
        elif (provider := provider or (kept.session.provider if kept else reading.sniffed(path))) is None:
            self.done.problems.append(f"{name} is no transcript that Pal knows.")
        elif provider in wanted.providers:
            kept = kept or self._moved(path, provider, status.st_size)
            is_copy = kept and kept.session.path != name and os.path.exists(kept.session.path)
            if kept and is_copy and kept.cursor.offset >= status.st_size:
                self.done.unchanged += 1
                return
            machine = machine or (kept.session.machine if kept else socket.gethostname())
            kept = self._to_go_on(path, kept) or Kept(0, Session(provider=provider), Cursor())
            kept.session.path, kept.session.machine = name, machine
            self._read(path, kept, [*stamp, int(time.time())])

    def _moved(self, path: Path, provider: Provider, size: int) -> Kept | None:
        """The same transcript, or an earlier copy of it, if it was read under another name."""
        for each in self.archive.where("provider = ? AND id = ?", provider, _id_in(path, provider)):
            if reading.goes_on(path, each.cursor) or reading.begins(Path(each.session.path), path, size):
                return each
        return None

    def _to_go_on(self, path: Path, kept: Kept | None) -> Kept | None:
        """Nothing if it has to be read from its start. A file that now holds another session leaves the old one be."""
        if kept is None or (reading.goes_on(path, kept.cursor) and not self.wanted.force):
            return kept
        if kept.session.id.startswith(_id_in(path, kept.session.provider)):
            self.archive.drop(kept)
        else:
            kept.session.path = ""
            self.archive.save(kept, [])
        return None

    def _read(self, path: Path, kept: Kept, stamp: list[int]) -> None:
        session, cursor, began, name = kept.session, kept.cursor, kept.cursor.offset, kept.session.path
        for batch in reading.batches(path, kept):
            if cursor.offset:  # Before its first whole line, a session has no name.
                self._name(kept, path)
                session.updated_at = session.updated_at or iso_time(stamp[1] / 1e9)
                self.done.messages += self.archive.save(kept, batch)
        skipped = f"Skipped {plural(cursor.unreadable, 'line')}: not JSON, or too large."
        session.problems = [skipped] * bool(cursor.unreadable)
        session.problems += ["Its last line is torn, and is left for later."] * (cursor.offset < stamp[0])
        self.done.problems += [f"{name}: {problem}" for problem in session.problems if cursor.stamp[:2] != stamp[:2]]
        if kept.key:
            cursor.stamp = stamp
            self.archive.save(kept, [])
        self.done.sessions += cursor.offset > began
        self.done.unchanged += cursor.offset == began

    def _name(self, kept: Kept, path: Path) -> None:
        session = kept.session
        session.id = valid_unicode(session.id or path.stem)
        for column, value in self.codex_threads.get(session.id, {}).items() if session.provider == "codex" else ():
            setattr(session, column, value if column == "title" else getattr(session, column) or value)
        if not kept.key and self.archive.where("id = ?", session.id):
            session.id += f"-{digest(os.fsencode(path))[:6]}"


def _id_in(path: Path, provider: Provider) -> str:
    trial = Kept(0, Session(provider=provider), Cursor())
    next(reading.batches(path, trial))
    return valid_unicode(trial.session.id or path.stem)


def _files_in(place: Path) -> Iterator[Path]:
    if place.is_file():
        yield Path(os.path.realpath(place))
    for folder, _, names in sorted(os.walk(place)):
        paths = (
            Path(os.path.realpath(os.path.join(folder, name))) for name in sorted(names) if name.endswith(".jsonl")
        )
        yield from filter(Path.is_file, paths)


def _codex_threads() -> dict[str, dict[str, str]]:
    """Titles and more, from a database that Codex may keep, with whichever columns it has."""
    threads: dict[str, dict[str, str]] = {}
    for path in sorted(home_of("codex").absolute().glob("state_*.sqlite")):
        with (
            contextlib.suppress(sqlite3.Error),
            contextlib.closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as db,
        ):
            columns = [row[1] for row in db.execute("PRAGMA table_info(threads)") if row[1] in _STATE_COLUMNS]
            for key, *values in db.execute(f"SELECT {', '.join(['id', *columns])} FROM threads"):
                threads[key] = {
                    name: value[:1000]
                    for name, value in zip(columns, values, strict=True)
                    if value and isinstance(value, str)
                }
    return threads
