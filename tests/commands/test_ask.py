"""What `pal ask` sends, and what it prints."""

import json
import subprocess

import pytest

from support.driver import STATS, posix_only
from support.model_server import call


def test_the_first_request_holds_the_matching_definition(pal, model):
    filler = "".join(f"def helper_{n}(x):\n    return x + {n}\n\n\n" for n in range(200))
    wanted = "class Basket:\n    def apply_coupon(self, code):\n        return self.total * COUPONS[code]\n"
    pal.write("shop/basket.py", filler + wanted + filler.replace("helper", "other"))
    model.will("It multiplies.")

    result = pal("ask", "How does Basket.apply_coupon work?")

    [request] = model.requests
    assert "return self.total * COUPONS[code]" in request.last
    assert "helper_7" not in request.text
    assert request.last.endswith("How does Basket.apply_coupon work?")
    assert result.out == "It multiplies.\n"
    assert "shop/basket.py:802-803" in result.err
    assert "100 tokens in (64 cached), 10 out" in result.err


def test_the_prefix_is_small_and_asks_for_terse_answers(pal, model):
    pal("ask", "say hi")

    [request] = model.requests
    tools = {tool["function"]["name"]: tool["function"]["parameters"] for tool in request.body["tools"]}
    assert {name: list(schema["properties"]) for name, schema in tools.items()} == {
        "search": ["query"],
        "read": ["path", "start", "end"],
        "edit": ["path", "old", "new"],
        "write": ["path", "content"],
        "run": ["command", "network", "real_folder", "background"],
        "find_tools": ["query"],
        "use_tool": ["name", "arguments"],
    }
    assert "terse" in request.system
    assert "<file" not in request.last
    # A token of such text is over 3.3 bytes, so this keeps it below 900; benchmarks/first_request.py counts exactly.
    assert len(json.dumps(request.body["tools"]) + request.system) < 2970


def test_each_of_ten_turns_extends_the_previous_request_byte_for_byte(pal, model):
    pal.write("PAL.md", "Use tabs.")
    turns = [
        ([], "what does mean do?", ["It averages, né?"]),
        (["--plan"], "plan a fix", [[call("read", path="stats.py"), call("search", query="spread")], "1. Fix it"]),
        (["--build"], "fix it", [call("edit", path="stats.py", old=" + 1", new=""), "Done."]),
        ([], "look at @stats.py", ["Fine."]),
        ([], "thanks", ["Welcome."]),
        (["--build"], "add notes", [call("write", path="docs/notes.md", content="# Notes\n"), "Added."]),
        ([], "which tools list files?", [call("find_tools", query="list files"), "list_files"]),
        ([], "list them", [call("use_tool", name="list_files", arguments={}), "Three."]),
        (["--plan"], "and spread?", [("read", "{broken"), "1. Nothing"]),
        ([], "what does mean do now?", ["It averages."]),
    ]
    between = {3: lambda: pal("apply", "--yes"), 4: lambda: pal.write("PAL.md", "Use spaces."), 6: lambda: pal("undo")}
    for number, (flags, message, script) in enumerate(turns):
        between.get(number, lambda: None)()
        model.will(*script)
        pal("ask", *flags, *(["--continue"] if number else []), message)

    assert len(model.requests) == 16
    for before, after in zip(model.requests, model.requests[1:], strict=False):
        assert before.raw.endswith(b"]}")
        assert after.raw.startswith(before.raw[:-2] + b",")
    final = model.requests[-1].text
    assert "Use spaces." in final
    assert "The staged edits were applied." in final
    assert "undid your latest edits to docs/notes.md" in final


def test_the_three_modes_share_one_prefix(pal, model):
    for flags in ([], ["--plan"], ["--build"]):
        pal("ask", *flags, "hello")

    ask, plan, build = model.requests
    assert ask.system == plan.system == build.system
    assert ask.body["tools"] == plan.body["tools"] == build.body["tools"]
    assert "numbered steps" in plan.last
    assert [len(request.messages) for request in model.requests] == [2, 2, 2]


