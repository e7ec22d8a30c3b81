"""The box and the few lines around it. All else is printed above them, into the terminal's own scrollback."""

import asyncio
import contextlib
import os
import threading
from collections.abc import Callable, Iterator, Sequence

from prompt_toolkit.application import Application, in_terminal
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition
from prompt_toolkit.formatted_text import ANSI, AnyFormattedText
from prompt_toolkit.history import History
from prompt_toolkit.input import create_input
from prompt_toolkit.layout import BufferControl, Dimension, FormattedTextControl, HSplit, Layout, VerticalAlign, Window
from prompt_toolkit.layout.processors import AfterInput, ConditionalProcessor, PasswordProcessor
from prompt_toolkit.output import create_output
from prompt_toolkit.widgets import SearchToolbar

from pal.terminal import ink, status
from pal.terminal.commands.command import Command
from pal.terminal.keyboard import discerning
from pal.terminal.menu import Menu
from pal.terminal.state import Card, State
from pal.terminal.transcript import Transcript, prompt_mark

_LIVE_LINES, _BOX_LINES = 8, 10
_BEGIN_FRAME, _END_FRAME = "\x1b[?2026h", "\x1b[?2026l"  # A terminal that knows them shows no half-drawn frame.


class Display:
    """`app`, `box` and `menu` belong to the thread that runs it. Others go through `soon` and `redraw`."""

    def __init__(
        self, state: State, commands: Sequence[Command], history: History, reword: Callable[[str], str]
    ) -> None:
        self.state, self.menu, self.hint = state, Menu(commands, state), ""
        self.box = Buffer(history=history, multiline=True, tempfile_suffix=".md")
        keys, output = create_input(), create_output()
        keys.read_keys = discerning(keys.read_keys)  # type: ignore[method-assign]
        output.enable_cpr = False  # type: ignore[attr-defined]  # Nothing here needs the cursor's row.
        self.app: Application[None] = Application(
            self._layout(),
            erase_when_done=True,
            min_redraw_interval=0.02,
            before_render=lambda _: self._print(),
            after_render=lambda _: self._write(_END_FRAME * self._is_in_frame),
            input=keys,
            output=output,
        )
        self.app.ttimeoutlen, self.app.timeoutlen = 0.03, 0.05  # How long an Esc may yet turn out to be Alt.
        self.transcript = Transcript(lambda: self.width, self.redraw, reword)
        self.app.renderer.erase = self._allowing_for_reflow(self.app.renderer.erase)  # type: ignore[method-assign,assignment]
        self._is_in_frame, self._drawn = False, list[str]()
        self._loop: asyncio.AbstractEventLoop | None = None

    @property
    def width(self) -> int:
        return max(self.app.output.get_size().columns - 1, 20)

    async def run(self, started: Callable[[], None]) -> None:
        self._loop = asyncio.get_running_loop()

        def begin() -> None:
            self.app.create_background_task(self._spin())
            started()

        try:
            with contextlib.suppress(EOFError):
                await self.app.run_async(begin, set_exception_handler=False)
        finally:
            self._loop = None

    def print_rest(self) -> None:
        """Once it has stopped running."""
        with contextlib.suppress(OSError):  # The terminal may be gone.
            self.app.output.disable_bracketed_paste()
            self._write(self.transcript.take())
            self.app.output.flush()

    def soon(self, action: Callable[[], object]) -> None:
        self._hand_over(action)
        self._hand_over(self.app.invalidate)

    def redraw(self) -> None:
        """In another thread, the application's own call fails if the user quits just then."""
        if not self.app.invalidated:
            self._hand_over(self.app.invalidate)

    def signal(self, codes: str) -> None:
        """Codes that print nothing, such as the bell."""
        self.soon(lambda: self._write(codes))

    def put_in_box(self, text: str, *, first: bool) -> None:
        def put() -> None:
            old = self.box.text
            new = "\n".join(filter(None, [text, old])) if first else f"{old}{' ' * (old[-1:].strip() != '')}{text}"
            self.box.document = Document(new)
            self.menu.close()

        self.soon(put)

    def close(self) -> None:
        self.soon(lambda: self.app.exit() if self.app.is_running and not self.app.is_done else None)

    @contextlib.contextmanager
    def released(self) -> Iterator[None]:
        """Lets another program have the terminal. It is for the thread that works."""
        is_free, is_wanted = threading.Event(), threading.Event()

        async def stand_aside() -> None:
            async with in_terminal():
                self._write(self.transcript.take())
                is_free.set()
                await asyncio.to_thread(is_wanted.wait)

        self.soon(lambda: self.app.create_background_task(stand_aside()))
        try:
            is_free.wait(5)
            yield
        finally:
            is_wanted.set()

    def _hand_over(self, action: Callable[[], object]) -> None:
        if loop := self._loop:
            with contextlib.suppress(RuntimeError):  # It has just closed.
                loop.call_soon_threadsafe(action, context=self.app.context)

    async def _spin(self) -> None:
        while True:
            await asyncio.sleep(0.1)
            if self.state.working_since and not self.state.card:
                self.app.invalidate()

    def _print(self) -> None:
        self._drawn = self._above()  # First, or a card could show before its diff is printed.
        text = self.transcript.take()
        self._is_in_frame = bool(text) or self._rows_gained() > 0
        if self._is_in_frame:
            self._write(_BEGIN_FRAME)
            self.app.renderer.erase()
            self.app.output.enable_bracketed_paste()  # Erasing turns it off.
            self._write(text)

    def _allowing_for_reflow(self, erase: Callable[[bool], None]) -> Callable[[bool], None]:
        def erase_all(leave_alternate_screen: bool = True) -> None:
            self.app.output.cursor_up(self._rows_gained())
            erase(leave_alternate_screen)

        return erase_all

    def _rows_gained(self) -> int:
        """Above the cursor, where the terminal has just folded what was drawn into a narrower window."""
        screen, columns = self.app.renderer.last_rendered_screen, max(self.app.output.get_size().columns, 1)
        if screen is None or not _folds_on_resize():
            return 0
        cursor = screen.get_cursor_position(self.app.layout.current_window)
        rows = (screen.data_buffer[y] for y in range(cursor.y))
        ends = [max((x for x, cell in row.items() if cell.char != " "), default=0) for row in rows]
        return sum(end // columns for end in (*ends, cursor.x))

    def _write(self, codes: str) -> None:
        if codes:
            self.app.output.write_raw(codes)
            self.app.output.flush()

    def _layout(self) -> Layout:
        search = SearchToolbar(backward_search_prompt="  search history: ", ignore_case=True)
        is_secret = Condition(lambda: bool(self.state.card and self.state.card.is_secret))
        placeholder = ConditionalProcessor(AfterInput(self._placeholder), Condition(lambda: not self.box.text))
        control = BufferControl(
            self.box,
            [ConditionalProcessor(PasswordProcessor(), is_secret), placeholder],
            search_buffer_control=search.control,
            preview_search=True,
        )
        box = Window(
            control,
            height=Dimension(min=1, max=_BOX_LINES),
            dont_extend_height=True,
            wrap_lines=True,
            get_line_prefix=self._margin,
        )
        return Layout(
            HSplit([_lines(lambda: self._drawn), box, search, _lines(self._below)], align=VerticalAlign.TOP), box
        )

    def _margin(self, line: int, fold: int) -> AnyFormattedText:
        is_asked = (card := self.state.card) and not (card.options or card.keeps_box)
        mark = prompt_mark("answer" if is_asked else self.state.agent)
        return " " * mark.cell_len if line or fold else ANSI(ink.unwrapped(mark))

    def _placeholder(self) -> AnyFormattedText:
        state, is_new = self.state, not (self.state.reading and self.state.reading.total.requests)
        text = "Type to queue a message" if state.working_since else "A message, / for commands, @ for files" * is_new
        return ANSI(ink.clipped(ink.styled(text * (state.card is None), "dim"), self.width - 10))

    def _above(self) -> list[str]:
        state, width, rows = self.state, self.width, self.app.output.get_size().rows
        lines = self.transcript.unfinished(min(_LIVE_LINES, max(rows // 4, 1)))
        if card := state.card:
            return [*lines, *status.card_lines(card, width), *self._card_hint(card), *status.queued(state, width)]
        doing = [
            *status.working(state, self.transcript.activity or state.indexing.title(), width),
            *status.queued(state, width),
        ]
        return [*lines, *([""] if doing else []), *doing, *status.attachments(state, width), ""]

    def _card_hint(self, card: Card) -> list[str]:
        return [*ink.wrapped(ink.styled(card.hint, "dim"), self.width, ink.styled("  ")), ""]

    def _below(self) -> list[str]:
        if self.menu.items:
            return self.menu.lines(self.width, self.app.output.get_size().rows - len(self._drawn) - 1)
        count = self.box.document.line_count
        hint = self.hint or f"{count} lines · {self.state.shortcuts.label('editor')} opens your editor" * (
            count > _BOX_LINES
        )
        hints = [ink.clipped(ink.styled(f"  {hint}", "yellow"), self.width)] * bool(hint)
        return [*hints, status.bar(self.state, self.width)]


def _folds_on_resize() -> bool:
    """Only those known to. In any other, erasing more would take finished text with it."""
    marks = ("TMUX", "TERM_PROGRAM", "VTE_VERSION", "KONSOLE_VERSION", "WT_SESSION")
    return any(map(os.environ.get, marks)) or os.environ.get("TERM", "").startswith(
        ("tmux", "xterm-kitty", "alacritty", "foot")
    )


def _lines(source: Callable[[], list[str]]) -> Window:
    return Window(FormattedTextControl(lambda: ANSI("\n".join(source()))), dont_extend_height=True)
