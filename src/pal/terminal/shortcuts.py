"""Which key does what, and the user's changes to that."""

from collections.abc import Mapping

from msgspec import Struct
from prompt_toolkit.keys import ALL_KEYS, KEY_ALIASES

from pal.base.errors import UsageError, did_you_mean
from pal.base.text import shorten

# Each action's usual keys, and what it does.
ACTIONS = {
    "send": ("enter", "Send. While Pal works it queues the message, and once more steers with it"),
    "newline": ("alt+enter, ctrl+j", "A new line; so is a backslash before Enter"),
    "agent": ("tab", "Switch between Build, Plan and Ask, or complete"),
    "autonomy": ("shift+tab", "Cycle autonomy: none, basic, plus, semi"),
    "stop": ("esc", "Stop, or skip a question. Twice clears the box"),
    "interrupt": ("ctrl+c", "Stop, or clear the box. Twice on an empty one quits"),
    "previous": ("up", "Back in this folder's history, or take a queued message back"),
    "next": ("down", "Forward in it"),
    "search": ("ctrl+r", "Search it"),
    "menu": ("ctrl+p", "The menu of commands, as / opens it"),
    "voice": ("ctrl+space", "Dictate"),
    "editor": ("ctrl+g", "Write the message in your editor"),
    "redraw": ("ctrl+l", "Clear the screen"),
    "quit": ("ctrl+d", "Quit, from an empty box"),
    "help": ("?", "This list, from an empty box"),
}
_NAMES = {"esc": "escape", "return": "enter", "del": "delete", "space": " ", "c-space": "c-@"}


class Shortcuts(Struct, frozen=True):
    names: dict[str, list[str]]  # By action.

    @classmethod
    def of(cls, changed: Mapping[str, str]) -> "Shortcuts":
        """A key that the user gives to an action is taken from the one that had it."""
        for action in changed.keys() - ACTIONS.keys():
            hint = did_you_mean(action, ACTIONS) or f" Use one of {', '.join(ACTIONS)}."
            raise UsageError(f"shortcuts.{shorten(action, 40)} is no action.{hint}")
        own = {action: _split(keys) for action, keys in changed.items()}
        taken = [presses(name) for names in own.values() for name in names]
        if twice := [name for names in own.values() for name in names if taken.count(presses(name)) > 1]:
            raise UsageError(f"{twice[0]} is given to two shortcuts. Choose one.")
        usual = {action: [n for n in _split(keys) if presses(n) not in taken] for action, (keys, _) in ACTIONS.items()}
        if not (usual | own)["send"]:
            raise UsageError("No key is left for shortcuts.send. Give it one, such as alt+enter.")
        return cls(usual | own)

    def label(self, action: str) -> str:
        return next((name.title() for name in self.names[action]), "(no key)")

    def rows(self) -> list[tuple[str, str]]:
        return [(", ".join(self.names[action]).title() or "(no key)", text) for action, (_, text) in ACTIONS.items()]


def presses(name: str) -> tuple[str, ...]:
    """As the terminal sends it: Alt is an Escape before the key."""
    rest = name.removeprefix("alt+")
    key = rest.replace("ctrl+", "c-").replace("shift+", "s-")
    key = _NAMES.get(key, key)
    key = KEY_ALIASES.get(key, key)
    if (len(key) != 1 and key not in ALL_KEYS) or (key.startswith("<") and len(key) > 1):
        raise UsageError(f"{shorten(name, 40)} is no key that a terminal can send. Write it as ctrl+t, alt+x or f2.")
    return ("escape", key) if rest != name else (key,)


def _split(keys: str) -> list[str]:
    return [name for name in keys.lower().replace(" ", "").split(",") if name not in ("", "none")]