def test_code_that_the_request_holds_is_not_sent_again_until_it_changes(pal, model):
    pal("ask", "what does mean do?")
    pal("ask", "-c", "and is mean right?")
    pal.write("stats.py", STATS.replace("+ 1", "+ 2"))
    pal("ask", "-c", "is mean right now?")

    assert "def mean" not in model.requests[1].last
    assert "len(values) + 2" in model.requests[2].last


def test_the_answer_streams(pal, model):
    rest = model.will_stall("Partial answer")
    process = pal.start("ask", "hello")

    assert process.stdout.raw.read(7) == b"Partial"
    rest.set()
    assert pal.finish(process).out == " answer\n"


def test_json_lines_end_with_the_result_and_usage(pal, model):
    model.will(call("read", path="stats.py"), "Two functions.")

    events = pal("ask", "--json", "what is here?").events

    stored = [event for event in events if "seq" in event]
    assert [event["seq"] for event in stored] == list(range(1, len(stored) + 1))
    assert [event["type"] for event in stored] == [
        *["run_started", "prefix", "user_message", "model_called", "model_replied"],
        *["tool_started", "tool_finished", "model_called", "model_replied", "run_ended"],
    ]
    assert "".join(event["text"] for event in events if event["type"] == "text_delta") == "Two functions."
    result = events[-1]
    assert (result["type"], result["status"], result["answer"]) == ("result", "done", "Two functions.")
    assert result["usage"] == {
        "uncached_tokens": 72,
        "cost": None,
        "input_tokens": 200,
        "cache_read_tokens": 128,
        "cache_write_tokens": 0,
        "output_tokens": 20,
        "estimated": False,
    }


def test_json_ends_with_a_result_after_an_error_too(pal, model):
    [result] = pal("ask", "--json", "--file", "nope.py", "hi", code=2).events

    assert (result["type"], result["status"]) == ("result", "failed")
    assert "nope.py" in result["error"]


def test_escape_codes_in_an_answer_stay_text(pal, model):
    model.will("a\x1b]0;title\x07b")

    assert pal("ask", "hi").out == "a\\x1b]0;title\\x07b\n"


def test_attachments(pal, model):
    outside = pal.scratch / "log.txt"
    outside.write_bytes("caf\xe9 failed\r\n".encode("utf-16"))
    pal.write("my notes.md", "a spaced name")

    pal("ask", "--file", str(outside), 'Is @stats.py, or @"my notes.md", using @property?', stdin="piped words")

    sent = model.requests[0].last
    assert sent.count("def spread") == 1
    assert "caf\xe9 failed\n</file>" in sent
    assert "a spaced name" in sent
    assert '<file path="stdin">\npiped words' in sent


@pytest.mark.parametrize("args", [[], ["-"]])
def test_piped_text_alone_is_the_message(pal, model, args):
    pal("ask", *args, stdin="what does spread do?\n")

    assert model.requests[0].last.endswith("</file>\nwhat does spread do?")


def test_an_open_and_silent_pipe_does_not_hold_the_turn_up(pal, model):
    process = pal.start("ask", "hello", stdin=subprocess.PIPE)

    assert process.wait(timeout=60) == 0
    assert "--file -" in pal.finish(process).err


def test_a_folder_is_attached_as_its_names_and_draws_the_search(pal, model):
    pal.write(".palignore", "private.py\n")
    pal.write("billing/invoices.py", "def issue_invoice(order):\n    return order.total\n")
    for path in ("billing/private.py", "billing/.env"):
        pal.write(path, "A = 1\n")

    pal("ask", "What is in @billing/?")

    assert '<file path="billing/">\nbilling/invoices.py\n</file>' in model.requests[0].last
    assert "def issue_invoice" in model.requests[0].last


def test_a_long_attachment_is_cut_and_the_rest_can_be_read(pal, model):
    log = "".join(f"line {n}\n" for n in range(1, 5001))
    pal("ask", "what happened?", stdin=log, PAL__CONTEXT__ATTACHMENT_TOKENS="200")
    sent = model.requests[0].last
    model.will(call("read", path=sent.split('read("')[1].split('"')[0], start=2500, end=2500))

    pal("ask", "-c", "look at the middle")

    assert "line 1\n" in sent
    assert "line 5000\n" in sent
    assert len(sent) < 1500
    assert "line 2500\n" in model.requests[-1].last


