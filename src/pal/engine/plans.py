"""Actions on a folder's plans, and on the branches of the current one."""

import contextlib
import itertools
import re
from pathlib import Path

from msgspec import Struct

from pal.base.errors import PalError, UsageError, did_you_mean, nearest
from pal.base.home import review_page
from pal.base.settings import Settings
from pal.base.signals import Notice
from pal.base.text import plural, shorten
from pal.changes.ledger import LEDGER_EVENTS, Ledger
from pal.context.loaded import LOADED_EVENTS, loaded_items
from pal.engine.current import current_held, current_plan, existing
from pal.engine.planned import Step, steps_of
from pal.engine.project import Project
from pal.store.catalog import Listed
from pal.store.events import CheckedOut, Cleared, UserMessage, after_latest, latest
from pal.store.leases import Lease
from pal.store.store import Store, open_store

_NAME = r"\w[\w./ -]{0,63}(?<! )"
_SHORTEST_ID, _SHOWN_ID = 4, 8


class Plan(Struct, frozen=True):
    id: str
    name: str | None
    title: str  # Its latest conversation's first message.
    branch: str
    used_at: float
    is_current: bool
    is_open: bool  # In some Pal.
    messages: int
    staged: list[str]
    checks: list[str]
    loaded: int
    steps: list[Step]


class Branch(Struct, frozen=True):
    name: str
    is_current: bool
    messages: int
    staged: list[str]


def plans(project: Project, limit: int) -> list[Plan]:
    current = current_plan(project)
    return [_described(project, listed, current) for listed in project.store.catalog.of(project.folder, limit)]


def page_of(folder: Path | None, start: int, count: int) -> tuple[list[tuple[Path, Plan]], bool]:
    """The plans of one folder or of all, the last used first, and whether there are more."""
    with contextlib.closing(open_store()) as store:
        folders = {folder} if folder else set(store.threads.starting_with("").values())
        found = [(each, listed) for each in folders for listed in store.catalog.of(each, start + count + 1)]
        page = sorted(found, key=lambda each: -each[1].used_at)[start : start + count]
        readers = {each: Project(each, Settings(), lambda _: None, store) for each in dict(page)}
        return [(each, _described(readers[each], listed, None)) for each, listed in page], len(found) > start + count


def current(project: Project) -> Plan:
    return _describe(project, existing(current_plan(project)))


def described(project: Project, which: str | None) -> Plan:
    return _describe(project, _find(project, which))


def label(project: Project, plan: str) -> str:
    """What to type to name it."""
    name = _listed(project, plan).name
    return name if name and " " not in name else plan[:_SHOWN_ID]


def new(project: Project, name: str | None) -> Plan:
    store = project.store
    with store.db.transaction():
        lease = store.threads.create(project.folder)
        if name or not project.is_attended:
            _name(project, lease.thread, name or _free_name(project, "plan"))
        store.leases.release(lease)
    project.turn_to(lease.thread)
    return _describe(project, lease.thread)


def rename(project: Project, name: str, which: str | None = None) -> Plan:
    plan = _find(project, which)
    _name(project, plan, name)
    return _describe(project, plan)


def resume(project: Project, which: str) -> Plan:
    """Outside a session it gets a name, since only a named plan stays current from one conversation to the next."""
    plan = described(project, which)
    project.turn_to(plan.id)
    if plan.name is None and not project.is_attended:
        _name(
            project, plan.id, _free_name(project, "-".join(re.findall(r"\w+", plan.title.lower())[:4])[:40] or "plan")
        )
    project.store.catalog.touch(plan.id)
    return _describe(project, plan.id)


def delete(project: Project, which: str | None, *, even_staged: bool) -> Plan:
    """Its id does from any folder, since its own may be gone."""
    project = _holding(project, which or "")
    store, plan = project.store, described(project, which)
    if store.seats.is_anothers(plan.id):
        raise PalError("That plan is open in another Pal's session. End that first.")
    if (lease := store.leases.acquire(plan.id)) is None:
        raise PalError("That plan is open in another Pal. Let it finish, or stop it with `pal cancel`.")
    try:
        if not even_staged and (staged := {path for branch in _branches(project, plan.id) for path in branch.staged}):
            raise UsageError(f"That plan has edits staged in {plural(len(staged), 'file')}. Pass --yes to lose them.")
        purge(store, lease)
    finally:
        store.leases.release(lease)
    return plan


def purge(store: Store, lease: Lease) -> None:
    """Delete a thread, and what was kept of it outside the store."""
    from pal.memory.sessions.archive import forget_plan
    from pal.sandbox.layers import delete_layers

    store.catalog.delete(lease)
    delete_layers(thread := lease.thread)
    forget_plan(thread)
    review_page(thread).unlink(missing_ok=True)


def branches(project: Project) -> list[Branch]:
    return _branches(project, existing(current_plan(project)))


