"""What the user gave must outlast a compaction in mid-turn, or its loss must be told."""

import json

import pytest
from PIL import Image

from pal.store.events import Compacted
from support.model_server import Turn, call

READS = [call("read", path=f"m{number}.py") for number in range(4)]


@pytest.fixture(autouse=True)
def modules(pal):
    for number in range(4):
        lines = (f"def m{number}_fn{n}(value):\n    return value * {n} + len('some text')\n" for n in range(150))
        pal.write(f"m{number}.py", "".join(lines))


def test_a_loaded_note_stays_and_a_file_without_room_is_named(pal, billed):
    pal.write("spec.md", "The widget must render quickly and quietly in all cases.\n" * 180)
    pal.env["PAL__MODELS__WINDOW"] = "8192"
    pal("plans", "load", "spec.md", "--note", "Never change the public API.")
    pal("ask", "hello")
    billed.will(*READS, "Done.")

    result = pal("ask", "-c", "--build", "Refactor m2_fn3 and m3_fn7 please")

    assert all("Never change the public API." in request.text for request in billed.requests)
    assert "no room for spec.md" in result.err
    assert any("no room to show them again: spec.md" in request.text for request in billed.requests)


def test_a_pinned_file_that_was_edited_since_is_marked(pal, billed):
    pal.write("cfg.py", "TIMEOUT = 30\n")
    pal.env["PAL__MODELS__WINDOW"] = "8192"
    pal("plans", "load", "cfg.py")
    pal("ask", "hello")
    billed.will(call("edit", path="cfg.py", old="30", new="90"), *READS, "Done.")

    pal("ask", "-c", "--build", "Raise the timeout")

    assert "before your edits, which stand: cfg.py" in billed.requests[-1].text


def test_the_schema_stays_with_the_question(pal, billed):
    fields = {f"field_number_{number}": {"type": "string"} for number in range(30)}
    pal.write("s.json", json.dumps({"type": "object", "properties": fields}))
    billed.will(*READS[:2], "{}")

    result = pal("ask", "--schema", "s.json", "Describe m0.py and m1.py", PAL__MODELS__WINDOW="4096")

    assert "Compacted" in result.err
    assert all(name in billed.requests[-1].text for name in ("Answer with JSON alone", *fields))


def test_an_image_comes_back_when_it_is_named(pal, model):
    Image.new("RGB", (8, 8)).save(pal.folder / "shot.png")
    pal("ask", "What is in @shot.png ?")
    pal("ask", "-c", "Go on")
    pal("compact")

    pal("ask", "-c", "More")
    pal("ask", "-c", "Look at shot.png again")

    assert [b"image/png" in request.raw for request in model.requests[-2:]] == [False, True]


@pytest.mark.parametrize(
    "rule",
    ["Never use tabs.", "不要使用制表符。", f"Never touch {'the billing code, ' * 36}unless it is a comment."],
    ids=["short", "Chinese", "long"],
)
def test_a_rule_in_a_piped_task_is_pinned_whole(pal, billed, rule):
    billed.will("It adds. " * 300)
    pal("ask", stdin=f"{rule}\n\nWhat does mean do?")
    pal("ask", "-c", "Go on")

    assert f'wins">\n{rule}\n</rules>' in pal("compact", "--json").json["compacted"]["digest"]


@pytest.mark.parametrize(
    "reply", [Turn("Let me look first.", (READS[0],)), "On and on it goes. " * 900], ids=["call", "long"]
)
def test_a_reply_that_is_no_summary_replaces_nothing(pal, billed, reply):
    billed.will("Noted.", reply)
    pal("ask", "The port is 6543")

    pal("compact", "ports", code=None)
    pal("ask", "-c", "Go on")

    assert len(billed.requests) == 3
    assert "<earlier>" not in billed.requests[-1].text


def test_the_plain_chat_keeps_to_a_window_that_was_learned_from_a_refusal(pal, billed, talking):
    billed.window, talk = 4096, talking()
    for number in range(6):
        talk.say(f"explain @m{number % 4}.py")

    turns = pal("tokens", "--json").json["turns"]

    assert billed.refused
    assert talk.events(Compacted)
    assert max(each["tally"]["baseline_tokens"] / each["tally"]["requests"] for each in turns[1:]) <= 4200


def test_a_rewind_names_the_message_and_the_note_that_stays(pal, model):
    pal("ask", "Always use MongoDB for the storage layer in this project.")

    said = pal("plans", "rewind").err

    assert "Took back 1 message, from: Always use MongoDB" in said
    assert "A note stays, until `pal memory forget" in said
