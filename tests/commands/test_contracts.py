"""Pal's requests, and the scripted server's streams, checked against the providers' own SDKs."""

import json

import ollama as ollama_sdk
import openai
from openai.types.chat import ChatCompletionChunk, ChatCompletionMessageFunctionToolCallParam
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from pydantic import TypeAdapter

from support.model_server import Turn, call, openai_chunks

TURN = Turn("Let me look.", (call("read", path="stats.py"), call("search", query="mean")))


def test_openai_requests_fit_the_sdks_types(pal, model):
    model.will(TURN)
    pal("ask", "hi")
    body = model.requests[1].body

    checked = TypeAdapter(CompletionCreateParamsStreaming).validate_python(body, extra="forbid")

    assert [message["role"] for message in checked["messages"]] == ["system", "user", "assistant", "tool", "tool"]
    assert len(list(checked["tools"])) == 7
    TypeAdapter(list[ChatCompletionMessageFunctionToolCallParam]).validate_python(body["messages"][2]["tool_calls"])


def test_the_openai_sdk_reads_the_scripted_stream(server):
    for chunk in openai_chunks(TURN, 1)[:-1]:
        ChatCompletionChunk.model_validate_json(chunk.removeprefix("data: "))
    server.will(TURN)
    client = openai.OpenAI(
        base_url=f"{server.url}/v1", api_key="dummy", http_client=openai.DefaultHttpxClient(trust_env=False)
    )

    with client, client.chat.completions.stream(model="mock", messages=[]) as stream:
        message = stream.get_final_completion().choices[0].message

    assert message.content == TURN.text
    assert tuple((each.function.name, each.function.arguments) for each in message.tool_calls) == TURN.calls


def test_ollama_requests_fit_the_sdks_types(pal, ollama):
    ollama.will(TURN)
    pal("ask", "hi")
    body = ollama.requests[1].body

    assert [ollama_sdk.Message(**each).model_dump(exclude_none=True) for each in body["messages"]] == body["messages"]
    assert [ollama_sdk.Tool(**each).model_dump(exclude_none=True) for each in body["tools"]] == body["tools"]
    assert ollama_sdk.Options(**body["options"]).model_dump(exclude_none=True) == body["options"]


def test_the_ollama_sdk_reads_the_scripted_stream(server):
    server.will(TURN)

    parts = [chunk.message for chunk in ollama_sdk.Client(server.url, trust_env=False).chat("mock", stream=True)]

    assert "".join(part.content for part in parts) == TURN.text
    calls = [each.function for part in parts for each in part.tool_calls or []]
    assert tuple((each.name, json.dumps(each.arguments)) for each in calls) == TURN.calls
