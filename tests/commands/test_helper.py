"""Answers that need no model, and the helper's jobs."""

import json
import re

import pytest

from pal.context.easy import why_not_trimmed
from pal.engine.direct import direct_answer
from support.model_server import ModelServer, refusal

WORDY = "Hi there, I was wondering if you could please set the timeout to 30 seconds and not touch api.py, thanks!"
LEAN = "set the timeout to 30 seconds and not touch api.py"


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("2+2", "4"),
        ("What is 0.1 + 0.2?", "0.3"),
        ("hey, what's 17 times (3 minus 5), please", "-34"),
        ("calculate 2^64", "18446744073709551616"),
        ("1,000,000 / 3 =", "about 333333.333333333"),
        ("15% of 80", "12"),
        ("what is 10/4", "2.5"),
        ("the square root of 144", "12"),
        ("sqrt(2)", "about 1.414213562"),
        ("(1 + 0.05/365)^365", "about 1.051267496"),
        ("17 mod 5 + 1e3", "1002"),
        ("1 / (2 - 2)", "That divides by zero."),
        *(
            (huge, "That is too large: Pal calculates with up to 1,000 digits.")
            for huge in ("9**9**9**9", "1e999999999+1")
        ),
    ],
)
def test_arithmetic(message, expected):
    assert direct_answer(message) == expected


@pytest.mark.parametrize(
    "message",
    [
        *("42", "3.11", "2024-01-05", "what is 2024-01-05", "1-3", "24/7", "+1 555 0100", "1920x1080", "0x10 + 1"),
        *("200 + 10% + 5", "100 / 10% of 50", "what is 9/11?", "what is 1-3", "1 / (sqrt(2)^2 - 2)", "0.1^5000"),
        *("5!", "3 + 5!", "1,5 + 2", "1,234 + 1", "-7 % 3", "2 + 2 in JavaScript", "__import__('os').getpid() + 1"),
        *(
            "(" * 90 + "1" + ")" * 89,
            "1+" * 200 + "1",
            "sqrt + 1",
            "what time is it in Tokyo?",
            "time",
            "what is time?",
        ),
    ],
)
def test_what_is_not_plainly_arithmetic_or_the_time_is_left_to_the_model(message):
    assert direct_answer(message) is None


def test_the_time_needs_no_model_at_all(pal):
    assert re.fullmatch(
        r"\d\d:\d\d XYZ, on \w+day, \d{4}-\d\d-\d\d\.\n", pal("ask", "What time is it?", TZ="XYZ-9").out
    )


def test_the_main_model_is_not_called_but_sees_it_later(pal, model):
    assert pal("ask", "6 * 7").out == "42\n"
    model.will("Which steps?")
    pal("ask", "--continue", "double that")
    pal("ask", "--continue", "1 + 2")
    pal("ask", "--build", "6 * 7")

    assert [message["content"] for message in model.requests[0].messages[1:3]] == ["6 * 7", "42"]
    assert "<mode>Ask" in model.requests[0].last
    assert len(model.requests) == 3


@pytest.fixture
def helper(pal, model):
    with ModelServer() as scripted:
        pal.allow(scripted.port)
        pal.env["OLLAMA_HOST"] = scripted.url
        pal("models", "use", "mock", "--for", "helper")
        yield scripted


def test_every_job_is_off_until_it_is_turned_on(pal, helper):
    for message in ("What is the capital of Peru?", WORDY):
        pal("ask", message)

    assert helper.requests == []


