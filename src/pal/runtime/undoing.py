"""Taking back what a run applied to its project."""

from pathlib import Path

from pal.base.config import load_config
from pal.base.errors import ConflictError, PalError
from pal.base.text import listed
from pal.engine.project import Project
from pal.engine.review import Undo, unapply
from pal.engine.thread import holding
from pal.runtime.legs import can_work_on
from pal.runtime.orders import order_of
from pal.store.runs import StoredRun
from pal.store.store import Store


def undo(store: Store, run: StoredRun) -> list[Undo]:
    """With what its subagents applied, the latest first. It stops at a file that has been changed since."""
    if not (run.has_ended and can_work_on(run)):
        raise ConflictError("A run can be undone once it has ended, on the machine that has its folder.")
    folder, done = Path(order_of(store, run.id).terms.folder), list[Undo]()
    members = store.runs.family(run.id) if run.root == run.id else [run]
    with Project(folder, load_config(folder).settings, lambda _: None, store) as project:
        for lease in filter(None, (store.leases.acquire(member.id) for member in reversed(members))):
            with holding(project, lease) as thread:
                while thread.journal.applies:
                    done.append(unapply(thread, skip=False))
                    if done[-1].left_alone:
                        raise PalError(f"Left alone, as changed since the run: {listed(done[-1].left_alone)}.")
    if not done:
        raise PalError("That run has nothing applied.")
    return done
