"""Topics, rooms, delegations and live sessions, as the Teams page watches them."""

from collections.abc import Callable

from pal.base.errors import NotFoundError, did_you_mean
from pal.changes.diff import diffs_of
from pal.changes.ledger import ledger_of
from pal.engine import views
from pal.runtime import findings
from pal.store.rooms import rooms_in
from pal.store.store import Store
from pal.teams import delegation_reports, delegations, letters, live, topics
from pal.web.hunks import ChangedFile
from pal.web.live import Polled, View, Wish
from pal.web.markdown import blocks_of
from pal.web.transcript import Transcript, cut

_DELEGATIONS_SHOWN, _CONVERSATIONS_WATCHED = 50, 30


class TeamsBoard(Polled):
    def __init__(self, requests: Callable[[], object], name: str) -> None:
        super().__init__(requests, name)
        self._shortfalls: dict[str, str] = {}  # Kept, since each takes a reading of its whole thread.

    def look(self, store: Store, wish: Wish) -> View:
        runs, known = store.runs.of_kind(delegations.ORIGIN, _DELEGATIONS_SHOWN), self._shortfalls
        self._shortfalls = {
            run.id: known[run.id] if run.id in known else findings.of(store, run).shortfall
            for run in runs
            if run.has_ended
        }
        recent = [each for each in store.conversations.where() if each.topic][:_CONVERSATIONS_WATCHED]
        return {
            "waiting": [each for each in recent if letters.awaited_approval(store, each.id)],
            "topics": topics.names(store),
            "rooms": list(rooms_in(store).all().values()),
            "delegations": [delegation_reports.listed(store, run) for run in runs],
            "unmet": [run for run, shortfall in self._shortfalls.items() if shortfall],
            "sessions": [each for each in live.sessions(store) if each.status != "stopped"],
        }


class TopicBoard(Polled):
    def look(self, store: Store, wish: Wish) -> View:
        topic = topics.described(store, self._name)
        summary = topic.summary and {"blocks": blocks_of(topic.summary.text), "provenance": topic.summary.provenance}
        return {"conversations": topic.conversations, "summary": summary}


class RoomBoard(Polled):
    def look(self, store: Store, wish: Wish) -> View:
        if (room := rooms_in(store).get(self._name)) is None:
            raise NotFoundError(f"There is no such team or channel.{did_you_mean(self._name, rooms_in(store).all())}")
        found = store.conversations.where(kind=room.kind, name=room.name)
        return {"room": room, "conversations": [topics.listed(store, each) for each in found]}


class DelegationBoard(Polled):
    """Its report is made anew only when it or a member has moved."""

    def __init__(self, requests: Callable[[], object], name: str) -> None:
        super().__init__(requests, name)
        self._reported: tuple[object, View] = (None, {})

    def look(self, store: Store, wish: Wish) -> View:
        run = delegations.find(store, self._name)
        seqs = [store.threads.last_seq(each.id) for each in store.runs.family(run.root)]
        if self._reported[0] != (
            now := (delegation_reports.listed(store, run), seqs, delegations.was_taken(store, run))
        ):
            report = delegation_reports.report(store, run, "audit")
            found = findings.of(store, run)
            shown = {"changes": list(map(ChangedFile.of, found.edits)), "isUnmet": bool(found.shortfall)}
            self._reported = now, {"report": report, "summary": blocks_of(report.summary), **shown}
        return self._reported[1]


class TalkBoard(Polled):
    """A conversation with an agent, a room's, or a live session's."""

    pace = 0.4

    def __init__(self, requests: Callable[[], object], name: str) -> None:
        super().__init__(requests, name)
        self._seq, self._transcript = 0, Transcript()
        self._asked: tuple[object, View] = (None, {})

    def look(self, store: Store, wish: Wish) -> View:
        thread, conversation = self._name, store.conversations.get(self._name)
        session = next((each for each in live.sessions(store) if each.id == thread), None)
        if not (conversation or session):
            raise NotFoundError("There is no such conversation.")
        for entry in store.threads.since(thread, self._seq):
            self._transcript.add(entry)
            self._seq = entry.seq
        threads = {thread: session.agent if session else conversation.name if conversation else ""}
        threads |= {each.id: each.name for each in store.conversations.where(room=thread)}
        if self._asked[0] != (seqs := list(map(store.threads.last_seq, threads))):
            self._asked = seqs, {"needs": [_needs(store, *each) for each in threads.items()]}
        items = list(self._transcript.items.values())
        return self._asked[1] | {
            "conversation": conversation,
            "session": session,
            "items": [item.drawn() for item in items[max(len(items) - wish.shown, 0) :]],
            "earlier": max(len(items) - wish.shown, 0),
            "queued": [cut(each.say.text) for each in store.inbox.letters(thread, 20).values()],
            "isWorking": any(map(store.leases.is_held, threads)),
        }


def _needs(store: Store, thread: str, agent: str) -> View:
    """What an agent's thread holds for the user to decide."""
    pending = views.pending_approvals(store.threads.history(thread, only=views.APPROVAL_EVENTS))
    ledger = ledger_of(store, thread)
    return {
        "thread": thread,
        "agent": agent,
        "request": next((each for each in pending if not each.subject.startswith(views.APPLY_SUBJECT)), None),
        "changes": list(map(ChangedFile.of, diffs_of(ledger.staged, store.blobs(thread)))),
        "digest": ledger.digest,
    }
