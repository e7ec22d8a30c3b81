"""The thread that works: it takes one line at a time, and calls the engine's actions."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Coroutine, Iterator, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Any, TypeVar

from msgspec.structs import replace

from pal.base.errors import PalError
from pal.base.signals import Signal
from pal.engine import attending, named, turns
from pal.engine.choosing import Choices
from pal.engine.meter import Meter
from pal.engine.narration import describe_usage
from pal.engine.outcome import Outcome
from pal.engine.project import Project
from pal.store.events import (
    AnsweredAside,
    Entry,
    ModelReplied,
    RunEnded,
    RunStarted,
    Staged,
    UserMessage,
)
from pal.terminal import paths, standing, status
from pal.terminal.company import Company
from pal.terminal.conversing import SettledError, carry_out
from pal.terminal.display import Display
from pal.terminal.history import without_keys
from pal.terminal.state import Answer, Card, Option

T = TypeVar("T")
Action = Callable[[Project], Coroutine[Any, Any, T]]
_LOOK_SECONDS = 0.5  # For letters.
_LONG_SECONDS = 15  # After this the user has probably looked away.


class Session:
    """`submit`, `steer`, `take_back`, `between_turns`, `stop` and `quit` are for other threads."""

    def __init__(
        self,
        project: Project,
        display: Display,
        dispatch: Callable[["Session", str], None],
        run_program: Callable[["Session", Sequence[str]], None],
    ) -> None:
        """`run_program` runs one of the `pal` commands, with this session as its front end."""
        self.project, self.display, self.state, self.out = project, display, display.state, display.transcript
        self.dispatch, self._run_program = dispatch, run_program
        self.meter = Meter(project, None)
        self.rebind_keys: Callable[[], None] = lambda: None
        self.owes_diff = False  # The user passed a diff by with a message, and sees it again after that turn.
        self.warning = ""  # About the project's config, as last told.
        self.events_heard = 0
        self.choices = Choices()  # For the next turn.
        self.has_new_edits = self._was_heard = self._is_stopping = self._is_leaving = self._has_taken_a_line = False
        self._runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        self._loop, self._woken = self._runner.get_loop(), asyncio.Event()
        self._task: asyncio.Task[Any] | None = None
        self._chores: list[Callable[[], None]] = []
        project.emit, self.company = self._hear, Company(self)
        self.state.addresses = self.company.addresses

    def submit(self, line: str) -> None:
        if line in ("/exit", "/quit") and self.state.working_since:
            self.quit()
        elif line == "/detach" and self.project.lets_go is False:
            self.project.lets_go = True
        else:
            self.state.queue.append(line)
            self._soon(self._woken.set)

    def steer(self) -> None:
        self._soon(self._steer)

    def take_back(self) -> str | None:
        with contextlib.suppress(IndexError):
            return self.state.queue.pop()
        return None

    def between_turns(self, step: Callable[[], None]) -> None:
        """So that what it prints does not land in the middle of an answer."""
        self._chores.append(step)
        self._soon(self._woken.set)

    def stop(self) -> None:
        self._is_stopping = True
        self.project.index.stop()
        self._soon(lambda: self._task.cancel() if self._task and self._is_stopping else None)

    def quit(self) -> None:
        self._is_leaving = True
        self.stop()
        self._soon(self._woken.set)
        self.display.close()

    def work(self, opening: Callable[[], None]) -> None:
        """Until the user quits."""
        with self._runner:
            self._guarded(opening)
            while line := self._runner.run(self._next_line()):
                self._is_stopping, self.state.working_since = self._is_leaving, time.monotonic()
                self.echo_typed(line) if isinstance(line, str) else None
                self._guarded(self._take, line)
                if time.monotonic() > self.state.working_since + _LONG_SECONDS and not self._is_stopping:
                    self.ring()
                self.state.working_since, self._is_stopping = None, self._is_leaving
                self.display.redraw()
                self._guarded(standing.refresh, self, isinstance(line, str) and line.startswith(("/", "@agent:")))

    def run(self, action: Coroutine[Any, Any, T]) -> T:
        """Raises CancelledError if the user stops it."""

        async def stoppable() -> T:
            self._task = asyncio.current_task()
            try:
                return await action
            finally:
                self._task = None

        if self._is_stopping:
            action.close()
            raise asyncio.CancelledError
        return self._runner.run(stoppable())

    def run_program(self, *words: str) -> None:
        self._run_program(self, words)

    def say(self, turn: turns.Turn) -> None:
        self._was_heard = False
        try:
            self.advance(lambda project: turns.ask(project, self._completed(turn)))
        except (PalError, asyncio.CancelledError):
            if not self._was_heard:
                self.display.hint = f"That was not sent. {self.state.shortcuts.label('previous')} brings it back."
            raise

    def advance(self, action: Action[Outcome]) -> Outcome:
        """Run an action, and see its pauses and its edits through with the user."""
        try:
            return carry_out(self, action)
        finally:
            self.state.queue.extendleft(say.text for say in attending.withdraw(self.project)[::-1] if say.steers)
            self.state.steering, self.state.can_steer = [], False
            self.show_figures()

    def echo_typed(self, line: str) -> None:
        self.out.typed(self.state.agent, without_keys(line, self.project.mask.hide))

    def show_figures(self) -> None:
        if (lately := self.meter.reading.lately).requests:
            self.out.gap()
            self.out.tell(status.figures(lately), "dim")
            self.meter.mark()

    def pick(self, card: Card) -> Answer:
        async def answered(future: Future[Answer]) -> Answer:
            return await asyncio.wrap_future(future)

        self.state.card = card
        self.display.redraw()
        try:
            return self.run(answered(card.answer))
        finally:
            self.state.card, self.state.working_since = None, self.state.working_since and time.monotonic()

    def choose(
        self,
        question: str,
        options: list[Option],
        hint: str,
        usual: int | None = None,
        is_open: Callable[[], bool] = lambda: True,
    ) -> Answer:
        """A command that is typed in place of an answer is run, and the card comes back if the question `is_open`."""
        while True:
            self.out.tell(question, "bold")
            answer = self.pick(Card(options, hint, usual))
            if not (isinstance(answer, str) and paths.is_command(answer)):
                return answer
            self._run_in_between(answer)
            if not is_open():
                raise SettledError

    def ring(self) -> None:
        self.display.signal("\a" * self.project.settings.terminal.bell)

    def tell(self, text: str) -> None:
        self.out.tell(text)

    def typed(self, question: str, *, is_secret: bool = False) -> str | None:
        """A command in place of an answer skips the question, and is run next."""
        if (line := self._line_for(question, is_secret=is_secret)) and paths.is_command(line):
            self.state.queue.appendleft(line)
            return None
        return line

    def next_message(self, question: str) -> str | None:
        """Commands are run on the way, and only /detach ends the talk."""
        while (line := self._line_for(question)) and paths.is_command(line):
            if line == "/detach":
                return None
            self._run_in_between(line)
        if line:
            self.out.typed("you", line)
        return line

    def agrees(self, question: str, *, usually: bool) -> bool:
        yes, keys = Option("y", "Yes"), self.state.shortcuts
        answer = self.choose(
            question, [yes, Option("n", "No")], f"y or n, and {keys.label('send')}", 0 if usually else None
        )
        self.out.tell(f"→ {'Yes' if answer == yes else 'No'}", "cyan")
        return answer == yes

    def released(self) -> contextlib.AbstractContextManager[None]:
        return self.display.released()

    def _line_for(self, question: str, *, is_secret: bool = False) -> str | None:
        self.out.tell(question, "bold")
        draft, keys = self.display.box.text, self.state.shortcuts
        self.display.soon(self.display.box.reset)
        answer = self.pick(Card([], f"{keys.label('send')} answers · {keys.label('stop')} skips", is_secret=is_secret))
        self.display.soon(self.display.box.reset)
        self.display.put_in_box(draft, first=True)
        return answer if isinstance(answer, str) else None

    def _run_in_between(self, command: str) -> None:
        self.echo_typed(command)
        with self.reporting():
            self.dispatch(self, command)
        self.out.gap()

    async def _next_line(self) -> str | Callable[[], None] | None:
        """Or a letter's turn. It waits in the loop, where background commands are watched over."""
        while not self._is_leaving:
            while self._chores:
                self.out.gap() if self._has_taken_a_line else None
                self._chores.pop(0)()
            with contextlib.suppress(IndexError):
                return self.state.queue.popleft()
            self._woken.clear()
            with contextlib.suppress(PalError):  # The user's next message reports it.
                if letter := self.company.due():
                    return letter
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._woken.wait(), _LOOK_SECONDS)
        return None

    def _take(self, line: str | Callable[[], None]) -> None:
        self._has_taken_a_line = True
        with self.reporting():  # A command may be what puts it right.
            warning = attending.refresh_settings(self.project, self.state.chosen_autonomy)
            self.out.tell(warning * (warning != self.warning), "yellow")
            self.warning = warning
        self.dispatch(self, line) if isinstance(line, str) else line()

    def _guarded(self, step: Callable[..., None], *args: object) -> None:
        try:
            with self.reporting():
                step(*args)
        except asyncio.CancelledError:
            if not self._is_leaving:
                self.out.tell("Stopped." + " /continue goes on." * attending.is_cut_short(self.project), "yellow")
            self.empty_queue()
        finally:
            self.out.settle()

    @contextlib.contextmanager
    def reporting(self) -> Iterator[None]:
        """A failure ends the step, and never the session."""
        try:
            yield
        except Exception as error:
            if self._is_stopping:
                raise asyncio.CancelledError from error
            self.out.tell(attending.failure_told(error), "red")
            self.empty_queue()

    def empty_queue(self) -> None:
        """What was queued counted on the work going well."""
        lines = list(iter(self.take_back, None))[::-1]
        if lines and not self._is_leaving:
            self.display.put_in_box("\n".join(lines), first=False)

    def _completed(self, turn: turns.Turn) -> turns.Turn:
        here = Path.cwd() if self.project.is_chat else None
        turn = replace(turn, agent=turn.agent or self.state.agent, files=[*turn.files, *self.state.attached])
        return replace(turn, choices=self.choices, resume=True, here=here)

    def _steer(self) -> None:
        queue = self.state.queue
        if self.state.can_steer and queue and not (queue[0].startswith("/") or named.has_address(queue[0])):
            line = queue.popleft()
            try:
                attending.steer(self.project, self._completed(turns.Turn(line)))
                self.state.steering.append(line)
            except PalError as error:
                self.out.tell(str(error), "red")
                self.display.put_in_box(line, first=True)

    def _hear(self, happened: Entry | Signal) -> None:
        event = happened.event if isinstance(happened, Entry) else happened
        if isinstance(happened, Entry):
            self.company.hear(happened)
        if isinstance(happened, Entry) and happened.thread == self.project.plan:
            self._follow(happened)
        elif isinstance(event, ModelReplied) and not event.reply.calls:  # In another thread, as for an audit.
            self.out.tell(f"{event.model}: {describe_usage(event.usage)}", "dim")
        self.out.hear(event)

    def _follow(self, entry: Entry) -> None:
        self.events_heard += 1
        self.meter.add(entry)
        self.state.reading = self.meter.reading
        match event := entry.event:
            case RunStarted() if not self.company.is_away:
                self.state.models = self.state.models | {event.agent: event.model}
                self.state.agent, self.state.can_steer = event.agent, True
                self.choices = Choices()
            case RunEnded():
                self.state.can_steer = False
            case UserMessage(steers=True):
                self.state.steering = self.state.steering[1:]
                self.out.typed(event.agent, event.text)
            case UserMessage(errand=None, sender="") | AnsweredAside() if not self.company.is_away:
                self._was_heard, self.state.attached = True, []
            case Staged():
                self.has_new_edits = True

    def _soon(self, action: Callable[[], object]) -> None:
        with contextlib.suppress(RuntimeError):  # It has closed.
            self._loop.call_soon_threadsafe(action)
