"""The commands by name. A module is imported when one of its commands is needed: all together take 25 ms."""

import importlib
from collections.abc import Iterator, Mapping

import click

from pal.cli.options import folder_option

_MODULES = {
    "about": ("completion", "version", "config", "doctor"),
    "agents": ("init", "agent"),
    "ask": ("ask", "compact", "debug", "approve", "deny", "cancel"),
    "edits": ("diff", "reject", "run", "apply", "undo"),
    "insight": ("explain", "safe", "plan", "changed-now", "review", "handoff", "verify", "task"),
    "lookup": ("index", "context", "map", "graph"),
    "bench": ("bench", "experiment"),
    "delegations": ("delegation",),
    "figures": ("tokens", "stats"),
    "interactive": ("cli", "chat"),
    "models": ("models", "helper", "setup"),
    "safety": ("autonomy", "permissions", "trust", "security"),
    "serving": ("serve", "web", "worker", "keys"),
    "talks": ("topic", "team", "channel"),
    "tools": ("tools", "mcp", "acp"),
    "triggers": ("schedule", "webhooks"),
    "wiki": ("wiki", "eval"),
    **{
        name: (name,)
        for name in ("connect", "console", "convert", "knowledge", "live", "memory", "plans", "runs", "sessions")
    },
}
_MODULE_OF = {name: module for module, names in _MODULES.items() for name in names}
_WITHOUT_A_PROJECT = ("chat", "completion", "version", "convert")


class Commands(Mapping[str, click.Command]):
    def __init__(self) -> None:
        self._loaded: dict[str, click.Command] = {}

    def __getitem__(self, name: str) -> click.Command:
        if name not in self._loaded:
            module = importlib.import_module(f"pal.cli.{_MODULE_OF[name]}")
            command = next(each for each in module.COMMANDS if each.name == name)
            self._loaded[name] = with_shared_options(command, name)
        return self._loaded[name]

    def __iter__(self) -> Iterator[str]:
        return iter(_MODULE_OF)

    def __len__(self) -> int:
        return len(_MODULE_OF)


def with_shared_options(command: click.Command, path: str = "") -> click.Command:
    """Its subcommands get them too."""
    click.option("--debug", is_flag=True, expose_value=False, help="Show a traceback with an error.")(command)
    if path not in _WITHOUT_A_PROJECT:
        folder_option(*["--directory"] * (path == "live start"))(command)
    for name, inner in command.commands.items() if isinstance(command, click.Group) else ():
        with_shared_options(inner, f"{path} {name}")
    return command
