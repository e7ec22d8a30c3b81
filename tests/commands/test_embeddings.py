"""Search by meaning, through a scripted embeddings API."""

import pytest

from support.model_server import call, refusal
from support.transcripts import codex, found

TOPICS = (("car", "vehicle", "automobile"), ("cat", "kitten"), ("money", "invoice", "salary"))


@pytest.fixture
def api(pal, hosted):
    hosted.embed = lambda text: [sum(word in text.lower() for word in topic) for topic in TOPICS]
    codex(pal, "cars", "The automobile will not start", "Charge its battery first.")
    codex(pal, "cats", "My kitten sheds a lot", "Brush it every day.")
    pal("sessions", "index")
    return hosted


def embed(pal, *options, **how):
    done = pal("sessions", "embed", *options, "--json", **how).json
    return done["messages"], done["passages"]


def test_each_model_goes_on_from_its_own_cursor(pal, api):
    assert embed(pal, "--batch-size", "3") == (4, 0)
    assert [len(each.body["input"]) for each in api.embedded] == [3, 1]
    assert api.embedded[0].body["model"] == "text-embedding-3-small"
    assert found(pal, "semantic", "vehicle") == ["cars"]

    codex(pal, "pay", "Where is my salary?", "It comes on Friday.")
    pal("sessions", "index")
    assert "2 messages waiting" in pal("doctor", code=None).out
    assert (embed(pal), embed(pal, "--model", "openai:other"), embed(pal)) == ((2, 0), (6, 0), (0, 0))


def test_a_failure_keeps_what_was_done(pal, api):
    api.will("fine", refusal(429, "Slow down", **{"Retry-After": "0"}), "fine", refusal(400, "No more today"))

    assert "No more today" in pal("sessions", "embed", "--batch-size", "1", code=1).error
    assert embed(pal) == (2, 0)


def test_an_admin_key_will_do(pal, api):
    embed(pal, OPENAI_API_KEY=None, OPENAI_ADMIN_API_KEY="dummy-admin-key-1")

    assert api.embedded[0].headers["Authorization"] == "Bearer dummy-admin-key-1"


def test_hybrid_search_serves_notes_and_documents_as_they_are_now(pal, api):
    pal.write("docs/fleet.md", "# Fleet\n\nEach automobile is serviced in May.\n")
    note = pal("memory", "add", "The company car is parked in bay four.", "--json").json["note"]["id"]
    assert "by words alone" in pal("sessions", "search", "--hybrid", "vehicle").err
    assert embed(pal) == (4, 2)

    assert set(found(pal, "search", "--hybrid", "vehicle")) == {"cars", note, "docs/fleet.md"}
    both = pal("sessions", "search", "--hybrid", "kitten", "--json").json["sessions"][0]
    assert (both["id"], both["signals"]) == ("cats", ["words", "meaning"])
    assert note in pal("memory", "search", "vehicle").out
    (elsewhere := pal.scratch / "elsewhere").mkdir()
    assert found(pal, "search", "--hybrid", "vehicle", cwd=elsewhere) == ["cars"]

    pal.write("docs/fleet.md", "# Fleet\n\nWe have none.\n")
    pal("memory", "forget", note)
    assert found(pal, "search", "--hybrid", "vehicle") == ["cars"]


def test_an_agent_finds_a_document_by_meaning(pal, api, model):
    pal.write("docs/fleet.md", "# Fleet\n\nEach automobile is serviced in May.\n")
    embed(pal)
    model.will(call("search_documents", query="vehicle"), "fine", "In May.")

    pal("ask", "Look it up")

    assert "serviced in May" in model.requests[-1].tool_results[0]


def test_words_still_work_when_the_model_is_out_of_reach(pal, api):
    pal("memory", "add", "The company car is parked in bay four.")
    embed(pal)

    result = pal("memory", "search", "parked", OPENAI_API_KEY=None)

    assert ("bay four" in result.out, "went by words alone" in result.err) == (True, True)
