"""Actions on what earlier agents did."""

from collections import Counter
from collections.abc import Sequence

from msgspec import Struct

from pal.base.home import sessions_path
from pal.engine.project import Project
from pal.memory.sessions import live, meaning
from pal.memory.sessions.archive import opened
from pal.memory.sessions.indexing import Indexed, Wanted, index_transcripts
from pal.memory.sessions.own import index_plans


class Stats(Struct, frozen=True):
    sessions: int
    messages: int
    tokens_used: int
    providers: dict[str, int]
    machines: dict[str, int]
    folders: dict[str, int]
    embedding_backlog: dict[str, int]  # By model.
    bytes: int


def index(project: Project, wanted: Wanted) -> Indexed:
    with opened() as archive:
        done = index_transcripts(archive, wanted, project.mask, project.emit)
        if "pal" in wanted.providers:
            index_plans(archive, project.store, project.mask, done, force=wanted.force)
        return done


def stats(limit: int) -> Stats:
    with opened() as archive:
        sessions = [kept.session for kept in archive.where()]
        backlog = {model: meaning.backlog(archive, model) for model in meaning.models_in(archive)}
    providers, machines, folders = (
        dict(Counter(getattr(each, name) for each in sessions if getattr(each, name)).most_common(limit))
        for name in ("provider", "machine", "cwd")
    )
    totals = (sum(each.messages for each in sessions), sum(each.tokens_used for each in sessions))
    return Stats(len(sessions), *totals, providers, machines, folders, backlog, sessions_path().stat().st_size)


def running(project: Project, pids: Sequence[int], limit: int, *, details: bool) -> list[live.Running]:
    agents = live.running(pids)[:limit]
    if details:
        live.add_details(agents, project.mask)
        for agent in agents:
            for plan in project.store.seats.of(agent.pid):
                agent.thread_id, agent.status = plan, "active" if project.store.leases.is_held(plan) else "idle"
    return agents
