"""OpenAI's chat completions, streamed, as OpenAI and its many imitators speak it."""

import contextlib
from collections.abc import AsyncGenerator
from typing import Any

import msgspec
from msgspec import Struct, field

from pal.base.errors import PalError
from pal.base.messages import Message, Prompt, Reply, Request, ToolCall, ToolOutput, Usage
from pal.base.signals import Notify, TextDelta, ThinkingDelta
from pal.models.calls import function_tools, json_object
from pal.models.http import Http
from pal.models.wire import Traits


class _Function(Struct):
    name: str | None = None
    arguments: str | dict[str, Any] | None = None


class _CallDelta(Struct):
    index: int | None = None
    id: str | None = None
    function: _Function | None = None
    extra_content: Any = None


class _Part(Struct):
    text: str | None = None


class _Delta(Struct):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    tool_calls: list[_CallDelta] | None = None


class _Choice(Struct):
    delta: _Delta | None = None
    message: _Delta | None = None  # From a server that ignores `stream`.
    finish_reason: str | None = None


class _PromptDetails(Struct):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None


class _Usage(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    prompt_tokens_details: _PromptDetails | None = None
    prompt_cache_hit_tokens: int | None = None


class _Chunk(Struct):
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    error: Any = None


class _Model(Struct):
    id: str


class _Models(Struct):
    data: list[_Model]


async def list_models(http: Http) -> list[str]:
    return [model.id for model in (await http.fetch("models", _Models)).data if "embed" not in model.id.lower()]


async def describe(http: Http, model: str) -> Traits:
    """This protocol has no way to ask, so tool calling is assumed until the server refuses it."""
    return Traits()


async def complete(http: Http, model: str, request: Request, notify: Notify) -> tuple[Reply, Usage | None]:
    reply = _Assembly(notify)
    async with contextlib.aclosing(_payloads(http, _body(http, model, request))) as payloads:
        async for payload in payloads:
            if payload == b"[DONE]":
                reply.finish_reason = reply.finish_reason or "stop"
                break
            chunk = http.parse(payload, _Chunk)
            if chunk.error:
                raise http.stream_error(chunk.error)
            reply.add(chunk)
    if reply.finish_reason in (None, "error"):
        raise http.broke_off()
    return reply.result(), reply.usage


def _body(http: Http, model: str, request: Request) -> dict[str, Any]:
    provider = http.endpoint.provider
    optional = {
        "stream_options": {"include_usage": True} if provider.usage_on_request else None,
        provider.output_limit_field: request.max_output,
        "temperature": request.temperature,
        "tools": function_tools(request.tools) or None,
    }
    return {
        "model": model,
        "stream": True,
        **{name: value for name, value in optional.items() if value is not None},
        # Last, so that each body extends the one before.
        "messages": [{"role": "system", "content": request.system}, *map(_message, request.messages)],
    }


def _message(message: Message) -> dict[str, Any]:
    match message:
        case Prompt(text):
            return {"role": "user", "content": text}
        case ToolOutput(call, text):
            return {"role": "tool", "tool_call_id": call.id, "content": text}
        case Reply(text, calls):
            replayed = [
                {"id": call.id, "type": "function", "function": _function(call), **call.extra} for call in calls
            ]
            return {"role": "assistant", "content": text or None, **message.extra} | (
                {"tool_calls": replayed} if calls else {}
            )


def _function(call: ToolCall) -> dict[str, str]:
    """Servers reject a history that holds broken arguments, even their own."""
    return {"name": call.name, "arguments": call.arguments if json_object(call.arguments) else "{}"}


async def _payloads(http: Http, body: dict[str, Any]) -> AsyncGenerator[bytes, None]:
    """The data of each server-sent event, or the whole response if it has none."""
    other: list[bytes] = []
    streamed = False
    async with contextlib.aclosing(http.lines("chat/completions", body)) as lines:
        async for line in lines:
            if line.startswith(b"data:"):
                streamed = True
                if payload := line[5:].strip():
                    yield payload
            elif line and not streamed and not line.startswith((b":", b"event:", b"id:", b"retry:")):
                other.append(line)
    if other and not streamed:
        if not other[0].startswith(b"{"):
            raise http.not_an_api(b" ".join(other))
        yield b"".join(other)


class _OpenCall(Struct):
    index: int | None
    id: str
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    extra: dict[str, Any] = field(default_factory=dict)


class _Assembly(Struct):
    notify: Notify
    text: list[str] = field(default_factory=list)
    thinking: list[str] = field(default_factory=list)
    calls: list[_OpenCall] = field(default_factory=list)
    wants_thinking_back: bool = False
    finish_reason: str | None = None
    usage: Usage | None = None

    def add(self, chunk: _Chunk) -> None:
        if chunk.usage and chunk.usage.prompt_tokens:
            details = chunk.usage.prompt_tokens_details or _PromptDetails()
            self.usage = Usage(
                input_tokens=chunk.usage.prompt_tokens,
                cache_read_tokens=details.cached_tokens or chunk.usage.prompt_cache_hit_tokens or 0,
                cache_write_tokens=details.cache_write_tokens or 0,
                output_tokens=chunk.usage.completion_tokens or 0,
            )
        for choice in (chunk.choices or [])[:1]:
            self.finish_reason = choice.finish_reason or self.finish_reason
            self._add_delta(choice.delta or choice.message or _Delta())

    def _add_delta(self, delta: _Delta) -> None:
        if thought := delta.reasoning_content or delta.reasoning:
            self.wants_thinking_back = bool(delta.reasoning_content)
            self.thinking.append(thought)
            self.notify(ThinkingDelta(thought))
        content = (
            "".join(part.text or "" for part in delta.content) if isinstance(delta.content, list) else delta.content
        )
        if text := content or delta.refusal:
            self.text.append(text)
            self.notify(TextDelta(text))
        for piece in delta.tool_calls or []:
            function = piece.function or _Function()
            call = self._call_for(piece, function)
            call.name = function.name or call.name
            arguments = function.arguments or ""
            call.arguments.append(arguments if isinstance(arguments, str) else msgspec.json.encode(arguments).decode())
            if piece.extra_content is not None:
                call.extra["extra_content"] = piece.extra_content

    def _call_for(self, piece: _CallDelta, function: _Function) -> _OpenCall:
        """Servers variously leave out, repeat or reuse both index and id, so a new name also starts a new call."""
        for call in reversed(self.calls):
            if piece.index in (None, call.index) and piece.id in (None, "", call.id):
                finished = json_object("".join(call.arguments)) if function.name else None
                if finished is None or (piece.id and not function.arguments):
                    return call
                break
        self.calls.append(_OpenCall(piece.index, piece.id or ""))
        return self.calls[-1]

    def result(self) -> Reply:
        if self.finish_reason == "content_filter":
            raise PalError("The provider's content filter stopped the reply. Reword the message.")
        thinking = "".join(self.thinking)
        return Reply(
            text="".join(self.text),
            calls=[ToolCall(call.id, call.name, "".join(call.arguments), call.extra) for call in self.calls],
            thinking=thinking,
            cut_off=self.finish_reason == "length",
            extra={"reasoning_content": thinking} if self.wants_thinking_back else {},
        )
