"""Telling what was typed from what only looks so. Keys that arrive together did not come from fingers."""

import time
from collections.abc import Callable

from prompt_toolkit.input.ansi_escape_sequences import ANSI_SEQUENCES
from prompt_toolkit.key_binding import KeyPress
from prompt_toolkit.keys import Keys

_ENTERS = (Keys.ControlM, Keys.ControlJ)
_QUIET_SECONDS = 0.03
# Shift+Enter and Ctrl+Enter, from the terminals that tell them from Enter, make a new line.
ANSI_SEQUENCES.update({form.format(n): Keys.ControlJ for form in ("\x1b[27;{};13~", "\x1b[13;{}u") for n in (2, 3, 5)})


def discerning(read: Callable[[], list[KeyPress]]) -> Callable[[], list[KeyPress]]:
    def read_keys() -> list[KeyPress]:
        keys = more = read()
        while more and _is_paste(keys):  # A long one comes in pieces.
            if not (more := read()):
                time.sleep(_QUIET_SECONDS)
                more = read()
            keys = keys + more
        return sorted_out(keys)

    return read_keys


def sorted_out(keys: list[KeyPress]) -> list[KeyPress]:
    if _is_paste(keys):
        return [KeyPress(Keys.BracketedPaste, "".join(key.data for key in keys))]
    if len(keys) > 1 and keys[-1].key in _ENTERS and _is_text(keys[-2]) and not keys[-2].data.isascii():
        return keys[:-1]  # An input method has handed over its word, with the Enter that confirmed it.
    return keys


def _is_paste(keys: list[KeyPress]) -> bool:
    """Several lines at once, from a terminal that does not mark a paste. Commands may be typed ahead."""
    first_end = next((at for at, key in enumerate(keys) if key.key in _ENTERS), len(keys))
    if not any(map(_is_text, keys[first_end:])) or keys[0].data == "/" or keys[max(first_end - 1, 0)].data == "\\":
        return False
    return all(_is_text(key) or key.key in (*_ENTERS, Keys.ControlI) for key in keys)


def _is_text(key: KeyPress) -> bool:
    return not isinstance(key.key, Keys)
