"""Inputs on which a parser once failed under test_lower_parsers.py."""

import asyncio
import json

import pytest

from pal.base.errors import UsageError
from pal.base.messages import Prompt, Request, ToolSpec
from pal.base.settings import Endpoints, Models, Settings
from pal.base.signals import TextDelta
from pal.base.yaml_text import as_yaml, parse_yaml
from pal.memory.sessions import archive
from pal.memory.sessions.records import Message, Session
from pal.models.access import Access
from pal.models.choice import Choice
from pal.models.http import Http
from pal.models.model import Model
from pal.models.tags import TagFilter
from pal.models.written_calls import find_calls
from pal.sandbox.command_rules import denied_by
from pal.sandbox.plain_commands import is_cmd
from support.streams import delta


@pytest.fixture
def reply_from(monkeypatch, tmp_path):
    """What a model of a protocol makes of these events."""

    def ask(wire, *events):
        async def scripted(*_):
            for event in events:
                yield json.dumps(event).encode()

        monkeypatch.setattr(Http, "events", scripted)
        settings = Settings(Models(custom_protocol=wire), Endpoints(custom="http://127.0.0.1:9"))
        model = Model(Choice("custom:mock"), Access(settings, tmp_path))
        return asyncio.run(model.once(Request("", [], [Prompt("Hi")]), lambda _: None))[0]

    return ask


def test_an_anthropic_block_that_opens_with_a_list_for_its_text(reply_from):
    opening = {"type": "content_block_start", "content_block": {"type": "text", "text": ["x"]}}
    more = {"type": "content_block_delta", "delta": {"text": "Hello"}}

    assert reply_from("anthropic", opening, more, {"type": "message_stop"}).text.endswith("Hello")


@pytest.mark.parametrize("detail", [{"type": []}, {"type": "reasoning.text", "text": 1}])
def test_a_reasoning_detail_of_the_wrong_type(reply_from, detail):
    assert reply_from("openai-chat", delta("stop", content="Hello", reasoning_details=[detail] * 2)).text == "Hello"


@pytest.mark.parametrize("schema", [{"type": ["string", "null"]}, {"type": None}, True])
@pytest.mark.parametrize(
    "written", ['{"name": "find", "arguments": {"id": "7"}}', "<function=find><parameter=id>7</parameter></function>"]
)
def test_a_written_call_of_a_tool_whose_parameter_has_no_single_type(schema, written):
    _, [call] = find_calls(written, Request("", [ToolSpec("find", "", {"properties": {"id": schema}})], []))

    assert json.loads(call.arguments) == {"id": "7"}


def test_thinking_with_no_opening_tag_that_mentions_a_call_costs_none_of_the_answer():
    shown = []
    stream = TagFilter(shown.append, expect_calls=True)
    stream(TextDelta("I need no <tool_call> here.\n</think>\nThe answer is 4."))
    stream.finish("The answer is 4.")

    assert shown[-1] == TextDelta("The answer is 4.")


def test_a_transcript_whose_folder_holds_half_a_character():
    kept = archive.Kept(0, Session(cwd="/\ud83d"), archive.Cursor())
    with archive.opened() as opened:
        opened.save(kept, [Message("tool", "Edit", files=["a.py"])])

        assert opened.files(kept) == {"/\ufffd/a.py": False}


@pytest.mark.skipif(is_cmd(), reason="the commands are a POSIX shell's")
@pytest.mark.parametrize("around", ["if true; then %s; fi", "f() { %s; }", "time %s"])
def test_a_case_after_a_keyword_does_not_end_its_substitution(around):
    assert denied_by(f'echo "$({around % "case a in a) rm x;; esac"})"', ["rm"]) == "rm"


@pytest.mark.parametrize("value", ["!!bool maybe", "!!timestamp soon", "!!int"])
def test_a_yaml_value_that_does_not_fit_its_tag(value):
    with pytest.raises(UsageError, match="does not fit its tag"):
        parse_yaml(f"main: {value}", "config.yaml")


def test_no_break_spaces_that_pal_wrote_read_back():
    value = {"title": "\xa0Prix:\xa03", "lines": ["\xa0a\n\xa0b:\xa0c"]}

    assert parse_yaml(as_yaml(value), "page.md") == value


def test_an_emoji_in_yaml_that_was_written_as_json():
    assert parse_yaml(json.dumps({"hi": "😀", "half": "\ud83d"}), "config.yaml") == {"hi": "😀", "half": "\ufffd"}
