"""For the smallest models: the reply is a code block, which Pal hands to the `rewrite` tool on their behalf."""

import re

import msgspec

from pal.base.messages import Message, Prompt, Request, ToolCall, ToolOutput
from pal.base.text import estimate_tokens
from pal.models.text_dialect import as_text

_FENCE = re.compile(r"^ {0,3}(`{3,})[ \t]*([^`\n]*)$", re.MULTILINE)
_RETRY_TEMPERATURE = 0.7
_SPARE_OUTPUT_TOKENS = 400


def as_whole(request: Request) -> Request:
    """Plain text and no tools. Tiny models ramble, so the reply gets little more room than the code it was shown."""
    messages: list[Message] = [Prompt(m.text) if isinstance(m, ToolOutput) else m for m in request.messages]
    longest = max((estimate_tokens(m.text) for m in messages if isinstance(m, Prompt)), default=0)
    limit = _SPARE_OUTPUT_TOKENS + (2 * longest if request.rewrite_target else 0)
    limit = min(limit, request.output_room or limit, request.max_output or limit)
    plain = as_text(msgspec.structs.replace(request, tools=[], messages=messages, max_output=limit))
    if not request.rewrite_target:
        return plain
    if isinstance(request.messages[-1], ToolOutput):  # A cool model would repeat the reply that was just refused.
        return msgspec.structs.replace(plain, temperature=_RETRY_TEMPERATURE)
    # A rewrite is mostly repetition. Penalised for that, a model invents changes.
    return msgspec.structs.replace(plain, temperature=0, repeat_penalty=1)


def rewrite_call(answer: str, target: str) -> ToolCall:
    arguments = {"path": target, "blocks": _code_blocks(answer)}
    return ToolCall("", "rewrite", msgspec.json.encode(arguments).decode())


def _code_blocks(text: str) -> list[str]:
    """The closed fenced blocks. A labelled fence inside one opens a nested block, as in a Markdown file."""
    blocks: list[str] = []
    opened: list[re.Match[str]] = []
    for fence in _FENCE.finditer(text):
        if opened and len(fence[1]) < len(opened[0][1]):
            continue
        if fence[2].strip() or not opened:
            opened.append(fence)
            continue
        start = opened.pop()
        if not opened:
            blocks.append(text[start.end() + 1 : fence.start()])
    return blocks
