"""Tool calls written in the text, for models that have no other way, and for those that do it by mistake."""

import json
import re
from typing import Any

import msgspec

from pal.base.markup import block
from pal.base.messages import Message, Prompt, Reply, Request, ToolCall, ToolOutput, ToolSpec
from pal.base.text import valid_unicode
from pal.models.calls import json_object

_OPEN, _CLOSE = "<tool_call>", "</tool_call>"
_INSTRUCTIONS = f"""To call a tool, write this and stop; its result comes in the next message:
{_OPEN}{{"name": "read", "arguments": {{"path": "src/app.py"}}}}{_CLOSE}
Tools (? marks an optional argument):"""
_FENCED = re.compile(r"```json\s*(.*?)\s*```", re.DOTALL)
_SPACE = re.compile(r"\s*")
_JSON = json.JSONDecoder(strict=False)  # Models write real line breaks inside strings.


def as_text(request: Request) -> Request:
    """The same request for a server that knows only user and assistant text."""
    system = request.system
    if request.tools:
        system = "\n".join([system, "", _INSTRUCTIONS, *map(_signature, request.tools)])
    messages: list[Message] = []
    for message in map(_plain, request.messages):
        if messages and isinstance(message, Prompt) and isinstance(last := messages[-1], Prompt):
            messages[-1] = Prompt(f"{last.text}\n{message.text}")  # Many templates insist on alternating roles.
        else:
            messages.append(message)
    return msgspec.structs.replace(request, system=system, tools=[], messages=messages)


def _signature(tool: ToolSpec) -> str:
    required = tool.parameters.get("required", [])
    names = [name + ("" if name in required else "?") for name in tool.parameters.get("properties", {})]
    return f"- {tool.name}({', '.join(names)}): {tool.description}"


def _plain(message: Message) -> Prompt | Reply:
    match message:
        case ToolOutput(call, text):
            return Prompt(block("tool_result", text, name=call.name))
        case Reply(calls_in_text=True, written=str(written)):
            return Reply(written)
        case Reply(text, calls):
            tagged = [f'{_OPEN}{{"name": "{call.name}", "arguments": {call.arguments}}}{_CLOSE}' for call in calls]
            return Reply("\n".join(filter(None, [text, *tagged])))
    return message


def find_calls(answer: str, request: Request) -> tuple[str, list[ToolCall]]:
    """The text before the calls, and the calls.

    A model that was told to write tags gets an error for a broken one. From any other, and without tags, only a
    call that fits an offered tool counts: the rest may be an answer that talks about tool calls.
    """
    at = answer.find(_OPEN)
    if at >= 0:
        calls = _tagged_calls(answer, at)
        if request.dialect == "text" or all(_fits(call, request.tools) for call in calls):
            return answer[:at], calls
    body = answer.strip()
    if fenced := _FENCED.fullmatch(body):
        body = fenced[1]
    if body.startswith("{"):
        calls, end = _calls_at(body, 0)
        if end == len(body) and all(_fits(call, request.tools) for call in calls):
            return "", calls
    return answer, []


def _tagged_calls(answer: str, at: int) -> list[ToolCall]:
    calls: list[ToolCall] = []
    while at >= 0:
        found, end = _calls_at(answer, at + len(_OPEN))
        calls += found
        at = answer.find(_OPEN, end)
        if "<tool_result" in answer[end : max(at, end)]:
            break  # The model went on to invent a result, and what follows builds on it.
    return calls


def _calls_at(text: str, at: int) -> tuple[list[ToolCall], int]:
    """The calls in the JSON value that starts here, and where it ends. Broken JSON is never repaired."""
    space = _SPACE.match(text, at)
    try:
        value, end = _JSON.raw_decode(text, space.end() if space else at)
    except (ValueError, RecursionError):
        broken = text[at:].partition(_CLOSE)[0]
        name = re.search(r'"name"\s*:\s*"(\w+)"', broken)
        return [ToolCall("", name[1] if name else "", broken.strip() or "{")], at + len(broken)
    return [_call(item) for item in (value if isinstance(value, list) and value else [value])], end


def _call(value: Any) -> ToolCall:
    fields = value if isinstance(value, dict) else {}
    arguments = fields.get("arguments", fields.get("parameters", {}))
    text = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
    return ToolCall("", valid_unicode(str(fields.get("name", ""))), valid_unicode(text))


def _fits(call: ToolCall, tools: list[ToolSpec]) -> bool:
    arguments = json_object(call.arguments)
    return arguments is not None and any(
        tool.name == call.name
        and set(tool.parameters.get("required", [])) <= set(arguments) <= set(tool.parameters.get("properties", {}))
        for tool in tools
    )
