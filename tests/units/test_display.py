"""The session's display, as the threads that work beside it use it."""

import asyncio
import itertools
import sys
import threading

import pytest
from prompt_toolkit.history import InMemoryHistory
from prompt_toolkit.input import create_pipe_input
from prompt_toolkit.output import DummyOutput

from pal.base.settings import Settings
from pal.terminal.display import Display
from pal.terminal.shortcuts import Shortcuts
from pal.terminal.state import State


@pytest.fixture
def running(monkeypatch, tmp_path):
    """Starts a display in a thread of its own, and returns both once the box is drawn."""

    def start():
        display = Display(State(tmp_path, Shortcuts.of(Settings().shortcuts)), [], InMemoryHistory(), str)
        is_drawn = threading.Event()
        display.app.after_render += lambda _: is_drawn.set()
        thread = threading.Thread(target=asyncio.run, args=[display.run(lambda: None)], daemon=True)
        thread.start()
        assert is_drawn.wait(30)
        return display, thread

    with create_pipe_input() as keys:
        monkeypatch.setattr("pal.terminal.display.create_input", lambda: keys)
        monkeypatch.setattr("pal.terminal.display.create_output", DummyOutput)
        yield start


def closed_during(use, line, display, thread):
    """Lets the display end just before that line of `use` runs, if there are so many."""
    lines = itertools.count()

    def trace(_frame, event, _argument):
        if event == "line" and next(lines) == line:
            display.close()
            thread.join(30)
        return trace

    sys.settrace(trace)
    try:
        use(display)
    finally:
        sys.settrace(None)
    return not thread.is_alive()


@pytest.mark.parametrize("use", [Display.redraw, lambda display: display.signal("\a")], ids=["redraw", "signal"])
def test_the_user_may_quit_at_any_moment_of_a_call_from_another_thread(running, use):
    for line in itertools.count():
        display, thread = running()
        if not closed_during(use, line, display, thread):
            break
    display.close()
    thread.join(30)
    assert line > 5
    assert not thread.is_alive()
