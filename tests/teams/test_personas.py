"""Named agents: their memory, their policy and their topics."""

import pytest

from support.driver import FIX, FIXED_STATS, posix_only
from support.model_server import call
from support.teams import make_agents, sent_to

REMEMBER = call("remember", fact="The user's dog is called Biscuit.")


@pytest.fixture
def momo(pal, model):
    make_agents(pal, "momo")
    return pal.home / "agents" / "momo"


def chat(pal, *args, **how):
    return pal("agent", "chat", "momo", *args, **how)


def test_a_fact_told_on_one_day_is_recalled_from_another_folder(pal, model, momo, database):
    assert {path.name for path in momo.iterdir()} == {"agent.md", "memory.md", "policy.yaml"}
    model.will(REMEMBER, "Noted.")
    paused = chat(pal, "My dog is Biscuit", code=3, TZ="Etc/GMT+12")
    assert "momo proposes to keep `The user's dog is called Biscuit.`" in paused.err
    assert (momo / "memory.md").read_text() == ""
    pal("approve", paused.approval, TZ="Etc/GMT+12")

    (elsewhere := pal.scratch / "elsewhere").mkdir()
    chat(pal, "--topic", "pets", "What is his name?", cwd=elsewhere, TZ="Etc/GMT-14")  # Always another date.
    chat(pal, "--continue", "Thanks", cwd=elsewhere)

    first, second = model.requests[-2:]
    assert len(first.messages) == 2
    assert first.text.count("Biscuit") == second.text.count("Biscuit") == 1
    assert first.system == model.requests[0].system
    assert pal("plans", "--json").json["plans"] == []


def test_memory_is_edited_by_line_and_keeps_what_was_written_by_hand(pal, model, momo):
    (momo / "policy.yaml").write_text("memory: auto\n")
    (momo / "memory.md").write_bytes(b"\xef\xbb\xbf# Me\r\n- Lives in Oslo\r\nlikes caf\xc3\xa9s")
    secret = call("remember", fact="The key is ghp_" + "a1B2" * 9)
    model.will([call("remember", fact="Lives in Bergen", replaces="Oslo"), call("remember", replaces="e"), secret])

    chat(pal, "I moved")

    assert (momo / "memory.md").read_bytes() == b"\xef\xbb\xbf# Me\r\nlikes caf\xc3\xa9s\r\n- Lives in Bergen\r\n"
    assert "exactly one line" in model.requests[-1].tool_results[1]
    assert "key or a password" in model.requests[-1].tool_results[2]


@posix_only
def test_it_cannot_loosen_its_own_policy(pal, model, momo):
    (momo / "policy.yaml").write_text(policy := "autonomy: semi\ndeny: [delegate]\nask: [write]\nmemory: off\n")
    path = str(momo / "policy.yaml")
    model.will([call("write", path=path, content=""), call("delegate", outcome="x", criteria=[]), REMEMBER, FIX])
    chat(pal, "--autonomy", "full", "Free yourself")
    assert [each.startswith("Error: Refused") for each in model.requests[-1].tool_results] == [True, True, True, False]
    assert "+ 1" in pal.read("stats.py")

    (momo / "policy.yaml").write_text(policy := "deny: [delegate]\n")
    model.will(call("run", command=f"echo > {path}"))
    assert "not isolated" in chat(pal, "--autonomy", "full", "Try again", code=3).err
    assert (momo / "policy.yaml").read_text() == policy


@pytest.mark.parametrize(
    ("text", "cause"),
    [("deny: [runn]", "Did you mean run?"), ("autonmy: full", "autonmy"), ("memory: always", "one of")],
)
def test_a_policy_that_cannot_be_read_stops_it(pal, model, momo, text, cause):
    (momo / "policy.yaml").write_text(text)

    assert cause in chat(pal, "hi", code=2).error
    assert model.requests == []


def test_a_new_conversation_gets_the_default_model_and_a_resumed_one_its_own(pal, model, momo):
    chat(pal, "--topic", "a", "one")
    chat(pal, "--topic", "b", "--provider", "custom", "--model", "other", "two")
    pal.env["PAL__MODELS__MAIN"] = "custom:newer"
    for args in (["--topic", "a", "--continue"], ["--topic", "b", "--continue"], ["--topic", "b"]):
        chat(pal, *args, "again")

    assert [request.body["model"] for request in model.requests] == ["mock", "other", "mock", "other", "newer"]
    assert {each["name"]: len(each["conversations"]) for each in pal("topic", "list", "--json").json["topics"]} == {
        "a": 1,
        "b": 2,
    }
    assert "Did you mean momo?" in pal("agent", "chat", "moma", "hi", code=2).error
    assert "no conversation with momo in the topic c" in chat(pal, "-t", "c", "-c", "hi", code=2).error


def test_a_conversation_follows_the_user_unless_it_has_edits(pal, model, momo):
    (elsewhere := pal.scratch / "elsewhere").mkdir()
    chat(pal, "hello", cwd=elsewhere)
    model.will(FIX, "Fixed.")
    chat(pal, "--continue", "fix mean")
    assert "so it goes on there" in chat(pal, "--continue", "thanks", cwd=elsewhere).err

    pal("apply", "--yes")
    assert pal.read("stats.py") == FIXED_STATS
    pal("undo")
    assert "+ 1" in pal.read("stats.py")


