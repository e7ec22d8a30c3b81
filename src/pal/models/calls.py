"""What the wire protocols have in common."""

import itertools
import re
import secrets
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import msgspec

from pal.base.messages import ToolCall, ToolSpec

T = TypeVar("T")


def given(**fields: Any) -> dict[str, Any]:
    """Many servers reject a null."""
    return {name: value for name, value in fields.items() if value is not None}


def by_role(messages: Iterable[tuple[str, list[T]]]) -> list[tuple[str, list[T]]]:
    """Neighbours of one role as one message: all results of parallel calls must come together."""
    groups = itertools.groupby((message for message in messages if message[1]), key=lambda message: message[0])
    return [(role, [part for _, parts in group for part in parts]) for role, group in groups]


def with_calls(parts: list[T], is_call: Callable[[T], bool], calls: list[T]) -> list[T]:
    """A reply's parts as they were received, with each call as history holds it. Those found in its text come last."""
    left = iter(calls)
    return [*(next(left) if is_call(part) else part for part in parts), *left]


def whole_arguments(call: ToolCall) -> str:
    """Servers reject a history that holds broken arguments, even their own."""
    return call.arguments if json_object(call.arguments) else "{}"


def function_tools(tools: list[ToolSpec]) -> list[dict[str, Any]]:
    return [{"type": "function", "function": tool} for tool in tools]


def json_object(text: str) -> dict[str, Any] | None:
    try:
        return msgspec.json.decode(text, type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError):
        return None


def with_ids(calls: list[ToolCall]) -> list[ToolCall]:
    """Give each call an id of its own. Nine letters and digits is the one form that every provider takes."""
    unique: dict[str, ToolCall] = {}
    for call in calls:
        call_id = call.id if call.id and call.id not in unique else secrets.token_hex(5)[:9]
        name = re.sub(r"[^A-Za-z0-9_-]", "_", call.name.removeprefix("functions."))[:64]  # Or history is refused.
        unique[call_id] = msgspec.structs.replace(call, id=call_id, name=name or "unnamed")
    return list(unique.values())
