import os

import pytest

from support.terminal import Terminal


@pytest.fixture
def session(pal):
    """Opens `pal cli`, or what the arguments name, and waits for its prompt."""
    if os.name != "posix":
        pytest.skip("needs a pseudo-terminal")
    opened = []

    def start(*args, waits=True, **how):
        opened.append(terminal := Terminal(pal, *args, **how))
        if waits:
            terminal.until(lambda: terminal.is_idle, "the prompt")
        return terminal

    yield start
    for terminal in opened:
        terminal.close()
        assert "src/pal/" not in terminal.text, "a traceback of Pal's own"
    errors = pal.home / "last-error.txt"
    assert not errors.exists(), errors.read_text()