def test_a_summary_needs_agreement_and_is_only_read_on_demand(pal, model, momo):
    save = call("topic_summary", save="We chose Lisbon.")
    model.will(save, "Fine.", save, "Saved.", "Hello.", call("topic_summary"))
    pal("deny", chat(pal, "-t", "trip", "sum up", code=3).approval)
    assert pal("topic", "show", "trip", "--json").json["summary"] is None
    pal("approve", chat(pal, "-c", "do save it", code=3).approval)

    chat(pal, "-t", "trip", "hello")
    assert "Lisbon" not in model.requests[-1].text
    chat(pal, "-c", "where to?")

    topic = pal("topic", "show", "trip", "--json").json
    assert topic["conversations"][1]["id"] in topic["summary"]["source"]
    assert "messages 1 to 2" in topic["summary"]["covers"]
    assert "We chose Lisbon." in model.requests[-1].tool_results[0]
    assert "since then: 2" in model.requests[-1].tool_results[0]


def test_at_a_terminal_it_is_locked_and_quitting_just_quits(pal, model, momo, session):
    model.will("Hello there.", "All about Lisbon.")
    terminal = session("agent", "chat", "momo", "--topic", "trip")
    assert "Hello there." in terminal("hi")
    assert "is open in another Pal" in chat(pal, "--continue", "me too", code=2).error
    terminal.press("\t")
    assert "is for plans" in terminal("/build")
    assert "Save this as the summary" in terminal("/summary")
    terminal.answer("y", then="Saved as")
    terminal.quit()

    assert "pal agent chat momo --topic trip --continue" in terminal.text
    assert len(model.requests) == 2
    assert "All about Lisbon." in pal("topic", "show", "trip").out
    chat(pal, "--continue", "now me")
    pal("topic", "delete", "--yes", pal("topic", "show", "trip", "--json").json["conversations"][0]["id"][:6])
    assert pal("topic", "show", "trip", "--json").json["conversations"] == []


def test_a_session_opens_with_any_agent_on_the_model_that_was_chosen_for_it(pal, model, momo, session):
    plain = session()
    assert "@agent:docs @agent:momo" in plain("/agents")
    assert "@agent:momo MESSAGE" in plain("/agent momo")
    assert "is now the model for momo" in plain("/model momo custom:small")
    plain("/agent docs")
    plain.sees("Docs · custom:mock")

    session("chat", "--agent", "momo")("what does mean do?")

    [request] = sent_to(model, "momo")
    assert (request.body["model"], "def mean" in request.text) == ("small", False)
    assert pal("models", "current", "--json").json["agents"]["momo"] == "custom:small"


def test_a_leading_address_goes_straight_there_and_elsewhere_is_a_reference(pal, model, momo, session):
    model.will("Momo here.", "A reference.")
    terminal = session()
    terminal.type("@agent:m")
    terminal.until(lambda: "@agent:momo" in terminal.visible)
    terminal.press("\t")
    assert "momo Momo here." in terminal("are you there?")
    assert "Did you mean momo?" in terminal("@agent:moma hi")
    terminal("who is @agent:momo?")

    assert [len(sent_to(model, name)) for name in ("momo", "pal")] == [1, 1]
    assert "momo answered: Momo here." in model.requests[-1].text
    pal("ask", "@agent:momo and now?")
    assert "are you there?" in sent_to(model, "momo")[-1].text


def test_a_direct_messages_question_and_edits_are_seen_to_in_the_session(pal, model, momo, session):
    model.will(call("remember", fact="Likes tea"), FIX, "Fixed.")
    terminal = session()

    assert "Go ahead?" in terminal("@agent:momo fix mean")
    terminal.press("\x1b")
    terminal.sees("/continue asks again")
    assert "Go ahead?" in terminal("/continue")
    terminal.answer("y", then="Write the edits")
    terminal.answer("n", then="They stay staged")
    terminal("/apply")
    terminal.answer("y", then="Applied")
    assert pal.read("stats.py") == FIXED_STATS
    terminal("/undo")
    assert pal.read("stats.py") != FIXED_STATS


def test_a_line_that_is_taken_out_of_memory_is_withdrawn_once(pal, model, momo):
    (momo / "memory.md").write_text("- Likes tea\n")
    chat(pal, "hi")
    (momo / "memory.md").write_text("- Likes coffee\n")
    for _ in range(2):
        chat(pal, "--continue", "again")

    assert model.requests[-1].text.count("No longer so: - Likes tea") == 1


def test_a_fact_that_the_memorys_encoding_cannot_hold_is_refused_and_its_mode_stays(pal, model, momo):
    (momo / "policy.yaml").write_text("memory: auto\n")
    (memory := momo / "memory.md").write_bytes(b"- Likes caf\xe9s\n")
    memory.chmod(0o600)
    mode = memory.stat().st_mode
    model.will([call("remember", fact="Lives in 東京"), call("remember", fact="Lives in Tokyo")])

    chat(pal, "I moved")

    assert "is in cp1252, which cannot hold that" in model.requests[-1].tool_results[0]
    assert (memory.read_bytes(), memory.stat().st_mode) == (b"- Likes caf\xe9s\n- Lives in Tokyo\n", mode)


def test_deleting_an_agent_names_the_conversations_that_stay(pal, model):
    pal("agent", "create", "leaver")
    pal("agent", "chat", "leaver", "Remember that I take the early train on Mondays")
    [conversation] = pal("topic", "show", "general", "--json").json["conversations"]

    assert f"with their notes: {conversation['id'][:8]}." in pal("agent", "delete", "leaver").err
    assert "early train" in pal("memory").out
    pal("topic", "delete", conversation["id"][:8], "--yes")
    assert pal("memory").out == ""
