"""Pal's own plans, as sessions."""

import socket
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from pal.base.git import output_of, repository_root
from pal.base.text import iso_time
from pal.memory.sessions.archive import Archive, Cursor, Kept
from pal.memory.sessions.formats import tool_call
from pal.memory.sessions.indexing import Indexed
from pal.memory.sessions.records import Message, Session
from pal.store import events as stored
from pal.store.store import Store

_KINDS = (stored.UserMessage, stored.ModelReplied, stored.AnsweredAside, stored.ToolFinished, stored.Staged)


def index_plans(archive: Archive, store: Store, done: Indexed, *, force: bool = False) -> None:
    """On every branch. A cursor's offset is the number of the last event that was read."""
    known = {kept.session.id: kept for kept in archive.where("provider = 'pal'")}
    for plan, folder in store.threads.starting_with("").items():
        last, kept = store.threads.last_seq(plan), known.pop(plan, None)
        if kept and force:
            archive.drop(kept)
            kept = None
        read = kept.cursor.offset if kept else 0
        if not (entries := store.threads.since(plan, read, _KINDS) if read < last else []):
            done.unchanged += bool(kept)
            continue
        kept = kept or Kept(0, _session(plan, folder, entries[0].at), Cursor())
        messages = [
            replace(each, at=iso_time(entry.at)) for entry in entries for each in _messages(entry.event, kept.session)
        ]
        kept.session.updated_at, kept.cursor.offset = iso_time(entries[-1].at), max(last, entries[-1].seq)
        done.messages += archive.save(kept, messages)
        done.sessions += 1
    for deleted in known.values():
        archive.drop(deleted)


def _session(plan: str, folder: Path, at: float) -> Session:
    origin = output_of(folder, "config", "--get", "remote.origin.url").strip() if repository_root(folder) else ""
    return Session(
        id=plan, machine=socket.gethostname(), cwd=str(folder), git_origin_url=origin, created_at=iso_time(at)
    )


def _messages(event: stored.Event, session: Session) -> Iterator[Message]:
    match event:
        case stored.UserMessage():
            yield Message(
                "context" if event.errand else "user", event.text, files=[each.path for each in event.sources]
            )
        case stored.AnsweredAside(question, answer):
            yield from (Message("user", question), Message("assistant", answer))
        case stored.ModelReplied(model, reply, usage):
            session.model, session.tokens_used = model, session.tokens_used + usage.input_tokens + usage.output_tokens
            yield Message("assistant", reply.text.strip())
            yield from (replace(tool_call(call.name, call.arguments), edits=False) for call in reply.calls)
        case stored.ToolFinished(output=output):
            yield Message("result", output)
        case stored.Staged(changes):
            yield Message("tool", "", files=[change.path for change in changes], edits=True)
