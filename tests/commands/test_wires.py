"""What must hold on every wire protocol, and each one's own ways."""

import base64
import io
import json
import re
import signal
import sys
from datetime import UTC, datetime

import pytest
from genai_prices import Usage, calc_price
from PIL import Image

from pal.base.settings import Settings
from pal.models.prices import rates_of
from support import streams
from support.driver import FIX, FIXED_STATS, posix_only, wait_until
from support.model_server import Raw, Turn, call, events, refusal
from support.sdk_types import CHECKS
from support.streams import SIGNATURE, delta

WIRES = ["openai", "anthropic", "gemini", "ollama", "deepseek"]
every_wire = pytest.mark.parametrize("provider", WIRES)
LOOK = Turn("Let me look.", (call("read", path="stats.py"), FIX), thinking="Pondering.")
SCHEMA = {"type": "object", "properties": {"n": {"type": "integer", "minimum": 1}}, "required": ["n"]}


def history(request):
    body = json.loads(request.raw.replace(b',"cache_control":{"type":"ephemeral"}', b""))
    return body.get("messages") or body.get("input") or body["contents"]


@every_wire
def test_a_turn_with_thinking_and_parallel_calls(pal, hosted, provider):
    hosted.will(LOOK, "Fixed it for good.")

    *seen, result = pal("ask", "--build", "--autonomy", "full", "--json", "-m", f"{provider}:mock", "fix mean").events

    first, second = map(history, hosted.requests)
    assert pal.read("stats.py") == FIXED_STATS
    assert "".join(event["text"] for event in seen if event["type"] == "thinking_delta") == "Pondering."
    assert sum(event["type"] == "text_delta" for event in seen) == 5
    assert second[: len(first)] == first
    cached, written = {"ollama": (0, 0), "gemini": (128, 0), "deepseek": (128, 0)}.get(provider, (128, 32))
    counts = [result["usage"][f"{kind}_tokens"] for kind in ("uncached", "cache_read", "cache_write", "output")]
    assert counts == [200 - cached - written, cached, written, 20]


@pytest.mark.parametrize(
    ("provider", "header", "prefix"),
    [("openai", "Authorization", "Bearer "), ("anthropic", "x-api-key", ""), ("gemini", "x-goog-api-key", "")],
)
def test_the_key_goes_in_its_header_alone(pal, hosted, provider, header, prefix):
    pal("ask", "--provider", provider, "hi")

    [request], key = hosted.requests, f"dummy-{provider}-key-1"
    assert {name: value for name, value in request.headers.items() if key in value} == {header: prefix + key}
    assert key not in request.path


@every_wire
def test_signed_thinking_is_replayed_after_a_restart_and_dropped_for_another_model(pal, hosted, provider):
    hosted.will(LOOK, "Fixed.")
    pal("ask", "--build", "-m", f"{provider}:mock", "fix mean")
    hosted.models += ["other"]

    pal("ask", "--continue", "more")
    pal("ask", "--continue", "-m", f"{provider}:other", "more")
    pal("ask", "--continue", "-m", f"{provider}:mock", "more")

    _, before, restarted, switched, back = hosted.requests
    private = "Pondering." if provider in ("ollama", "deepseek") else SIGNATURE
    assert [private.encode() in each.raw for each in (before, restarted, switched, back)] == [True, True, False, True]
    assert history(restarted)[: len(history(before))] == history(before)
    assert b"Pondering" not in switched.raw


def test_anthropic_gets_its_blocks_as_they_came_and_three_cache_markers(pal, hosted):
    hosted.will(LOOK, call("read", path="stats.py"))
    pal("ask", "--build", "-m", "anthropic:mock", "fix mean")

    body = hosted.requests[-1].body
    assert body["messages"][1]["content"][:2] == [
        {"type": "thinking", "thinking": "Pondering.", "signature": SIGNATURE},
        {"type": "text", "text": "Let me look."},
    ]
    marked = ["cache_control" in blocks[-1] for blocks in (body["system"], *(m["content"] for m in body["messages"]))]
    assert marked == [True, False, False, True, False, True]


