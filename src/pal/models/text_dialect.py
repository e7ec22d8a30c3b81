"""Offering tools in the text, for models that have no other way."""

import msgspec

from pal.base.markup import block
from pal.base.messages import Message, Prompt, Reply, Request, ToolOutput, ToolSpec

_OPEN, _CLOSE = "<tool_call>", "</tool_call>"
_INSTRUCTIONS = f"""To call a tool, write this and stop; its result comes in the next message:
{_OPEN}{{"name": "read", "arguments": {{"path": "src/app.py"}}}}{_CLOSE}
Tools (? marks an optional argument):"""


def as_text(request: Request) -> Request:
    """The same request for a server that knows only user and assistant text."""
    system = request.system
    if request.tools:
        system = "\n".join([system, "", _INSTRUCTIONS, *map(_signature, request.tools)])
    messages: list[Message] = []
    for message in map(_plain, request.messages):
        if messages and isinstance(message, Prompt) and isinstance(last := messages[-1], Prompt):
            messages[-1] = Prompt(f"{last.text}\n{message.text}", last.images + message.images)  # Templates want turns.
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
