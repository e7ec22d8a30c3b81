"""Where a session stands: its start-up summary, and what its status bar and menu are kept up to date with."""

import contextlib
import threading
from typing import TYPE_CHECKING

from rich.text import Text

from pal import __version__
from pal.base.errors import PalError
from pal.base.home import shown_path
from pal.base.signals import Progress, Signal
from pal.base.text import plural
from pal.changes.ledger import ledger_of
from pal.context.skills import skills_of
from pal.engine import attending, plans, preferences
from pal.engine.agent import agent_names, load_agent
from pal.engine.meter import Meter
from pal.engine.narration import overview_parts
from pal.index.index import Index
from pal.index.search import Query
from pal.insight.repository import Repository
from pal.terminal import ink
from pal.tools.catalog import TOOLS

if TYPE_CHECKING:
    from pal.terminal.session import Session


def refresh(session: "Session", may_have_changed: bool) -> None:
    """A message leaves the plan, the settings and so the models as they were. A command may not."""
    project, state = session.project, session.state
    attending.stay_seated(project)
    state.staged = len(ledger_of(project.store, project.plan or "").staged)
    if may_have_changed:
        session.meter = Meter(project, project.plan)
        state.reading, state.autonomy = session.meter.reading, project.reload_settings().settings.agent.autonomy
        with contextlib.suppress(PalError):  # The next message says what is wrong.
            state.models = session.run(preferences.current(project)).agents
        if state.agent not in agent_names():
            state.models[state.agent] = session.company.model()
    state.skills = {name: each.description for name, each in skills_of(project.folder, lambda _: None).items()}
    if project.index.is_built and not (project.is_chat or state.indexing):
        state.files = project.index.files()
    session.display.redraw()


def greet(session: "Session") -> None:
    project = session.project
    place = "chat, with no project" if project.is_chat else shown_path(project.folder)
    title = Text.assemble((f"Pal {__version__}", "bold"), ink.styled(f"  {place}"))
    session.out.show(ink.wrapped(title, session.out.width()))
    if project.index.needs_consent:
        session.tell("This is your home folder or one above it, so it is not searched. /project rebuild indexes it.")
    elif project.index.is_built and not project.is_chat:
        show_overview(session)


def show_overview(session: "Session") -> None:
    overview = session.project.overview(None)
    lines = [plural(overview.files, "file")]
    for part in overview_parts(overview) if overview.files else ():
        lines += [f"{lines.pop()} · {part}"] if len(lines[-1]) + len(part) + 3 <= session.out.width() else [part]
    session.out.tell("\n".join(lines), "dim")


def point_to_earlier_work(session: "Session") -> None:
    if last := next((each for each in plans.plans(session.project, 3) if each.messages and not each.is_open), None):
        session.out.tell(f"/resume goes back to: {last.title}", "dim")


def index_in_background(session: "Session") -> Index:
    """With an index object of its own, so that stopping a turn does not stop it."""
    project, state = session.project, session.state

    def hear(signal: Signal) -> None:
        if isinstance(signal, Progress):
            state.indexing = f"indexing {signal.done / signal.total:.0%}" * (signal.done < signal.total)
            session.display.redraw()

    def work() -> None:
        was_built = index.is_built
        try:
            state.files = index.files()
            problems = index.refresh().problems
            if not was_built:
                session.between_turns(lambda: _report_first_index(session, len(problems)))
            project.index.post_lookout()
            if not state.is_busy:  # So that the first message finds the code and its caches ready.
                for name in load_agent("ask").tools:
                    TOOLS[name]
                project.index.search(Query("Where is the main function of this project?", 100), {})
            _ = Repository(index, reads_files=False).history
        except PalError as error:
            session.out.tell(str(error) * session.display.app.is_running, "red")
        finally:
            state.indexing = ""
            session.display.redraw()

    index = Index(project.folder, hear, 0)
    if not (project.is_chat or index.needs_consent):
        threading.Thread(target=work, name="indexing", daemon=True).start()
    return index


def _report_first_index(session: "Session", problems: int) -> None:
    show_overview(session)
    session.out.tell(f"/project rebuild names {plural(problems, 'file')} with problems." * bool(problems), "dim")
