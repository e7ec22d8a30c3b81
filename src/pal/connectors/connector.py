"""What a connector is. Built-in ones and plug-ins are made the same way."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, Generic, TypeVar

import msgspec
from msgspec import Struct

from pal.base.errors import PalError, did_you_mean
from pal.base.registry import Registry
from pal.base.settings import Settings
from pal.base.text import shorten

Input = TypeVar("Input", bound=Struct)


class Call(Struct, frozen=True):
    name: str  # Under which the connector was called.
    settings: Settings
    key: str  # For the service, so that it acts once however often it is asked.


class Action(Struct, Generic[Input], frozen=True):
    """`run` returns JSON. It raises UnknownOutcomeError if the service may have acted, and else PalError."""

    description: str
    input: type[Input]
    run: Callable[[Input, Call], Awaitable[Any]]
    repeatable: bool = False  # It only reads, or passes the key on. Otherwise a person decides after a crash.


class Connector(Struct, frozen=True):
    actions: Mapping[str, Action[Any]]
    lacks: Callable[[str, Settings], str] = lambda name, settings: ""  # What the user has yet to set, by its name.


CONNECTORS: Registry[Connector] = Registry("pal.connectors", {"http": "pal.connectors.http:HTTP"})


def connector_named(name: str) -> Connector:
    """A name that no package has is a service of the user's, behind the HTTP connector."""
    return CONNECTORS[name if name in CONNECTORS else "http"]


def action_of(connector: str, action: str) -> Action[Any]:
    actions = connector_named(connector).actions
    if action.lower() not in actions:
        hint = did_you_mean(action, actions) or f" Use one of {', '.join(actions)}."
        raise PalError(f"{connector} has no action {shorten(action, 40)}.{hint}")
    return actions[action.lower()]


async def perform(action: str, given: dict[str, Any], call: Call) -> Any:
    if lacking := connector_named(call.name).lacks(call.name, call.settings):
        raise PalError(f"The connector {call.name} is not set up. {lacking}")
    found = action_of(call.name, action)
    try:
        parsed = msgspec.convert(given, found.input, strict=False)
    except msgspec.ValidationError as error:
        raise PalError(f"Bad input for {call.name} {_signature(action, found)}: {error}.") from error
    return await found.run(parsed, call)


def described(names: Sequence[str], settings: Settings) -> str:
    """For a model's system text."""
    lines = ["The connectors of use_connector:"]
    for name in names:
        lines.append(f"{name}, at {settings.connectors[name].url}:" if name in settings.connectors else f"{name}:")
        actions = connector_named(name).actions
        lines += [f"- {_signature(action, each)}: {each.description}" for action, each in actions.items()]
    return "\n".join(lines)


def _signature(name: str, action: Action[Any]) -> str:
    fields = (each.encode_name + "?" * (not each.required) for each in msgspec.structs.fields(action.input))
    return f"{name}({', '.join(fields)})"