def test_another_models_calls_are_made_acceptable(pal, hosted):
    odd = {"index": 0, "id": "functions.read:0", "function": {"name": "read", "arguments": '{"path": "stats.py"}'}}
    hosted.will(*[events(delta("tool_calls", tool_calls=[odd]))] * 2)
    pal("ask", "-m", "groq:mock", "hi")

    for provider in ("mistral", "gemini", "deepseek"):
        pal("ask", "--continue", "-m", f"{provider}:mock", "more")

    mistral, gemini, deepseek = hosted.requests[-3:]
    ids = [message["tool_call_id"] for message in mistral.messages if message["role"] == "tool"]
    assert len({*ids}) == len([each for each in ids if re.fullmatch("[A-Za-z0-9]{9}", each)]) == 2
    assert gemini.raw.count(b'"thoughtSignature":"skip_thought_signature_validator"') == 2
    assert all("reasoning_content" in message for message in deepseek.messages if message["role"] == "assistant")


def test_openrouter_gets_its_reasoning_back_whole_and_names_the_cost(pal, hosted):
    def piece(**fields):
        return delta(reasoning_details=[{"type": "reasoning.text", "index": 0, **fields}])

    usage = {"choices": [], "usage": {"prompt_tokens": 9, "completion_tokens": 1, "cost": 0.0123}}
    hosted.will(events(piece(text="Pon"), piece(text="der"), piece(signature="s"), delta("stop", content="Hi"), usage))

    assert "$0.0123" in pal("ask", "--provider", "openrouter", "hi").err
    pal("ask", "--continue", "more")

    [detail] = hosted.requests[1].messages[2]["reasoning_details"]
    assert (detail["text"], detail["signature"]) == ("Ponder", "s")
    assert hosted.requests[1].body["cache_control"] == {"type": "ephemeral"}
    CHECKS["openrouter"](hosted.requests[1].body)


@posix_only
@pytest.mark.parametrize("provider", [*WIRES, "mistral"])
def test_an_interrupt_between_parallel_calls_leaves_one_result_for_each(pal, hosted, provider):
    hosted.will([call("run", command="touch started; sleep 600"), call("read", path="stats.py")])
    process = pal.start("ask", "--build", "--autonomy", "full", "-m", f"{provider}:mock", "go")
    wait_until((pal.folder / "started").exists)
    process.send_signal(signal.SIGINT)
    pal.finish(process, 130)

    pal("ask", "--continue", "what happened?")

    request = hosted.requests[-1]
    CHECKS[provider](request.body)
    assert (request.raw.count(b"Stopped, outcome unknown"), request.raw.count(b"Not run")) == (1, 1)
    assert provider != "mistral" or [message["role"] for message in request.messages[-2:]] == ["assistant", "user"]


@every_wire
def test_cancelling_closes_the_connection(pal, hosted, provider):
    hosted.will_stall()
    source = f"""
import asyncio, pathlib, sys
from pal.base.config import load_config
from pal.engine import turns
from pal.engine.project import Project

async def main():
    with Project(pathlib.Path.cwd(), load_config().settings, lambda event: None) as project:
        outcome = await turns.ask(project, turns.Turn("hi", choices=turns.Choices(model="{provider}:mock")))
        print(outcome.status, flush=True)
        await asyncio.sleep(600)

asyncio.run(main())
"""
    process = pal.start("-c", source, program=sys.executable)
    wait_until(lambda: hosted.requests)

    pal("cancel")

    assert process.stdout.readline().strip() == b"interrupted"
    assert hosted.hung_up.wait(60)
    assert process.poll() is None


@every_wire
def test_a_dropped_stream_is_retried_and_stages_nothing(pal, hosted, provider):
    make = {"openai": streams.openai_responses, "deepseek": streams.openai_chat}.get(provider)
    chunks = (make or getattr(streams, provider))(Turn("Editing now.", (FIX,)), 1)
    hosted.will(Raw("".join(chunks[: -3 if provider == "deepseek" else -1])))

    assert "Try 2 of 5" in pal("ask", "--build", "-m", f"{provider}:mock", "go").err
    assert pal.staged == []


def sse(event):
    return Raw(f"data: {json.dumps(event)}\n\n")


