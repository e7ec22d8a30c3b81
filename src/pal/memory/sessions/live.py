"""The agents that are running now, and what each is at."""

import contextlib
import os
import re
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from pal.base.errors import PalError
from pal.base.masking import Mask
from pal.base.text import iso_time, shorten, valid_unicode
from pal.memory.sessions import reading
from pal.memory.sessions.archive import Cursor, Kept
from pal.memory.sessions.indexing import ACTIVE_SECONDS, transcripts_of
from pal.memory.sessions.records import PROVIDERS, Message, Provider, Session

_INTERPRETER = re.compile(r"(node|bun|python[\d.]*)$")
_PACKAGES: dict[str, Provider] = {"/claude-code/": "claude", "/pi-coding-agent/": "pi", "/@openai/codex/": "codex"}
_TAIL_BYTES = 300_000


class Running(Struct, kw_only=True):
    provider: Provider
    pid: int
    tty: str
    age_seconds: int
    session_cwd: str
    status: str = "running"  # Or active or idle, by its transcript.
    thread_id: str = ""
    title: str = ""
    git_branch: str = ""
    last_active_at: str = ""
    recent_action: str = ""


def running(pids: Sequence[int]) -> list[Running]:
    """The user's own processes, the youngest first; with `pids`, only those. Their arguments are not kept."""
    chosen = ["-p", ",".join(map(str, pids))] if pids else ["-x"]
    try:
        listing = subprocess.run(
            ["ps", "-ww", *chosen, "-o", "pid=,ppid=,etime=,tty=,args="], capture_output=True, timeout=20, check=False
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise PalError("Finding running agents needs the program `ps`.") from error
    rows = [line.split(None, 4) for line in listing.stdout.decode(errors="replace").splitlines()]
    agents = {int(row[0]): (provider, row) for row in rows if len(row) == 5 and (provider := _provider(row[4].split()))}
    found = [
        Running(
            provider=provider, pid=pid, tty=row[3].strip("?"), age_seconds=_seconds(row[2]), session_cwd=_folder_of(pid)
        )
        for pid, (provider, row) in agents.items()
        # A launcher and its child are one agent.
        if pid != os.getpid()
        and not any(
            other == provider and int(child[1]) == pid != int(child[0]) and int(child[0]) != os.getpid()
            for other, child in agents.values()
        )
    ]
    return sorted(found, key=lambda each: each.age_seconds)


def add_details(agents: Sequence[Running], mask: Mask) -> None:
    """From the latest transcript of its folder that was written to since it started."""
    taken: set[Path] = set()
    for agent in agents:
        began, written = time.time() - agent.age_seconds - 2, {}
        for path in transcripts_of(agent.provider):
            with contextlib.suppress(OSError):
                written[path] = path.stat().st_mtime
        for path in sorted(
            (path for path in written if written[path] >= began and path not in taken), key=lambda path: -written[path]
        ):
            session, last = _glance(path, agent.provider)
            if session.cwd == agent.session_cwd and "subagents" not in path.parts:
                taken.add(path)
                agent.thread_id, agent.git_branch = valid_unicode(session.id), valid_unicode(session.git_branch)
                agent.title, agent.recent_action = (
                    shorten(mask.hide(valid_unicode(text[:5000])), 200) for text in (session.title, last)
                )
                agent.last_active_at, agent.status = (
                    iso_time(written[path]),
                    "active" if time.time() - written[path] < ACTIVE_SECONDS else "idle",
                )
                break


def _glance(path: Path, provider: Provider) -> tuple[Session, str]:
    kept = Kept(0, Session(provider=provider), Cursor())
    messages: list[Message] = next(reading.batches(path, kept))
    kept.session.title = kept.session.title or next((each.text for each in messages if each.role == "user"), "")
    kept.cursor.offset = max(kept.cursor.offset, path.stat().st_size - _TAIL_BYTES)
    said = [
        each
        for each in (*messages, *next(reading.batches(path, kept)))
        if each.text and each.role in ("user", "assistant", "tool")
    ]
    return kept.session, f"{said[-1].role}: {said[-1].text}" if said else ""


def _provider(words: list[str]) -> Provider | None:
    program = next((word for word in words[1:2] if _INTERPRETER.match(os.path.basename(words[0]))), words[0])
    name = os.path.basename(program).removesuffix(".js")
    return next((each for each in PROVIDERS if each == name), None) or next(
        (each for mark, each in _PACKAGES.items() if mark in program), None
    )


def _seconds(elapsed: str) -> int:
    parts = [int(part) for part in re.findall(r"\d+", elapsed)][::-1]
    return sum(part * unit for part, unit in zip(parts, (1, 60, 3600, 86_400), strict=False))


def _folder_of(pid: int) -> str:
    with contextlib.suppress(OSError):
        return valid_unicode(os.readlink(f"/proc/{pid}/cwd"))
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        done = subprocess.run(
            ["lsof", "-a", "-p", str(pid), "-d", "cwd", "-Fn"], capture_output=True, timeout=10, check=False
        )
        return "".join(re.findall(r"(?m)^n(.*)", done.stdout.decode(errors="replace"))[:1])
    return ""
