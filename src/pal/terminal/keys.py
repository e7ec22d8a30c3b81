"""What each key does, given what is in the box, whether a card waits, and whether Pal is working."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition, is_searching
from prompt_toolkit.key_binding import DynamicKeyBindings, KeyBindings, KeyPressEvent
from prompt_toolkit.keys import Keys
from prompt_toolkit.search import SearchDirection, accept_search, start_search, stop_search

from pal.base.autonomy import LEVELS
from pal.base.text import valid_unicode
from pal.terminal import ink, paths
from pal.terminal.display import Display
from pal.terminal.menu import Suggestion, stepped
from pal.terminal.shortcuts import presses
from pal.terminal.state import Answer, Card, Option

if TYPE_CHECKING:
    from pal.terminal.session import Session

LONGEST_PASTE = 1_000_000  # Characters.
_AGENTS = ("build", "plan", "ask")
_TWICE_SECONDS = 1.0


class Keyboard:
    def __init__(self, display: Display, session: "Session") -> None:
        self._display, self._session, self._state = display, session, display.state
        self._box, self._menu = display.box, display.menu
        self._typed_for: Card | None = None  # The card that waited when the box's text was begun.
        self._was_pasted, self._was_empty = False, True
        self._last_press, self._is_repeat, self._suggested_for = ("", 0.0), False, ""
        self._is_menu_behind = False
        display.app.key_processor.after_key_press += self._after_key
        self._box.on_text_changed += lambda _: self._changed()
        self._box.on_cursor_position_changed += lambda _: self._menu.close()
        self.bind()
        display.app.key_bindings = DynamicKeyBindings(lambda: self._bindings)

    def bind(self) -> None:
        bindings = KeyBindings()
        is_free = Condition(lambda: not (self._box.text or self._state.is_busy))
        for action, names in self._state.shortcuts.names.items():
            for keys in map(presses, names):
                is_letter = len(keys) == len(keys[0]) == 1
                bindings.add(*keys, filter=~is_searching & is_free if is_letter else ~is_searching)(
                    self._handler(action)
                )
        for key in ("up", "down", "tab"):
            bindings.add(key, filter=is_searching)(lambda _: accept_search())
        if not any(("c-m",) in map(presses, names) for names in self._state.shortcuts.names.values()):
            bindings.add("enter", filter=~is_searching)(self._handler("newline"))
        bindings.add("escape", filter=is_searching, eager=True)(lambda _: stop_search())
        bindings.add(Keys.BracketedPaste, filter=~is_searching)(lambda event: self._paste(event.data))
        bindings.add(Keys.SIGINT)(lambda _: self._session.quit())  # From `kill`, or a terminal that closes.
        bindings.add("c-z")(lambda event: event.app.suspend_to_background())
        self._bindings = bindings

    def _handler(self, action: str) -> Callable[[KeyPressEvent], None]:
        def handle(_: KeyPressEvent) -> None:
            self._display.hint, (last, when) = "", self._last_press
            self._is_repeat, self._last_press = (
                last == action and time.monotonic() < when + _TWICE_SECONDS,
                (action, time.monotonic()),
            )
            if self._is_menu_behind and action != "send":  # Enter takes no suggestion that was never shown.
                self._suggest()
            getattr(self, f"_on_{action}")()

        return handle

    def _changed(self) -> None:
        text, card = self._box.text, self._state.card
        if self._was_empty or not text:
            self._typed_for, self._was_pasted = card, False
        self._was_empty, self._display.hint = not text, ""
        if card and card.options:
            option = self._option_typed(card)
            card.selected = card.options.index(option) if option else None if text else card.usual

    def _after_key(self, _: object) -> None:
        """Letters that came together are suggested for once: after the last, or before a key that uses the menu."""
        self._is_menu_behind = bool(self._display.app.key_processor.input_queue)
        if not self._is_menu_behind:
            self._suggest()

    def _suggest(self) -> None:
        """Not for a line from the history."""
        before, card = self._box.document.text_before_cursor, self._state.card
        if self._box.text != self._suggested_for:
            self._suggested_for = self._box.text
            self._menu.update("" if card and not card.options else before)

    def _option_typed(self, card: Card) -> Option | None:
        return _named(card, self._box.text) if self._typed_for is card and not self._was_pasted else None

    def _answer(self, card: Card, answer: Answer) -> None:
        if answer is not None and not card.keeps_box:
            self._box.reset()
            self._was_empty = True
        self._state.card = None
        if not card.answer.done():
            card.answer.set_result(answer)
        self._display.redraw()

    def _paste(self, text: str) -> None:
        text = valid_unicode(text.replace("\r\n", "\n").replace("\r", "\n"))
        if len(text) > LONGEST_PASTE:
            self._display.hint = f"That is over {LONGEST_PASTE:,} characters. Save it as a file, and /add that."
            return
        before = self._box.document.text_before_cursor
        if not (before.startswith("/") or before.endswith(("@", '"'))) and (files := paths.dropped(text)):
            text = " " * bool(before[-1:].strip()) + "".join(f"{paths.mention(file)} " for file in files)
        self._box.insert_text(text)
        self._was_pasted, self._suggested_for = True, self._box.text
        self._changed()

    def _is_idle(self) -> bool:
        self._display.hint = "That key works once this turn is over." * self._state.is_busy
        return not self._state.is_busy

    def _take_text(self) -> str:
        text = self._box.text
        self._box.history.append_string(text)
        self._box.reset()
        self._was_empty = True
        self._menu.close()
        return valid_unicode(text).strip()

    def _complete(self, item: Suggestion) -> None:
        self._box.delete_before_cursor(item.replaced)
        self._box.insert_text(item.text)

    def _on_send(self) -> None:
        if self._menu.selected is not None:
            item = self._menu.items[self._menu.selected]
            self._complete(item)
            if not item.is_whole:
                return
        if self._box.document.char_before_cursor == "\\" and self._box.cursor_position:
            self._box.delete_before_cursor()
            self._box.insert_text("\n")
        elif card := self._state.card:
            self._send_to(card)
        elif line := self._take_text():
            self._session.submit(line)
        else:
            self._session.steer()

    def _send_to(self, card: Card) -> None:
        text = self._box.text.strip()
        if not card.options:
            self._answer(card, text)
        elif option := self._option_typed(card):
            self._answer(card, option)
        elif _named(card, text):
            self._box.reset()
            self._was_empty, self._display.hint = True, "What was pasted or typed ahead is no answer. Type it now."
        elif text and self._typed_for is card:
            self._answer(card, self._take_text())
        elif text:
            self._session.submit(self._take_text())
        elif card.selected is not None:
            self._answer(card, card.options[card.selected])

    def _on_newline(self) -> None:
        self._box.insert_text("\n")

    def _on_agent(self) -> None:
        if items := self._menu.items:
            self._complete(items[self._menu.selected or 0])
        elif self._is_idle() and not self._state.is_named:
            at = _AGENTS.index(self._state.agent) if self._state.agent in _AGENTS else -1
            self._state.agent = _AGENTS[(at + 1) % len(_AGENTS)]

    def _on_autonomy(self) -> None:
        if self._is_idle():
            following = LEVELS.index(self._state.chosen_autonomy or self._state.autonomy) + 1
            self._state.chosen_autonomy = level = LEVELS[following if following < LEVELS.index("full") else 0]
            self._display.hint = f"Autonomy {level}, for this session: {_MEANINGS[level]}."

    def _on_stop(self) -> None:
        if self._is_repeat and self._box.text and not self._state.card:
            self._take_text()
        elif self._menu.items:
            self._menu.close()
        elif self._state.card or self._state.is_busy:
            self._last_press = ("", 0)  # A second press must not clear what comes back from the queue.
            self._answer(self._state.card, None) if self._state.card else self._session.stop()
        elif self._box.text:
            self._display.hint = f"{self._state.shortcuts.label('stop')} again clears the box."

    def _on_interrupt(self) -> None:
        if self._state.is_busy:
            self._last_press = ("", 0)
            self._session.stop()
        elif self._box.text:
            self._last_press = ("", 0)
            self._take_text()
        elif self._is_repeat:
            self._session.quit()
        else:
            self._display.hint = f"{self._state.shortcuts.label('interrupt')} again quits."

    def _on_previous(self) -> None:
        if not (self._box.text or self._state.card) and (line := self._session.take_back()):
            self._box.document = Document(line)
        else:
            self._move(-1)

    def _on_next(self) -> None:
        self._move(1)

    def _move(self, step: int) -> None:
        card = self._state.card
        if self._menu.items:
            self._menu.move(step)
        elif card and card.options and not self._box.text:
            card.selected = stepped(card.selected, step, len(card.options))
        elif not (card and card.is_secret):
            self._box.auto_up() if step < 0 else self._box.auto_down()
            self._suggested_for = self._box.text

    def _on_search(self) -> None:
        if not self._state.card:
            self._menu.close()
            start_search(direction=SearchDirection.BACKWARD)

    def _on_menu(self) -> None:
        if self._box.text != "/":
            self._display.hint = f"{self._state.shortcuts.label('previous')} brings your text back." * bool(
                self._take_text()
            )
            self._box.insert_text("/", fire_event=False)
        self._suggested_for = ""

    def _on_voice(self) -> None:
        if self._is_idle():
            self._session.submit("/voice")

    def _on_editor(self) -> None:
        if not self._state.card:
            self._box.open_in_editor()

    def _on_redraw(self) -> None:
        self._display.app.renderer.clear()

    def _on_quit(self) -> None:
        self._box.delete() if self._box.text else self._session.quit()

    def _on_help(self) -> None:
        self._display.transcript.show(["", *ink.columns(self._state.shortcuts.rows(), self._display.width)])


_MEANINGS = {
    "none": "every step waits for you, and no command runs",
    "basic": "a plan's steps follow one another",
    "plus": "commands run if you agree, and applies are committed",
    "semi": "as plus, and the files that Plan names are loaded",
}


def _named(card: Card, text: str) -> Option | None:
    word = text.strip().lower()
    return next((option for option in card.options if option.key == {"yes": "y", "no": "n"}.get(word, word)), None)
