"""What the wire protocols have in common about tools."""

import secrets
from typing import Any

import msgspec

from pal.base.messages import ToolCall, ToolSpec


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
        unique[call_id] = msgspec.structs.replace(call, id=call_id, name=call.name or "unnamed")
    return list(unique.values())