@pytest.mark.parametrize(
    ("provider", "response"),
    [
        ("anthropic", sse({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}})),
        ("anthropic", refusal(529, "Overloaded")),
        ("openai", sse({"type": "error", "code": "server_error", "message": "Overloaded"})),
        ("openai", sse({"type": "response.failed", "response": {"error": {"code": "server_error", "message": "x"}}})),
        ("gemini", sse({"error": {"code": 503, "message": "Overloaded"}})),
        ("gemini", sse({"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]})),
        ("ollama", Raw('{"error": "the runner stopped"}\n')),
        ("groq", refusal(429, "Slow down")),
        ("deepseek", events(delta("insufficient_system_resource"))),
    ],
)
def test_each_providers_passing_errors_are_retried(pal, hosted, provider, response):
    hosted.will(response)

    assert pal("ask", "-m", f"{provider}:mock", "hi").out == "ok\n"


def test_a_try_that_was_billed_and_failed_is_counted(pal, hosted):
    hosted.will(Raw("".join(streams.anthropic(Turn("Half"), 1)[:-1])))

    assert pal("ask", "--json", "-m", "anthropic:mock", "hi").events[-1]["usage"]["input_tokens"] == 200


RETRY_INFO = {"message": "Quota exceeded", "details": [{"@type": "google.rpc.RetryInfo", "retryDelay": "300s"}]}


@pytest.mark.parametrize(
    ("provider", "response", "expected"),
    [
        ("anthropic", refusal(401, "invalid x-api-key"), "Check ANTHROPIC_API_KEY"),
        ("anthropic", refusal(404, "model: mock"), "Check the model name mock"),
        ("anthropic", refusal(400, "Your credit balance is too low"), "quota is spent"),
        ("anthropic", refusal(400, "adaptive thinking is not supported on this model"), "--thinking default"),
        ("gemini", refusal(400, "API key not valid. Please pass a valid API key."), "Check GEMINI_API_KEY"),
        ("gemini", refusal(404, "models/mock is not found"), "Check the model name mock"),
        ("gemini", Raw(json.dumps({"error": RETRY_INFO}), 429), "In 300 s"),
        ("gemini", sse({"promptFeedback": {"blockReason": "SAFETY"}}), "content filter"),
        ("openai", sse({"type": "error", "error": {"code": "context_length_exceeded"}}), "does not fit"),
        ("openai", Raw("404 page not found", 404), "reached as custom:NAME"),
    ],
)
def test_each_providers_lasting_errors_name_the_fix(pal, hosted, provider, response, expected):
    hosted.will(response)

    assert expected in pal("ask", "-m", f"{provider}:mock", "hi", code=1).error
    assert len(hosted.requests) == 1


@posix_only
def test_a_wait_counts_down_at_a_terminal(pal, model):
    model.will(refusal(429, "Slow down", **{"Retry-After": "2"}))

    with pal.at_terminal("ask", "hi") as answer:
        assert "Trying again in 2 s" in answer("Trying again in 1 s")


def test_a_custom_endpoint_can_speak_another_protocol(pal, model):
    pal("ask", "hi", PAL__MODELS__CUSTOM_PROTOCOL="anthropic")

    assert model.requests[0].path == "/v1/messages"


class TestCost:
    def cost(self, pal, model):
        return pal("ask", "--json", "-m", model, "hi").events[-1]["usage"]["cost"]

    def test_it_is_by_the_price_list_or_the_users_own_and_never_guessed(self, pal, hosted):
        usage = Usage(input_tokens=100, cache_read_tokens=64, cache_write_tokens=16, output_tokens=10)
        theirs = calc_price(usage, "claude-sonnet-5-5", provider_id="anthropic").total_price
        pal.write(pal.home / "config.yaml", "prices:\n  openai:my-1.5: {input: 2, output: 10, cache_read: 0.5}\n")

        assert self.cost(pal, "anthropic:claude-sonnet-5-5") == pytest.approx(float(theirs))
        assert self.cost(pal, "openai:my-1.5") == pytest.approx((36 * 2 + 64 * 0.5 + 10 * 10) / 1e6)
        assert (self.cost(pal, "ollama:mock"), self.cost(pal, "openai:unheard-of")) == (0, None)

    @pytest.mark.parametrize("tokens", [1000, 900_000])
    @pytest.mark.parametrize("now", [datetime(2026, 12, 1, 2, tzinfo=UTC), datetime(2027, 2, 1, 12, tzinfo=UTC)])
    @pytest.mark.parametrize("model", ["openai:gpt-5.4", "deepseek:deepseek-v4-flash", "gemini:gemini-flash-latest"])
    def test_tiers_dates_and_hours_count_as_in_the_library(self, model, now, tokens):
        provider, name = model.replace("gemini:", "google:").split(":")
        theirs = calc_price(Usage(input_tokens=tokens), name, provider_id=provider, genai_request_timestamp=now)

        assert rates_of(model, Settings(), tokens, now).input * tokens / 1e6 == pytest.approx(float(theirs.total_price))


class TestImages:
    @every_wire
    def test_one_is_sent_small_and_upright_and_stays_in_the_conversation(self, pal, hosted, provider):
        hosted.shown["capabilities"] += ["vision"]
        exif = Image.Exif()
        exif[0x0112] = 6  # Taken with the camera on its side.
        Image.new("RGB", (4000, 1000)).save(pal.folder / "my photo.JPG", exif=exif)

        pal("ask", "-m", f"{provider}:mock", 'what is @"my photo.JPG"?')
        (pal.folder / "my photo.JPG").unlink()
        pal("ask", "--continue", "thanks")

        first, second = (re.search(rb"/9j/[\w+/=]+", request.raw)[0] for request in hosted.requests)
        assert first == second
        assert Image.open(io.BytesIO(base64.b64decode(first))).size == (500, 2000)

    def test_a_blind_model_is_named_and_a_bound_one_steps_in(self, pal, hosted):
        Image.new("RGBA", (8, 8)).save(pal.folder / "a.bmp")
        pal("models", "use", "ollama:mock")
        assert "cannot see images" in pal("ask", "see @a.bmp", code=2).error

        pal("models", "use", "openai:eyes", "--for", "vision-large")
        pal("ask", "see @a.bmp")
        pal("ask", "--continue", "and its size?")
        pal("ask", "--continue", "--model", "mock", "thanks")

        assert [request.body["model"] for request in hosted.requests] == ["eyes", "eyes", "mock"]
        assert b"data:image/png" in hosted.requests[0].raw
        assert "which you cannot see" in hosted.requests[2].text

    def test_a_broken_one_is_named(self, pal, model):
        pal.write("a.png", b"not a picture")

        assert "a.png is no readable image" in pal("ask", "see @a.png", code=2).error
        assert "no file b.png" in pal("ask", "see @b.png", code=2).error


class TestSchemas:
    @pytest.fixture(autouse=True)
    def schema(self, pal):
        pal.write("schema.json", json.dumps(SCHEMA))

    @every_wire
    def test_it_is_sent_and_only_an_answer_that_fits_is_printed(self, pal, hosted, provider):
        hosted.will('{"n": 0}', '```json\n{"n": 2}\n```')

        assert pal("ask", "-m", f"{provider}:mock", "--schema", "schema.json", "count").json == {"n": 2}

        enforced = [
            (b'"json_object"' if provider == "deepseek" else b'"required":["n"]') in r.raw for r in hosted.requests
        ]
        takes_both = provider in ("openai", "anthropic", "gemini")
        assert (enforced, ["tools" in r.body for r in hosted.requests]) == ([takes_both, True], [True, takes_both])
        assert b"0 is less than the minimum of 1" in hosted.requests[1].raw

    @pytest.mark.parametrize("provider", ["openai", "anthropic"])
    def test_one_that_a_provider_would_refuse_is_checked_by_pal_alone(self, pal, hosted, provider):
        pal.write("schema.json", '{"type": "array", "items": {"oneOf": [{"type": "integer"}]}}')
        hosted.will('["a"]', "[1]")

        assert pal("ask", "-m", f"{provider}:mock", "--schema", "schema.json", "count").json == [1]
        assert b"json_schema" not in hosted.requests[0].raw

    def test_three_misfits_fail_and_can_be_resumed(self, pal, model):
        model.will("one", "NaN", "{}", '{"n": 3}')

        failed = pal("ask", "--schema", "schema.json", "count", code=1)

        assert (failed.out, "does not fit the schema" in failed.error) == ("", True)
        assert pal("ask", "--continue", "--json").events[-1]["answer"] == '{"n": 3}'

    @pytest.mark.parametrize(
        ("text", "expected"),
        [
            ("{", "is not JSON"),
            ('{"type": "word"}', "is no JSON Schema"),
            ('{"$ref": "http://127.0.0.1:9/a"}', "refers to another"),
            ('{"items":' * 60 + "{}" + "}" * 60, "levels deep"),
        ],
    )
    def test_a_bad_schema_is_refused(self, pal, model, text, expected):
        pal.write("schema.json", text)

        assert expected in pal("ask", "--schema", "schema.json", "count", code=2).error