class TestRouting:
    @pytest.fixture(autouse=True)
    def on(self, pal, helper):
        pal("helper", "routing", "on")

    def test_it_answers_an_easy_message_is_counted_and_the_main_model_sees_that(self, pal, model, helper):
        helper.will('{"kind": "fact", "answer": "Lima."}')

        result = pal("ask", "--json", "What is the capital of Peru?").events[-1]
        pal("ask", "--continue", "and how high is it?")

        [ran] = result["helper"]
        assert (result["answer"], result["model"], result["usage"]["input_tokens"]) == ("Lima.", "ollama:mock", 0)
        assert (ran["job"], ran["usage"]["input_tokens"], ran["seconds"] > 0) == ("routing", 100, True)
        assert (len(helper.requests), model.requests[0].messages[2]["content"]) == (1, "Lima.")

    @pytest.mark.parametrize(
        "reply",
        [
            '{"kind": "task", "answer": "Maybe."}',
            '{"kind": "fact", "answer": " "}',
            "Lima!",
            refusal(500, "No room"),
            None,
        ],
        ids=["hard", "empty", "unclear", "failed", "late"],
    )
    def test_anything_unclear_or_late_goes_to_the_main_model(self, pal, helper, reply):
        helper.will(reply) if reply else helper.will_stall()

        assert pal("ask", "What is the capital of Peru?", PAL__HELPER__SECONDS="1").out == "ok\n"
        assert len(helper.requests) == 1

    def test_it_sees_only_short_prose_that_stands_on_its_own(self, pal, helper):
        for args in (
            ["What does `yield` do?"],
            ["Is x = y a comparison?"],
            ["Is Lima large? " * 20],
            ["What about the other one?"],
            ["What does spread return?"],
            ["--file", "stats.py", "Is Lima large?"],
            ["--continue", "Can you give an example?"],
            ["--build", "Is Lima large?"],
            ["--model", "custom:named", "Is Lima large?"],
        ):
            pal("ask", *args)

        assert helper.requests == []


class TestTrimming:
    @pytest.fixture(autouse=True)
    def on(self, pal, helper):
        pal("helper", "trimming", "on")

    def test_filler_goes_by_the_users_rules_and_pasted_text_stays(self, pal, model, helper):
        pal.write(pal("helper", "rules").out.strip(), 'Drop "dear machine".\r\n')
        helper.will(json.dumps({"trimmed": LEAN}), '{"same": true}')

        pal("ask", f"Dear machine: {WORDY}\nHi there, please keep me.")

        assert helper.requests[0].system == 'Drop "dear machine".'
        assert model.requests[0].last.endswith(f"</mode>\n{LEAN}\nHi there, please keep me.")
        assert WORDY in pal("plans", "convo").out

    @pytest.mark.parametrize(
        "replies",
        [[{"trimmed": LEAN}, {"same": False}], [{"trimmed": LEAN}, {}], [{"trimmed": LEAN.replace("not ", "")}]],
        ids=["the verifier objects", "the verifier is unclear", "a guard objects"],
    )
    def test_a_doubtful_edit_is_reverted(self, pal, model, helper, replies):
        helper.will(*map(json.dumps, replies))

        pal("ask", WORDY)

        assert (model.requests[0].last.endswith(WORDY), len(helper.requests)) == (True, len(replies))


@pytest.mark.parametrize(
    ("kept", "lost", "why"),
    [
        ("wait 30 seconds", "wait seconds", "a number"),
        ("wait 30 ms now", "wait 30 now", "its unit"),
        ("retry twice then stop", "retry then stop", "a number"),
        ("don't push yet", "push yet", "a negation"),
        ("do not push or commit", "do not commit", "a negation"),
        ("call `run it now` first", "call `run now` first", "quoted text or code"),
        ('it prints "please just wait"', 'it prints "wait"', "quoted text"),
        ("see https://example.invalid/a first", "see first", "a URL"),
        ("edit src/a.py and b.py", "edit src/a.py", "a path"),
        ("pass --force too", "pass too", "code"),
        ("delete ./build", "delete /build", "a path"),
        ("wait .5 seconds", "wait 5 seconds", "it changes"),
        ("use 30 MB", "use 30 mb", "adds or reorders"),
        ("wait at least thirty minutes", "wait thirty minutes", 'drops "at"'),
        ("delete all but the logs", "delete all the logs", 'drops "but"'),
        ("delete the logs if the tests pass", "delete the logs", 'drops "if"'),
        ("move left to right", "move right to left", "reorders"),
    ],
)
def test_the_guards(kept, lost, why):
    original = f"Hello there, could you please {kept}"

    assert why_not_trimmed(original, kept) == ""
    assert why in why_not_trimmed(original, lost)
    assert why_not_trimmed(original, original.removeprefix("Hello ")) == "it saves nothing"


@pytest.mark.parametrize("good", [True, False])
def test_checking_voices_a_doubt_and_changes_nothing(pal, helper, good):
    pal("helper", "checking", "on")
    helper.will(json.dumps({"good": good}))

    result = pal("ask", "what does mean do?")

    assert (result.out, "The helper doubts" in result.err) == ("ok\n", not good)
    assert helper.requests[0].last == "Question: what does mean do?\nAnswer: ok"
