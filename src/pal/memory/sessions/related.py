"""The sessions that bear on a folder, its files, or a message."""

import json
import math
import posixpath
import re
import time
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from pal.base.git import output_of, repository_root
from pal.base.text import listed, shorten
from pal.memory.matching import matches, topic_terms
from pal.memory.sessions.archive import Archive, Kept
from pal.memory.sessions.finding import Scored, by_words, hit_of, ranked, snippet_of
from pal.memory.sessions.records import Hit

_RECENT_DAYS = 14
_WEIGHTS = {"repository": 3, "origin": 2, "edited": 6, "read": 3, "words": 2, "recent": 2}


def of_repository(archive: Archive, folder: Path) -> list[tuple[Kept, list[str]]]:
    """Those that ran in it, or in another clone of it. Each with which of the two."""
    top = repository_root(folder)
    origin = _plain(output_of(folder, "config", "--get", "remote.origin.url")) if top else ""
    here, found = (top or folder).as_posix(), []
    for kept in archive.where():
        is_inside = f"{kept.session.cwd}/".replace("\\", "/").startswith(f"{here}/")
        if signals := ["repository"] * is_inside + ["origin"] * bool(
            origin and origin == _plain(kept.session.git_origin_url)
        ):
            found.append((kept, signals))
    return found


def related(archive: Archive, folder: Path, paths: Sequence[str], limit: int, words: str = "") -> list[Hit]:
    """With paths, only sessions that touched or named one of them."""
    top = repository_root(folder) or folder
    own = {kept.key: (kept, signals) for kept, signals in of_repository(archive, folder)}
    wanted = {(folder / path).as_posix(): path for path in paths}
    sql = "SELECT DISTINCT session FROM files WHERE path IN (SELECT value FROM json_each(?))"
    for (key,) in archive.db.query(sql, json.dumps(list(wanted))):  # From a folder above it, for instance.
        own.setdefault(key, (archive.numbered(key), []))
    query = words or " ".join(posixpath.splitext(posixpath.basename(path))[0] for path in paths[:20])
    worded = {each.session: each for each in reversed(by_words(archive, query, own))} if query and own else {}
    best, hits = max((each.score for each in worded.values()), default=1), []
    for key, (kept, signals) in own.items():
        touched = _touched(archive, kept, wanted, top) if paths else {}
        if (paths or words) and not (touched or key in worded):
            continue
        age = _days_since(kept.session.updated_at)
        parts = {name: float(_WEIGHTS[name]) for name in signals} | {
            "recent": _WEIGHTS["recent"] * 0.5 ** (age / _RECENT_DAYS)
        }
        for verb, is_edit in (("edited", True), ("read", False)):
            if names := [path for path, edited in touched.items() if edited == is_edit]:
                parts[f"{verb}: {listed(names)}"] = _WEIGHTS[verb] * min(len(names), 4) ** 0.5
        parts |= {"words": _WEIGHTS["words"] * worded[key].score / best} if key in worded else {}
        snippet = snippet_of(archive, worded[key].message, query) if key in worded else kept.session.last_agent_message
        fired = [name for name in parts if name != "recent" or age <= _RECENT_DAYS]
        hits.append(hit_of(kept, sum(parts.values()), fired, snippet))
    return ranked(hits, limit)


def recalled(archive: Archive, folder: Path, message: str, without: str) -> Hit | None:
    """The one exchange of this repository that is clearly about what a message asks. Its snippet holds both sides."""
    if len(topic_terms(message)) < 2:
        return None
    own = {kept.key: (kept, signals) for kept, signals in of_repository(archive, folder) if kept.session.id != without}
    for each in by_words(archive, message, own)[:20] if own else ():
        kept, signals = own[each.session]
        [(role, text)] = archive.db.query("SELECT role, text FROM messages WHERE key = ?", each.message)
        [match] = matches(message, [text])
        is_about_it = role in ("user", "assistant") and match.shared >= 2 and match.of_message >= 0.6
        if is_about_it and not archive.mark(f"hushed {kept.session.id}") and (told := _exchange(archive, each, role)):
            return hit_of(kept, each.score, [*signals, "words"], told)
    return None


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


def _touched(archive: Archive, kept: Kept, wanted: dict[str, str], top: Path) -> dict[str, bool]:
    """In another clone, a file is known by its path from the top."""
    touched, cwd = dict[str, bool](), kept.session.cwd.replace("\\", "/")
    is_elsewhere = not f"{cwd}/".startswith(f"{top.as_posix()}/")
    for path, is_edited in archive.files(kept).items():
        places = [path, *[posixpath.join(top.as_posix(), path.removeprefix(f"{cwd}/"))] * is_elsewhere]
        touched |= {wanted[place]: is_edited for place in places if place in wanted}
    return touched


def _plain(url: str) -> str:
    """The same for SSH and HTTPS."""
    return re.sub(r"^\w+://|[^/@]*@|(\.git)?/*$", "", url.strip().lower()).replace(":", "/")


def _days_since(moment: str) -> float:
    return max(time.time() - datetime.fromisoformat(moment).timestamp(), 0) / 86_400 if moment else 10_000
