"""A request's body against the types of its provider's own SDK. A field that the SDK does not know fails."""

from collections.abc import Iterator

import ollama
from anthropic.types.message_create_params import MessageCreateParamsStreaming
from google.genai import types as gemini
from groq.types.chat.completion_create_params import CompletionCreateParams as GroqParams
from mistralai.client.models import ChatCompletionStreamRequest
from ollama._types import ChatRequest as OllamaRequest
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming
from openrouter.components import ChatRequest as OpenRouterRequest
from pydantic import TypeAdapter


def _consumed(value):
    """Pydantic checks an Iterable only as it is read."""
    if isinstance(value, dict):
        return {name: _consumed(each) for name, each in value.items()}
    return [_consumed(each) for each in value] if isinstance(value, list | Iterator) else value


def _is_within(sent, kept):
    if isinstance(sent, dict):
        return all(value is None or (name in kept and _is_within(value, kept[name])) for name, value in sent.items())
    return len(sent) == len(kept) and all(map(_is_within, sent, kept)) if isinstance(sent, list) else sent == kept


def _typed(params, body):
    adapter = TypeAdapter(params)
    assert _consumed(adapter.validate_python(body)) == body


def _modelled(model, body):
    assert _is_within(body, model.model_validate(body).model_dump(mode="json", by_alias=True))


def _gemini(body):
    assert body.keys() <= {"contents", "systemInstruction", "tools", "generationConfig"}
    TypeAdapter(list[gemini.Content]).validate_python([body["systemInstruction"], *body["contents"]])
    TypeAdapter(list[gemini.Tool]).validate_python(body.get("tools", []))
    gemini.GenerationConfig.model_validate(body.get("generationConfig", {}))


def _ollama(body):
    ollama.Options.model_validate(body["options"], extra="forbid")
    for message in body["messages"]:
        images = [ollama.Image(value=image) for image in message.get("images", [])]
        assert _is_within(message, ollama.Message(**message | {"images": images}).model_dump())
    # The server has these two, and its SDK not yet. tests/real shows that they work.
    _modelled(OllamaRequest, {name: value for name, value in body.items() if name not in ("truncate", "shift")})


def _chat(body):
    """Less DeepSeek's own field, for which it has no SDK."""
    messages = [
        {name: value for name, value in each.items() if name != "reasoning_content"} for each in body["messages"]
    ]
    return body | {"messages": messages}


CHECKS = {
    "openai": lambda body: _typed(ResponseCreateParamsStreaming, body),
    "anthropic": lambda body: _typed(MessageCreateParamsStreaming, body),
    "gemini": _gemini,
    "ollama": _ollama,
    "together": lambda body: _typed(CompletionCreateParamsStreaming, _chat(body)),
    "deepseek": lambda body: _typed(CompletionCreateParamsStreaming, _chat(body)),
    "groq": lambda body: _typed(GroqParams, _chat(body)),
    "mistral": lambda body: _modelled(ChatCompletionStreamRequest, _chat(body)),
    "openrouter": lambda body: _modelled(OpenRouterRequest, _chat(body)),
}
