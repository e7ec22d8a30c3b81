"""No request is larger than the model's window."""

import random
import re

import pytest

from pal.base.errors import PalError
from pal.store.events import Compacted, Overflowed
from support.billing import Bill
from support.model_server import Turn, call, refusal

PROSE = "The quick brown fox jumps over the lazy dog, and then it rests for a while. "


def harshly(text):
    """As a small vocabulary does: a token for each digit and sign, and for each five letters."""
    return len(re.findall(r" ?[A-Za-z]{1,5}|[ \t]{2,}|[^ ]", text))


def some_text(dice, most):
    kinds = (
        lambda n: PROSE,
        lambda n: f"value_{n} = compute({dice.random():.4f}, 'name')\n",
        lambda n: ",".join(str(dice.randrange(10**6)) for _ in range(6)) + "\n",
        lambda n: "窓の外は雨です。\n",
    )
    return "".join(map(dice.choice(kinds), range(dice.randint(1, most))))


def assert_each_call_has_one_result(request):
    awaited = []
    for message in request.messages:
        if message["role"] == "tool":
            assert message["tool_call_id"] == awaited.pop(0)
        else:
            assert awaited == []
            awaited = [each["id"] for each in message.get("tool_calls", [])]
    assert awaited == []
    assert request.messages[1]["role"] == "user"


@pytest.mark.parametrize(("window", "seed"), [(4096, 1), (4096, 2), (4096, 3), (8192, 4), (32_768, 5)])
def test_whatever_is_said_read_or_written(pal, billed, talking, window, seed):
    dice, billed.bill, billed.window = random.Random(seed), Bill(count=harshly), window
    names = [pal.write(f"file{number}.txt", some_text(dice, 1500)).name for number in range(12)]
    pal.write("PAL.md", PROSE * dice.choice([1, 400]))
    talk = talking(models__window=window)

    def step(number):
        reads = tuple(call("read", path=name) for name in dice.sample(names, dice.choice([1, 1, 3, 8])))
        writes = (call("write", path=f"new{number}.txt", content=some_text(dice, 200)),)
        return Turn(some_text(dice, 5), dice.choice([reads, reads, writes, (call("search", query="value compute"),)]))

    for turn in range(14):
        billed.will(*(step(f"{turn}_{n}") for n in range(dice.randrange(4))), some_text(dice, 80))
        message = "Never shout. " * (turn == 0) + f"Task {turn}: " + some_text(dice, dice.choice([2, 2, 600]))
        assert talk.say(message, files=dice.sample(names, dice.choice([0, 0, 1, 5])), agent="build").status == "done"
        assert f"Task {turn}:" in billed.requests[-1].text
        assert "Never shout." in billed.requests[-1].text

    assert billed.refused == 0
    assert talk.events(Compacted)
    for request in billed.requests:
        assert_each_call_has_one_result(request)


def test_excerpts_give_way_before_attachments(pal, billed):
    pal.write("notes.txt", PROSE * 62)
    pal.write("fox.py", "".join(f"def fox_{n}():\n    return 'the quick brown fox {n}'\n\n\n" for n in range(200)))

    pal("ask", "fix how the quick brown fox functions return, as in @notes.txt", PAL__MODELS__WINDOW="4096")

    assert PROSE * 62 in billed.requests[0].last


def test_a_switch_to_a_smaller_window(billed, talking):
    billed.will(*[PROSE * 200] * 4)
    for _ in range(4):
        (talk := talking()).say("more", resume=bool(billed.requests))
    billed.window = 4096

    talking(models__window=4096).say("and now?", resume=True)

    assert billed.refused == 0
    assert talk.events(Compacted) == []


def test_an_unknown_window_is_learnt_from_one_refusal(pal, billed, talking):
    billed.window, talk = 6000, talking()
    billed.will(*[PROSE * 60] * 16)

    for _ in range(16):
        talk.say("more")

    assert (billed.refused, len(talk.events(Overflowed)), len(billed.bill.charges)) == (1, 1, 16)


def test_a_refusal_with_no_figures(pal, billed):
    billed.will(*[refusal(400, "prompt is too long")] * 2, "Fine.")

    result = pal("ask", "look at this", stdin=PROSE * 900)

    assert result.out == "Fine.\n"
    assert len(billed.requests[-1].raw) < len(billed.requests[0].raw) / 4
    assert "look at this" in billed.requests[-1].last


def test_what_cannot_fit_is_refused_before_it_is_sent(billed, talking):
    with pytest.raises(PalError, match=r"Even at its smallest .* models\.window"):
        talking(models__window=1024).say("hi")

    assert billed.requests == []


def test_the_reply_gets_what_the_window_leaves(pal, billed):
    pal("ask", "hi", PAL__MODELS__WINDOW="4096", PAL__MODELS__MAX_OUTPUT="4000")

    assert 2000 < billed.requests[0].body["max_tokens"] <= 4096 - billed.bill.tokens
