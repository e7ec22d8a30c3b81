"""Models that call tools in their text, or not at all."""

import pytest

from support.driver import FIX, FIXED_STATS
from support.model_server import Turn, call, refusal


def tagged(step):
    return f'<tool_call>{{"name": "{step[0]}", "arguments": {step[1]}}}</tool_call>'


class TestTextDialect:
    def test_a_model_without_tool_calling_gets_the_text_protocol(self, pal, ollama):
        ollama.shown["capabilities"] = ["completion"]
        written = f"<think>hmm</think>\nFixing.\n{tagged(FIX)}\n{tagged(call('read', path='stats.py'))}"
        ollama.will(written, '<tool_call>{"name": "write", "arguments": {"path": "a.py", "content": "cut', "Fixed.")

        result = pal("ask", "--build", "fix mean")

        assert result.out == "Fixing.\nFixed.\n"
        first, second, third = ollama.requests
        assert "tools" not in first.body
        assert "- edit(path, old, new):" in first.system
        assert [message["role"] for message in second.messages] == ["system", "user", "assistant", "user"]
        assert second.messages[2]["content"] == written
        assert "sum(values) / len(values)" in second.last
        assert "cut off" in third.last
        assert third.raw.startswith(second.raw[:-2])
        pal("apply", "--yes")
        assert pal.read("stats.py") == FIXED_STATS
        assert not (pal.folder / "a.py").exists()

    def test_a_server_that_refuses_tools_gets_it_from_then_on(self, pal, model):
        model.will(refusal(400, "smol does not support tools"), tagged(FIX), "Fixed.")

        assert "Staged: stats.py" in pal("ask", "--build", "fix mean").err
        pal("ask", "--continue", "thanks")

        assert ["tools" in request.body for request in model.requests] == [True, False, False, False]

    @pytest.mark.parametrize("form", ["<tool_call>{}</tool_call>", "{}", "```json\n{}\n```"])
    def test_a_native_model_that_writes_its_call_as_text(self, pal, model, form):
        model.will(form.format('{"name": "read", "arguments": {"path": "stats.py"}}'), "Read it.")

        assert pal("ask", "hi").out == "Read it.\n"
        assert "def mean" in model.requests[1].tool_results[0]

    @pytest.mark.parametrize("text", ['{"name": "Ada"}', "Qwen writes <tool_call> tags, and a < b."])
    def test_an_answer_that_only_resembles_a_call_is_shown_whole(self, pal, model, text):
        model.will(text)

        assert pal("ask", "hi").out == text + "\n"


class TestWholeDialect:
    @pytest.fixture(autouse=True)
    def tiny(self, ollama):
        ollama.shown["details"]["parameter_size"] = "1.7B"

    def test_one_short_request_fixes_a_file(self, pal, ollama):
        pal.write("test_stats.py", "def test_mean():\n    assert mean([2, 4]) == 3\n")
        ollama.will(f"Here:\n```python\n{FIXED_STATS}```\nEnjoy!")

        pal("ask", "--build", "test_mean in test_stats.py fails; fix mean")

        [request] = ollama.requests
        assert "tools" not in request.body
        assert len(request.text) < 500
        assert "check: pytest test_stats.py" in pal("apply", "--yes", code=3).err
        assert pal.read("stats.py") == FIXED_STATS

    def test_in_a_long_file_it_sees_and_replaces_one_function(self, pal, ollama):
        others = "".join(f"    def other_{n}(self):\r\n        return {n}\r\n\r\n" for n in range(100))
        source = f"class Shop:\r\n{others}    def tax(self):\r\n        return 0\r\n"
        pal.write("shop.py", source)
        ollama.will("```python\ndef tax(self):\n    return 19\n\nprint('demo')\n```")

        pal("ask", "--build", "--autonomy", "full", "make tax return 19")

        assert "other_1" not in ollama.requests[0].text
        assert pal.read("shop.py") == source.removesuffix("0\r\n") + "19\r\n"

    def test_it_can_create_a_named_file(self, pal, ollama):
        ollama.will("```python\nprint('hi')\n```")

        pal("ask", "--build", "--autonomy", "full", "create hello.py, which prints hi")

        assert pal.read("hello.py") == "print('hi')\n"

    def test_three_useless_replies_stage_nothing(self, pal, ollama):
        ollama.will("No idea.", "```python\ndef mean(values:\n```", "```python\ndef mean(values):\n    return")

        assert "no usable edit in 3 tries" in pal("ask", "--build", "fix mean", code=1).error
        assert pal("diff").out == ""

    def test_ask_stages_nothing_whatever_the_reply(self, pal, ollama):
        ollama.will(f"```python\n{FIXED_STATS}```")

        pal("ask", "how would you fix mean?")

        assert pal("diff").out == ""

    def test_with_no_file_to_edit_it_says_so(self, pal, ollama):
        (pal.folder / "stats.py").unlink()

        assert "@src/app.py" in pal("ask", "--build", "make it better", code=2).error


