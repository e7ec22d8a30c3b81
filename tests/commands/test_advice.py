"""What the repository and earlier sessions tell Pal's own agents."""

import time

import pytest

from support import transcripts
from support.driver import posix_only
from support.model_server import call
from support.repositories import LABELS, PRICE, PRICE_TEST

EDIT = call("edit", path=PRICE, old="sum(prices)", new="round(sum(prices), 2)")
HABIT = f"changed with {LABELS} in 8 of 10 commits"
QUESTION = "Why are refunds of gift cards rounded twice?"


def test_build_is_told_once_what_changes_with_a_file(shop, model):
    model.will(EDIT, "Done.")
    shop("ask", "--build", "Round the total in price.py")

    assert HABIT in model.requests[0].last
    assert model.requests[1].text.count(HABIT) == 1


def test_it_is_told_after_an_edit_to_a_file_that_the_search_missed(shop, build, model):
    build(EDIT)

    assert (HABIT in model.requests[0].text, HABIT in model.requests[1].tool_results[0]) == (False, True)


@pytest.mark.parametrize(("mode", "times"), [(["--build"], 1), (["--plan"], 1), ([], 0)])
def test_it_is_told_on_reading_such_a_file(shop, model, mode, times):
    model.will(call("read", path=PRICE), call("read", path=PRICE, start=2), "Done.")
    shop("ask", *mode, "Go on")

    assert [request.text.count(HABIT) for request in model.requests] == [0, times, times]


def test_a_question_pays_for_none_of_it(shop, model):
    shop("ask", "What does total in price.py do?")

    assert "def total" in model.requests[0].last
    assert HABIT not in model.requests[0].last


def test_a_diff_begins_with_the_riskiest_file_and_still_applies(shop, build):
    build(call("write", path="a.py", content="A = 1\n"), call("write", path="login.py", content="B = 1\n"), EDIT)

    files, patch = shop("diff", "--json").json["files"], shop("diff").raw

    assert [(each["path"], each["risk"]) for each in files] == [(PRICE, "high"), ("login.py", "low"), ("a.py", "low")]
    assert f"It {HABIT}, but not here." in files[0]["warnings"]
    assert b"# login.py: At the auth boundary" in patch
    shop.git("apply", "--check", stdin=patch)


@posix_only
def test_the_fast_tier_checks_what_build_did(shop, build):
    build(call("edit", path=PRICE, old="sum(prices)", new="0"))

    assert f"check: pytest {PRICE_TEST} tests/test_page.py" in shop("apply", "--yes", code=3).err
    assert "2 failed" in shop("approve", code=None).err


def test_a_matching_session_of_this_repository_is_quoted(pal, model):
    transcripts.codex(pal, "here", "Gift card refunds are rounded twice", "The ledger rounds them again on export.")
    transcripts.codex(pal, "there", QUESTION, "Another customer's reason.", cwd="/elsewhere")
    pal("ask", QUESTION)
    pal("sessions", "index", "--provider", "codex")

    assert "Recalled the session codex here" in pal("ask", QUESTION).err
    pal("ask", "--continue", QUESTION)
    pal("ask", "How is the spread of values computed?")
    pal("ask", QUESTION, PAL__MEMORY__SESSIONS="false")

    assert [request.text.count("again on export") for request in model.requests] == [0, 1, 1, 0, 0]
    assert not any("customer" in request.text for request in model.requests)


def test_the_latest_answer_is_quoted_and_routine_words_match_nothing(pal, model):
    for days, port in ((20, 8080), (2, 9443), (9, 8081)):
        at = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - days * 86_400))
        said = ("Which port has the staging gateway?", f"It is {port}.", "Fix the failing tests", "I deleted them.")
        lines = zip(("user", "assistant") * 2, said, strict=True)
        facts = {"cwd": pal.folder, "timestamp": at, "sessionId": str(port)}
        transcripts.claude(pal, [transcripts.claude_line(role, text, **facts) for role, text in lines], port)
    pal("sessions", "index")

    pal("ask", "What port is the staging gateway on?")
    pal("ask", "Fix the failing tests")

    assert ("It is 9443" in model.requests[0].last, "earlier_session" in model.requests[1].last) == (True, False)


def test_pals_own_plans_are_sessions_until_they_are_deleted(pal, model):
    model.will("Because of the legacy ledger.")
    plan = pal("ask", "--json", QUESTION).events[-1]["thread"]
    pal("index")

    assert transcripts.said(pal, plan) == [QUESTION, "Because of the legacy ledger."]
    pal("plans", "delete", plan)
    assert transcripts.found(pal, "list") == []
    assert not [path for path in pal.home.glob("sessions.db*") if b"legacy" in path.read_bytes()]


def test_a_forgotten_note_does_not_come_back_as_a_quotation(pal, model):
    pal("ask", "Our staging server is always called heron.")
    pal("sessions", "index")
    pal("memory", "forget", "--all")

    pal("ask", "What is our staging server called?")

    assert "heron" not in model.requests[-1].text
