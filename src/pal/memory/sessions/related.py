"""The sessions that bear on a folder, its files, or a message."""

import json
import math
import os
import posixpath
import re
import time
from collections.abc import Sequence
from datetime import datetime
from functools import cache
from pathlib import Path

from msgspec import Struct

from pal.base.git import output_of, repository_root
from pal.base.text import listed, shorten
from pal.index.words import words_in
from pal.memory.matching import matches, topic_terms
from pal.memory.sessions.archive import Archive, Kept
from pal.memory.sessions.finding import Scored, by_words, hit_of, naming, ranked, snippet_of
from pal.memory.sessions.records import Hit

_RECENT_DAYS, OLDEST_QUOTED_DAYS = 14, 90
_WEIGHTS = {"repository": 3, "origin": 2, "edited": 6, "read": 3, "words": 2, "recent": 2}
# Any two tasks share these.
_ROUTINE = frozenset(words_in("add broken bug build change code commit error fail file fix lint run test update work"))


class _Tie(Struct, frozen=True):
    kept: Kept
    signals: list[str]
    start: str  # The path from the repository's top to the session's folder, as far as that is known.


def related(archive: Archive, folder: Path, paths: Sequence[str], limit: int) -> list[Hit]:
    """With paths, only sessions that touched or named one of them."""
    top, ties = repository_root(folder) or folder, _of_repository(archive, folder)
    wanted = {posixpath.normpath((folder / path).as_posix()): path for path in paths}
    sql = "SELECT DISTINCT session FROM files WHERE path IN (SELECT value FROM json_each(?))"
    for (key,) in archive.db.query(sql, json.dumps(list(wanted))):  # From a folder above it, for instance.
        ties.setdefault(key, _Tie(archive.numbered(key), [], ""))
    names = [posixpath.basename(path) for path in paths[:20]]
    worded = {each.session: each for each in reversed(naming(archive, names, ties))}
    best, hits = max((each.score for each in worded.values()), default=1), []
    for key, tie in ties.items():
        touched = _touched(archive, tie, wanted, top) if paths else {}
        if paths and not (touched or key in worded):
            continue
        age, snippet = _days_since(tie.kept.session.updated_at), tie.kept.session.last_agent_message
        parts = {name: float(_WEIGHTS[name]) for name in tie.signals}
        parts["recent"] = _WEIGHTS["recent"] * 0.5 ** (age / _RECENT_DAYS)
        for verb, is_edit in (("edited", True), ("read", False)):
            if files := [path for path, edited in touched.items() if edited == is_edit]:
                parts[f"{verb}: {listed(files)}"] = _WEIGHTS[verb] * min(len(files), 4) ** 0.5
        if key in worded:
            parts["words"] = _WEIGHTS["words"] * worded[key].score / best
            snippet = snippet_of(archive, worded[key].message, " ".join(names))
        fired = [name for name in parts if name != "recent" or age <= _RECENT_DAYS]
        hits.append(hit_of(tie.kept, sum(parts.values()), fired, snippet))
    return ranked(hits, limit)


def recalled(archive: Archive, folder: Path, message: str, without: str) -> Hit | None:
    """This repository's latest exchange that is clearly about what a message asks. Its snippet holds both sides."""
    if len(topic := topic_terms(message) - _ROUTINE) < 2:
        return None
    ties = {
        key: tie
        for key, tie in _of_repository(archive, folder).items()
        if tie.kept.session.id != without and _days_since(tie.kept.session.updated_at) <= OLDEST_QUOTED_DAYS
    }
    best = by_words(archive, message, ties)[:20] if ties else []
    for each in sorted(best, key=lambda each: (ties[each.session].kept.session.updated_at, each.message), reverse=True):
        tie = ties[each.session]
        [(role, text)] = archive.db.query("SELECT role, text FROM messages WHERE key = ?", each.message)
        is_about_it = len(topic & topic_terms(text)) >= 2 and matches(message, [text])[0].of_message >= 0.6
        may_quote = is_about_it and role in ("user", "assistant") and not archive.mark(f"hushed {tie.kept.session.id}")
        if may_quote and (told := _exchange(archive, each, role)):
            return hit_of(tie.kept, each.score, [*tie.signals, "words"], told)
    return None


def _of_repository(archive: Archive, folder: Path) -> dict[int, _Tie]:
    """Those that ran in it, in a work tree of it, or in another clone. A repository below it is another one."""
    top = repository_root(folder)
    origin = _plain(output_of(folder, "config", "--get", "remote.origin.url")) if top else ""
    trees = re.findall(r"(?m)^worktree (.*)", output_of(folder, "worktree", "list", "--porcelain")) if top else []
    roots = {top or folder, *map(Path, trees)}

    @cache
    def start_of(cwd: str) -> str | None:
        if "\0" in cwd or not os.path.isabs(cwd):
            return None
        real = Path(os.path.realpath(cwd))
        root = repository_root(real) or folder
        return real.relative_to(root).as_posix() if root in roots and real.is_relative_to(root) else None

    ties = {}
    for kept in archive.where():
        start, is_clone = start_of(kept.session.cwd), bool(origin) and origin == _plain(kept.session.git_origin_url)
        if start or is_clone:
            ties[kept.key] = _Tie(kept, ["repository"] * bool(start) + ["origin"] * is_clone, start or ".")
    return ties


def _exchange(archive: Archive, found: Scored, role: str) -> str:
    """The message with its question, or with the last thing that was said in answer to it."""
    sql = "SELECT MIN(key) FROM messages WHERE session = ? AND role = 'user' AND key > ?"
    next_question = archive.db.query(sql, found.session, found.message)[0][0] or math.inf
    sql = "SELECT text FROM messages WHERE session = ? AND role = ? AND key >= ? AND key < ? ORDER BY key DESC LIMIT 1"
    asked = archive.db.query(sql, found.session, "user", 0, found.message + 1)
    end = found.message + 1 if role == "assistant" else next_question
    if not (answered := archive.db.query(sql, found.session, "assistant", found.message, end)):
        return ""
    return "".join(f"User: {shorten(text, 300)}\n" for (text,) in asked) + f"Agent: {shorten(answered[0][0], 700)}"


def _touched(archive: Archive, tie: _Tie, wanted: dict[str, str], top: Path) -> dict[str, bool]:
    """Through a link or in another copy, a file is known by its path from the session's folder."""
    touched, cwd = dict[str, bool](), tie.kept.session.cwd.replace("\\", "/") or "/"
    for path, is_edited in archive.files(tie.kept).items():
        here = posixpath.join(top.as_posix(), tie.start, posixpath.relpath(path, cwd)) if tie.start else path
        touched |= {wanted[place]: is_edited for place in (path, posixpath.normpath(here)) if place in wanted}
    return touched


def _plain(url: str) -> str:
    """The same for SSH and HTTPS."""
    return re.sub(r"^\w+://|[^/@]*@|(\.git)?/*$", "", url.strip().lower()).replace(":", "/")


def _days_since(moment: str) -> float:
    return max(time.time() - datetime.fromisoformat(moment).timestamp(), 0) / 86_400 if moment else 10_000