@pytest.mark.parametrize(
    ("args", "expected"),
    [
        (["ask"], "no message"),
        (["ask", "   "], "no message"),
        (["ask", "--plan", "--build", "x"], "one of --plan and --build"),
        (["ask", "--continue", "x"], "no plan yet"),
        (["ask", "--autonomy", "lots", "x"], "'semi'"),
        (["ask", "--biuld", "x"], "--build"),
        (["ask", "see @stat.py"], "Did you mean stats.py?"),
        (["ask", "--file", "docs", "x"], "docs is a folder"),
        (["ask", "--file", "logo.bin", "x"], "binary"),
        (["ask", "--file", "big.txt", "x"], "limit of 10 MB"),
        (["ask", "see @.env"], "secrets"),
        (["ask", "--provider", "opnai", "--model", "m", "x"], "Did you mean openai?"),
        (["ask", "--model", "openai:gpt-5", "x"], "Set OPENAI_API_KEY"),
        (["ask", "--model", "custom:", "x"], "custom:NAME"),
        (["aks"], "ask"),
        (["context", " "], "empty"),
        (["context", "x", "--budget", "-1"], "--budget"),
        (["plan", "add rate limiting"], "pal ask --plan"),
        (["config", "set", "models.main", "x"], "config.yaml"),
        (["verify"], "'TIER'. Choose from: fast, safe, full. See"),
        (["approve"], "Nothing is waiting"),
        (["deny", "abc-1"], "No approval abc-1"),
    ],
)
def test_wrong_usage_gets_one_line_and_exit_2(pal, model, args, expected):
    pal.write("docs/a.md", "x")
    pal.write("logo.bin", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR")
    pal.write(".env", "TOKEN=dummy")
    if "big.txt" in args:
        pal.write("big.txt", b"x" * 11_000_000)

    result = pal(*args, code=2)

    assert expected in result.error
    assert result.err.count("\n") == 1
    assert (result.out, model.requests) == ("", [])


def test_debug_shows_the_traceback(pal):
    assert "Traceback" in pal("ask", "--build", "x", "--debug", code=2).err
    assert "Traceback" in pal("--debug", "undo", code=1).err


@posix_only
def test_a_message_that_is_not_utf8_is_still_sent(pal, model):
    pal("ask", b"caf\xe9")

    assert model.requests[0].last.endswith("caf\ufffd")


def test_nothing_is_written_into_the_project(pal, model):
    model.will(call("write", path="new.py", content="x = 1\n"))

    pal("ask", "--build", "add x")

    assert [path.name for path in pal.folder.iterdir()] == ["stats.py"]


def test_the_home_folder_is_searched_only_after_consent(pal, model):
    home = pal.home.parent
    (home / "diary.txt").write_text("my private walrus plans")

    assert "pal index" in pal("ask", "walrus plans", cwd=home).err
    assert "pal index" in pal("ask", "walrus plans", cwd=home.parent).err
    pal("index", cwd=home)
    pal("ask", "walrus plans", cwd=home)

    assert ["private" in request.last for request in model.requests] == [False, False, True]
    assert ".pal" not in model.requests[2].last


def test_a_range_of_lines_is_attached_alone_and_outside_files_are_named(pal, model):
    (pal.scratch / "outside.txt").write_text("far away\n")

    result = pal("ask", "-f", "../outside.txt", "explain @stats.py:5-6")

    assert '<file path="stats.py" lines="5-6">\ndef spread' in model.requests[0].last
    assert "def mean" not in model.requests[0].last
    assert "outside.txt:1-1, stats.py:5-6" in result.err


def test_help_as_a_command(pal):
    assert pal("help", "plans", "list").out == pal("plans", "list", "--help").out


def test_json_ends_with_a_result_after_wrong_usage(pal):
    [result] = pal("ask", "--autonomy", "ful", "--json", "hello", code=2).events

    assert (result["type"], result["status"]) == ("result", "failed")
    assert "'ful'" in result["error"]