async def checkout(project: Project, name: str) -> bool:
    """True if the branch is new. It then starts as a copy of the current one."""
    threads = project.store.threads
    async with current_held(project, or_new=True) as thread:
        heads, here = threads.heads(thread.id), threads.head_name(thread.id)
        if name != here:
            if name not in heads and (similar := nearest(name, heads, cutoff=0.7)) and not name.startswith(similar):
                project.emit(Notice(f"There was no branch {name}. If you meant {similar}, check that out."))
            below = (_checked(name), heads.get(name, heads[here]))
            thread.record(CheckedOut(name), below=below, taking=thread.inbox())
    resume(project, thread.id)  # Or the next message would leave its branches behind.
    return name not in heads


async def delete_branch(project: Project, name: str, *, even_staged: bool) -> None:
    threads = project.store.threads
    async with current_held(project) as thread:
        heads = threads.heads(thread.id)
        if name not in heads:
            raise UsageError(f"This plan has no branch {shorten(name, 70)}.{did_you_mean(name, heads)}")
        if name == threads.head_name(thread.id):
            raise UsageError(f"{name} is the current branch. Check out another one first.")
        theirs = Ledger.of(entry.event for entry in threads.line(thread.id, LEDGER_EVENTS, to=heads[name]))
        if not even_staged and not set(theirs.pending.changes) <= set(thread.ledger.pending.changes):
            raise UsageError(f"{name} has staged edits that this branch lacks. Pass --yes to lose them.")
        threads.drop_head(thread.lease, name)


def _branches(project: Project, plan: str) -> list[Branch]:
    threads, found = project.store.threads, []
    for name, seq in threads.heads(plan).items():
        events = [entry.event for entry in threads.line(plan, LEDGER_EVENTS, to=seq)]
        messages = sum(isinstance(event, UserMessage) for event in events)
        found.append(Branch(name, name == threads.head_name(plan), messages, list(Ledger.of(events).staged)))
    return found


def _holding(project: Project, which: str) -> Project:
    store = project.store
    is_a_name = any(plan.name == which for plan in store.catalog.of(project.folder))
    folders = [*store.threads.starting_with(which).values()] if len(which) >= _SHOWN_ID and not is_a_name else []
    is_elsewhere = len(folders) == 1 and folders[0] != project.folder
    return Project(folders[0], Settings(), lambda _: None, store) if is_elsewhere else project


def _find(project: Project, which: str | None) -> str:
    """By its name, or the start of its id. None is the current one."""
    if which is None:
        return existing(current_plan(project))
    known = project.store.catalog.of(project.folder)
    found = [plan for plan in known if plan.name == which] or [
        plan for plan in known if len(which) >= _SHORTEST_ID and plan.id.startswith(which)
    ]
    if len(found) != 1:
        hint = did_you_mean(which, [plan.name for plan in known if plan.name]) or " `pal plans` lists them."
        raise UsageError(f"This folder has {'more than one' if found else 'no'} plan {shorten(which, 70)}.{hint}")
    return found[0].id


def _checked(name: str) -> str:
    if not re.fullmatch(_NAME, name):
        rule = "Use up to 64 letters, digits, spaces and `-_./`, starting with a letter or digit."
        raise UsageError(f"{shorten(repr(name), 80)} is not a usable name. {rule}")
    return name


def _name(project: Project, plan: str, name: str) -> None:
    if not project.store.catalog.name(plan, _checked(name)):
        raise UsageError(f"This folder already has a plan {name}. `pal plans resume` goes to it.")


def _free_name(project: Project, stem: str) -> str:
    taken = {plan.name for plan in project.store.catalog.of(project.folder)}
    return next(name for n in itertools.count(1) if (name := stem if n == 1 else f"{stem}-{n}") not in taken)


def _listed(project: Project, plan: str) -> Listed:
    return next(listed for listed in project.store.catalog.of(project.folder, also=plan) if listed.id == plan)


def _describe(project: Project, plan: str) -> Plan:
    return _described(project, _listed(project, plan), current_plan(project))


def _described(project: Project, listed: Listed, current: str | None) -> Plan:
    events = project.store.threads.history(listed.id, only=(*LEDGER_EVENTS, *LOADED_EVENTS))
    first = latest(after_latest(events, Cleared)[::-1], UserMessage) or latest(events[::-1], UserMessage)
    ledger = Ledger.of(events)
    return Plan(
        listed.id,
        listed.name,
        shorten(first.text, 60) if first else "",
        listed.branch,
        listed.used_at,
        is_current=listed.id == current,
        is_open=project.store.leases.is_held(listed.id) or project.store.seats.is_anothers(listed.id),
        messages=sum(isinstance(event, UserMessage) for event in events),
        staged=list(ledger.staged),
        checks=ledger.pending.checks,
        loaded=len(loaded_items(events)),
        steps=steps_of(events),
    )
