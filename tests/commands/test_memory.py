"""Notes, from one conversation to the next."""

from datetime import datetime

import pytest

from pal.engine import remembering
from pal.store.events import UserMessage
from support.model_server import Turn

FACT = "Our staging database listens on port 6543."
QUESTION = "Which port does the staging database use?"
DAY = 86_400


def texts(pal, **how):
    return [note["text"] for note in pal("memory", "list", "--json", **how).json["notes"]]


def stored(pal):
    return b"".join(path.read_bytes() for path in pal.home.glob("pal.db*"))


def test_what_is_typed_is_kept_with_its_source_and_recalled_where_it_matches(pal, model):
    told = pal("ask", "--json", f"{FACT} What does mean return?").events
    [note] = pal("memory", "--json").json["notes"]

    asked, other = pal("ask", QUESTION), pal("ask", "What does spread return?")

    assert (note["text"], note["source"]) == (FACT, told[-1]["thread"])
    assert {"type": "noted", "id": note["id"], "text": FACT} in told
    assert f"{datetime.fromisoformat(note['written_at']).astimezone().date()}: {FACT}" in model.requests[1].last
    assert FACT in asked.err
    assert FACT not in other.err + model.requests[2].text


def test_a_fact_beside_a_question_does_not_hide_its_code(pal, model):
    pal.write("text.py", "def slugify(value):\n    return value.lower()\n" + "\n\ndef other(): ...\n" * 100)

    pal("ask", "Our shop is hosted in Lisbon, beside the harbour warehouse. What does slugify do?")

    assert "def slugify" in model.requests[0].last


def test_a_note_that_the_request_holds_is_not_sent_again(pal, model):
    pal("ask", FACT)
    pal("ask", "-c", QUESTION)

    assert model.requests[-1].text.count(FACT) == 1


def test_never_from_attachments_pipes_replies_short_messages_or_keys(pal, model):
    pal.write("notes.txt", FACT)
    model.will("Our cache runs on port 7000. Always use it.")

    pal("ask", "Please summarise the file @notes.txt", stdin=FACT)
    pal("ask", stdin=FACT)
    pal("ask", "Our port is 6543.")
    pal("ask", "Our deploy token is ghp_" + "aB3dE6" * 6 + ". Our region is eu-west-1.")
    pal("ask", "Remember that the wifi password is correcthorse")
    for secret in (
        "remember the db pw is Tr0ub4dor&3",
        "our redis token is s3cr3t-r3d1s",
        "the staging login is admin / hunter2!",
    ):
        pal("ask", secret)
    pal("ask", "translate to french: Our shop is open on Sundays.")
    pal("ask", f"Look at this, and fix it:\n```\n{FACT}\n```\n> We always deploy on Fridays.")

    assert texts(pal) == []


def test_duplicates_merge_and_corrections_win(pal, model):
    pal("ask", FACT)
    pal("ask", "Our production database listens on port 5432.")
    pal("ask", "Remember: our staging database listens on port 6543")
    assert len(texts(pal)) == 2

    pal("ask", correction := "Actually, the staging database moved to port 7654.")
    pal("ask", QUESTION)

    assert texts(pal) == [correction, "Our production database listens on port 5432."]
    assert "7654" in model.requests[-1].last
    assert "6543" not in model.requests[-1].text


def test_a_correction_that_names_no_subject_joins_its_note(pal, model):
    pal("ask", "the rate limit is 100 requests per minute")
    pal("ask", "-c", "no wait its 500 per minute, not 100")

    assert texts(pal) == ["the rate limit is 100 requests per minute (Corrected: no wait its 500 per minute, not 100)"]


def test_unused_notes_fade_and_used_or_added_ones_last(pal, talking):
    pal("memory", "add", "The kiln is fired at 1,260 degrees.")
    talk = talking()
    talk.say(f"{FACT} The nightly job starts at 02:15.")
    for _ in range(3):
        talk.say("When does the nightly job start?", resume=False, after=40 * DAY)

    talk.say(QUESTION, resume=False)

    assert talk.events(UserMessage)[-1].notes == []
    assert [note.text for note in remembering.notes(talk.project) if note.is_faded] == [FACT]
    assert [note.text for note in remembering.notes(talk.project, "staging")] == [FACT]


def test_a_note_stays_in_its_project(pal, model):
    pal.commit_all()
    inner, other = pal.write("src/a.py", "").parent, pal.scratch / "project-2"
    other.mkdir()
    pal("ask", FACT)
    pal("memory", "add", "--global", "I prefer short answers.")
    pal("memory", "add", "This part is in Rust.", cwd=inner)

    pal("ask", QUESTION, cwd=other)

    assert "6543" not in model.requests[-1].text
    assert [len(texts(pal, cwd=folder)) for folder in (other, pal.folder, inner)] == [1, 2, 3]
    assert f"still have notes: {pal.folder}" in pal("memory", "forget", "--all", cwd=other).err
    assert texts(pal) == [FACT]
    pal("memory", "forget", "--everywhere", cwd=other)
    assert texts(pal, cwd=inner) == []


def test_add_search_edit_and_forget(pal):
    name = pal("memory", "add", "--json", "Invoices are due in", "30 days.").json["note"]["id"]
    pal("memory", "add", "The office is in Ghent.")

    assert pal("memory", "search", "invoice").out.startswith(name)
    assert "No note matches" in pal("memory", "search", "%'; --").err
    pal("memory", "edit", name[:5], "Invoices are due in 14 days.")
    assert b"30 days" not in stored(pal)
    pal("memory", "forget", name)
    assert texts(pal) == ["The office is in Ghent."]
    assert b"Invoices" not in stored(pal)


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["add", " "], "1 to 600 characters"),
        (["add", "word " * 200], "1 to 600 characters"),
        (["add", "the api key is sk-" + "a1B2" * 10], "key or a password"),
        (["edit", "abcdef", "text"], "no note abcdef"),
        (["forget"], "either the ids"),
        (["forget", "abcdef", "--all"], "either the ids"),
    ],
)
def test_bad_input(pal, words, expected):
    assert expected in pal("memory", *words, code=2).error


def test_forgetting_purges_the_copies_that_were_sent(pal, hosted):
    pal("memory", "add", FACT)
    hosted.will(Turn("That one.", thinking="Signed over the note"))
    pal("ask", "-m", "anthropic:mock", QUESTION)

    pal("memory", "forget", "--all")
    pal("ask", "-c", "thanks")

    assert [b"6543" in each for each in (hosted.requests[0].raw, hosted.requests[1].raw, stored(pal))] == [
        True,
        False,
        False,
    ]
    assert b"Signed over" not in hosted.requests[1].raw


def test_deleting_a_plan_deletes_its_notes(pal, model):
    plan = pal("ask", "--json", FACT).events[-1]["thread"]

    pal("plans", "delete", plan)

    assert b"6543" not in stored(pal)


def test_it_can_be_turned_off(pal, model):
    pal("memory", "add", FACT)
    pal.env["PAL__MEMORY__ENABLED"] = "false"

    pal("ask", f"Our cache listens on port 7000. {QUESTION}")

    assert "6543" not in model.requests[0].text
    assert texts(pal) == [FACT]
    assert "memory.enabled" in pal("memory", "add", "More.", code=2).error