XML = "<function=read>\n<parameter=path>\nstats.py\n</parameter>\n<parameter=end>\n2\n</parameter>\n</function>"
READ = '{"name": "read", "arguments": {"path": "stats.py", "end": 2}}'


@pytest.mark.parametrize(
    "written",
    [
        f"<tool_call>\n{XML}\n</tool_call>",
        f"I will look.\n\n{XML}\n</tool_call>",
        f"<think>\nI could write <tool_call> here.\n</think>\n\n<tool_call>{READ}</tool_call>",
        f"<tools>\n{READ}\n</tools>",
        f"I will look.\n```json\n{READ}\n```",
        f"{READ}\n{READ}",
    ],
    ids=["xml", "xml with no opening", "after thinking", "tools tag", "fenced after prose", "two bare"],
)
def test_calls_as_qwen_models_write_them(pal, ollama, written):
    ollama.will(written, "Read it.")

    result = pal("ask", "hi")

    assert ollama.requests[1].tool_results[0].startswith('<file path="stats.py" lines="1-2">')
    assert "<" not in result.out


def test_an_xml_value_arrives_whole(pal, ollama):
    content = '{\n  "a": "</parameter> <b>"\n}\n'
    ollama.will(
        f"<function=write>\n<parameter=path>\na.json\n</parameter>\n<parameter=content>\n{content}\n</parameter>\n</function>"
    )

    pal("ask", "--build", "--autonomy", "full", "go")

    assert pal.read("a.json") == content


@pytest.mark.parametrize(
    "written",
    [
        XML.replace("=read", "=launch"),
        XML.replace("=path", "=file"),
        XML.removesuffix("\n</function>"),
        '{"name": "read", "arguments": {"path": ["stats.py"]}}',
    ],
    ids=["no such tool", "no such argument", "cut off", "wrong type"],
)
def test_what_names_no_tool_or_misses_its_schema_stays_text(pal, ollama, written):
    ollama.will(written)

    assert pal("ask", "hi").out == written + "\n"


@pytest.mark.parametrize(
    "turn", [Turn("Four.", thinking="Count."), "<think>Count.</think>Four.", "Count.\n</think>\nFour."]
)
def test_thinking_is_kept_apart(pal, ollama, turn):
    ollama.will(turn)

    events = pal("ask", "--json", "hi").events

    [reply] = [event["reply"] for event in events if event["type"] == "model_replied"]
    assert (reply["thinking"], events[-1]["answer"]) == ("Count.", "Four.")


@pytest.mark.parametrize(
    ("capabilities", "reply"),
    [
        (["tools"], f"Here you are:\n```python\n{FIXED_STATS}```"),
        (["tools"], "<<<<<<< SEARCH\n+ 1\n=======\n>>>>>>>"),
        ([], "The mean is the sum divided by the count."),
    ],
    ids=["a code block", "search and replace", "talk from a model without tools"],
)
def test_a_build_reply_that_calls_nothing_is_sent_back_once(pal, ollama, capabilities, reply):
    ollama.shown["capabilities"] = capabilities
    ollama.will(reply, reply, "Never asked for.")

    assert "Build staged no edit" in pal("ask", "--build", "fix mean").err
    assert [("staged nothing" in request.last) for request in ollama.requests] == [False, True]
