"""Pal's requests, and the scripted server's streams, checked against the providers' own SDKs."""

import base64
import json

import anthropic
import ollama as ollama_sdk
import openai
import pytest
from google import genai
from openai.types.chat import ChatCompletionChunk
from openai.types.responses import ResponseStreamEvent
from PIL import Image
from pydantic import TypeAdapter

from support import streams
from support.model_server import Turn, call
from support.sdk_types import CHECKS

TURN = Turn("Let me look.", (call("read", path="stats.py"), call("search", query="mean")), thinking="I should look.")
SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}


@pytest.mark.parametrize("provider", CHECKS)
def test_requests_fit_the_sdks_types(pal, hosted, provider):
    """With another model's turn, an image, thinking, a schema, parallel calls and their results."""
    hosted.shown["capabilities"] += ["vision"]
    Image.new("RGB", (8, 8)).save(pal.folder / "shot.png")
    pal.write("schema.json", json.dumps(SCHEMA))
    hosted.will(TURN, "Seen.", TURN, "One.", '{"n": 1}')
    pal("ask", "--model", "together:another", "hi")

    options = ["--model", f"{provider}:mock", "--thinking", "high", "--schema", "schema.json"]
    pal("ask", "--continue", *options, "count @shot.png", PAL__MODELS__MAX_OUTPUT="8000")
    pal("ask", "--continue", "--thinking", "default", "thanks")

    for request in hosted.requests[2:]:
        CHECKS[provider](request.body)
    with pytest.raises((AssertionError, ValueError)):
        CHECKS[provider](json.loads(hosted.requests[-1].raw.replace(b'"role"', b'"roll"')))


@pytest.mark.parametrize(
    ("model", "level"),
    [
        *((f"{provider}:mock", "off") for provider in ("openai", "anthropic", "gemini", "ollama", "openrouter")),
        ("anthropic:claude-haiku-4-5", "low"),
        ("gemini:gemini-2.5-flash", "low"),
        ("openrouter:anthropic/claude-sonnet-5.5", "low"),
    ],
)
def test_the_other_ways_to_set_thinking_fit_too(pal, hosted, model, level):
    for thinking in ("default", level):
        pal("ask", "--model", model, "--thinking", thinking, "hi")

    CHECKS[model.partition(":")[0]](hosted.requests[1].body)
    assert hosted.requests[0].body != hosted.requests[1].body


def payloads(chunks):
    return [chunk.partition("data: ")[2] for chunk in chunks if "[DONE]" not in chunk]


def openai_client(server):
    return openai.OpenAI(
        base_url=f"{server.url}/v1", api_key="dummy", http_client=openai.DefaultHttpxClient(trust_env=False)
    )


def test_the_openai_sdk_reads_the_scripted_chat_stream(server):
    list(map(ChatCompletionChunk.model_validate_json, payloads(streams.openai_chat(TURN, 1))))
    server.will(TURN)

    with openai_client(server) as client, client.chat.completions.stream(model="mock", messages=[]) as stream:
        message = stream.get_final_completion().choices[0].message

    assert message.content == TURN.text
    assert tuple((each.function.name, each.function.arguments) for each in message.tool_calls) == TURN.calls


def test_the_openai_sdk_reads_the_scripted_responses_stream(server):
    list(map(TypeAdapter(ResponseStreamEvent).validate_json, payloads(streams.openai_responses(TURN, 1))))
    server.will(TURN)

    with openai_client(server) as client, client.responses.stream(model="mock", input="hi") as stream:
        response = stream.get_final_response()

    reasoning, _, *calls = response.output
    assert (response.output_text, reasoning.encrypted_content) == (TURN.text, streams.SIGNATURE)
    assert tuple((each.name, each.arguments) for each in calls) == TURN.calls


def test_the_anthropic_sdk_reads_the_scripted_stream(server):
    list(map(TypeAdapter(anthropic.types.RawMessageStreamEvent).validate_json, payloads(streams.anthropic(TURN, 1))))
    server.will(TURN)
    http = anthropic.DefaultHttpxClient(trust_env=False)

    with (
        anthropic.Anthropic(base_url=server.url, api_key="dummy", http_client=http) as client,
        client.messages.stream(model="mock", max_tokens=100, messages=[]) as stream,
    ):
        thinking, text, *calls = stream.get_final_message().content

    assert (thinking.thinking, thinking.signature, text.text) == (TURN.thinking, streams.SIGNATURE, TURN.text)
    assert tuple((each.name, json.dumps(each.input)) for each in calls) == TURN.calls


def test_the_gemini_sdk_reads_the_scripted_stream(server):
    list(map(genai.types.GenerateContentResponse.model_validate_json, payloads(streams.gemini(TURN, 1))))
    server.will(TURN)
    options = {"base_url": server.url, "client_args": {"trust_env": False}}

    with genai.Client(api_key="dummy", http_options=options) as client:
        parts = [
            part for chunk in client.models.generate_content_stream(model="mock", contents="hi") for part in chunk.parts
        ]

    calls = [part for part in parts if part.function_call]
    assert "".join(part.text or "" for part in parts if not part.thought) == TURN.text
    assert tuple((each.function_call.name, json.dumps(each.function_call.args)) for each in calls) == TURN.calls
    assert calls[0].thought_signature == base64.b64decode(streams.SIGNATURE)


def test_the_ollama_sdk_reads_the_scripted_streams(server):
    server.will(TURN)
    client = ollama_sdk.Client(server.url, trust_env=False)

    parts = [chunk.message for chunk in client.chat("mock", stream=True)]

    assert "".join(part.content for part in parts) == TURN.text
    assert "".join(part.thinking or "" for part in parts) == TURN.thinking
    calls = [each.function for part in parts for each in part.tool_calls or []]
    assert tuple((each.name, json.dumps(each.arguments)) for each in calls) == TURN.calls
    assert [step.status for step in client.pull("other", stream=True)][-1] == "success"
