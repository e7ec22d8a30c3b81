"""The Studio's conversation: edits, steps, questions, plans, and tabs that come and go."""

import contextlib
import sys

import docx
import pytest

from support.browser import button, expect, say, settled, thread
from support.driver import FIX, FIXED_STATS, STATS, posix_only, wait_until
from support.model_server import call, refusal
from support.repositories import PRICE

LONG = "".join(f"LINE_{number} = {number}\n" for number in range(30))
WAITING_CHECK = """import os, time
print("halfway", flush=True)
while not os.path.exists("go"):
    time.sleep(0.05)
print("finished")
"""


def test_the_tree_has_a_staged_new_file_and_lacks_a_deleted_one(pal, model, web):
    deleted = pal.write("deleted.py", "")
    pal.commit_all()
    deleted.unlink()
    page = web().tab()
    model.will(call("write", path="notes/todo.md", content="Sleep.\n"), "Done.")
    say(page, "write a list", "Build")
    page.get_by_role("treeitem", name="stats.py").click()
    page.get_by_role("treeitem", name="notes").click()
    page.get_by_role("treeitem", name="todo.md").click()

    expect(page.get_by_role("region", name="Changes")).to_contain_text("Sleep.")
    expect(page.get_by_role("treeitem", name="deleted.py")).to_have_count(0)


@posix_only
def test_build_is_reviewed_by_hunk_and_applied_with_its_check_shown_as_it_runs(shop, model, web):
    shop.write("a_long.py", LONG)
    shop.write("check.py", WAITING_CHECK)
    price, site = shop.read(PRICE), web()
    page, other = site.tab(), site.tab()
    edits = [
        call("edit", path="a_long.py", old="LINE_1 = 1\n", new="LINE_1 = 'kept'\n"),
        call("edit", path="a_long.py", old="LINE_15 = 15", new="LINE_15 = 'undecided'"),
        call("edit", path="a_long.py", old="LINE_28 = 28", new="LINE_28 = 'dropped'"),
        call("edit", path=PRICE, old="sum(prices)", new="round(sum(prices))"),
    ]
    model.will(edits, f"Done.\nCheck: `{sys.executable} check.py`")
    say(page, "change both", "Build")
    settled(page, "2 files staged")

    changes = page.get_by_role("region", name="Changes")
    expect(changes.get_by_role("heading")).to_have_text([PRICE, "a_long.py"])
    old, new = (changes.locator(f"code.{side}").first.bounding_box() for side in ("old", "new"))
    assert old["y"] == new["y"]
    assert old["x"] + old["width"] <= new["x"]
    for name in (PRICE, "a_long.py: Hunk 1"):
        button(changes.get_by_role("group", name=name), "Accept").click()
    button(changes.get_by_role("group", name="a_long.py: Hunk 3"), "Reject").click()
    expect(changes).not_to_contain_text("dropped")
    assert ["undecided" in (staged := shop("diff").out), "dropped" in staged] == [True, False]
    assert (shop.read("a_long.py"), shop.read(PRICE)) == (LONG, price)

    button(other, "Apply 2 accepted").click()
    button(other.get_by_role("dialog"), "Apply").click()
    button(page.get_by_role("region", name="Approval"), "Approve").click()
    expect(thread(page).locator(".check")).to_contain_text("halfway")
    expect(thread(page)).not_to_contain_text("finished")
    button(page, "Stop").click()
    expect(thread(page).get_by_role("img", name="stopped")).to_be_visible()
    shop.write("go", "")
    button(page, "Finish").click()
    button(page.get_by_role("region", name="Approval"), "Approve").click()
    settled(other, "Passed")
    assert shop.read("a_long.py") == LONG.replace("LINE_1 = 1\n", "LINE_1 = 'kept'\n")
    assert "round(sum(prices))" in shop.read(PRICE)

    button(page, "Undo apply").click()
    button(page.get_by_role("dialog"), "Undo").click()
    settled(page, "Undid the apply")
    expect(button(page, "Undo apply")).to_have_count(0)
    assert (shop.read("a_long.py"), shop.read(PRICE)) == (LONG, price)


@posix_only
def test_a_failed_check_goes_to_build_or_is_left_out(pal, model, web):
    page = web().tab()
    model.will(FIX, "See `stats.py:2`.\nCheck: `echo wrong sum; false`")
    page.get_by_role("radio", name="Build").check()
    page.get_by_role("textbox", name="Message").fill("fix the mean")
    button(page, "Send").dblclick(delay=100)
    button(page, "Apply").click()
    button(page, "Approve").wait_for()
    size = page.viewport_size
    page.set_viewport_size({"width": 400, "height": 800})
    page.get_by_role("radio", name="Conversation waits for you").check()
    button(page, "Approve").click()
    expect(page.get_by_role("radio", name="Conversation", exact=True)).to_be_checked()
    page.set_viewport_size(size)
    expect(thread(page).get_by_text("Your files are as they were")).to_have_count(1)
    assert pal.read("stats.py") == STATS
    model.will("The check is wrong.")
    button(page, "Have Build fix it").click()
    settled(page, "The check is wrong.")
    assert "wrong sum\n</output>" in model.requests[-1].last
    expect(thread(page)).not_to_contain_text("pal ")

    page.get_by_role("checkbox", name="echo wrong sum").uncheck()
    button(page, "Apply").click()
    expect(page.get_by_text("Nothing is staged")).to_be_visible()
    thread(page).get_by_role("link", name="stats.py:2").click()
    expect(page.locator(".cm-sent")).to_have_text("    return sum(values) / len(values)")
    assert pal.read("stats.py") == FIXED_STATS


def test_nothing_is_lost_by_a_reload_or_a_dropped_connection_in_mid_answer(pal, database, model, web):
    site, sockets = web(), []
    page, other = site.tab(), site.tab()
    other.route_web_socket("**/web/live*", lambda socket: sockets.append((socket, socket.connect_to_server())))
    other.reload()
    hold = model.will_stall("Half of an answer, and then the rest.")
    model.will("The second answer.")
    say(page, "what does mean do?")
    expect(thread(page)).to_contain_text("Half of")
    say(page, "and spread?")
    expect(thread(other)).to_contain_text("Queued")
    page.get_by_role("textbox", name="Message").fill("half a thought")

    page.reload()
    expect(thread(page)).to_contain_text("Half of")
    expect(page.get_by_role("textbox", name="Message")).to_have_value("half a thought")
    for ends in list(sockets):
        for end in ends:
            end.close()
    hold.set()

    for tab in (page, other):
        expect(thread(tab).locator(".prose")).to_have_text(
            ["Half of an answer, and then the rest.", "The second answer."]
        )
        expect(thread(tab).locator(".bubble")).to_have_text(["what does mean do?", "and spread?"])
    assert len(model.requests) == 2


def test_stop_ends_the_call_and_a_failure_holds_back_what_was_queued(pal, model, web):
    page = web().tab()
    model.will_stall()
    say(page, "what does mean do?")
    expect(thread(page)).to_contain_text("Half of")
    say(page, "and spread?")
    expect(thread(page)).to_contain_text("Queued")
    button(page, "Stop").click()
    settled(page, "Not sent")
    assert model.hung_up.wait(30)
    expect(thread(page)).to_contain_text("Half of")

    model.will(refusal(400, "Out of order"), "It divides.")
    button(page, "Continue").click()
    expect(thread(page).get_by_role("alert")).to_contain_text(["Out of order"])
    button(page, "Continue").click()
    settled(page, "It divides.")
    assert "and spread?" not in model.requests[-1].text
    model.will(call("ask_user", question="Which one?", options=["This", "That"]), "Understood.")
    button(page, "Send this message").click()
    expect(page.get_by_role("region", name="Question")).to_be_visible()
    say(page, "neither")
    settled(page, "Understood.")
    assert model.requests[-1].tool_results == ["The user answered: neither"]


def test_what_was_sent_opens_and_a_question_card_is_answered(pal, model, web):
    (document := docx.Document()).add_paragraph("A refund for a spread takes nine days.")
    document.save(pal.folder / "guide.docx")
    pal("memory", "add", "The spread is always given in whole numbers")
    page = web().tab()
    model.will(call("ask_user", question="Which one?", options=["The range", "The variance"]), "Then the range.")
    say(page, "how long does a refund for a spread take, and is @stats.py in whole numbers?")
    card = page.get_by_role("region", name="Question")
    expect(card).to_contain_text("Which one?")
    page.reload()
    button(card, "The variance").click()
    settled(page, "Then the range.")
    assert model.requests[-1].tool_results == ["The user answered: The variance"]

    sent = page.get_by_role("group", name="Sent to the model")
    sent.get_by_role("button", name="stats.py").first.click()
    expect(page.locator(".cm-sent", has_text="def spread")).to_be_visible()
    sent.get_by_role("button", name="guide.docx").click()
    expect(page.locator(".cm-sent", has_text="nine days")).to_have_text("A refund for a spread takes nine days.")
    sent.get_by_role("button", name="whole numbers").click()
    expect(page.get_by_role("dialog")).to_contain_text("The spread is always given in whole numbers")
    page.keyboard.press("Escape")
    pal.write("stats.py", f"# Since then\n{STATS}")
    sent.get_by_role("button", name="stats.py").first.click()
    expect(page.get_by_role("dialog").locator("pre")).to_have_text(STATS)
    page.keyboard.press("Escape")
    button(sent, "Sent with").click()
    assert page.get_by_role("dialog").locator("pre").text_content() == model.requests[0].last


def test_steps_autonomy_rewind_branches_and_plans(pal, model, web):
    page = web().tab()
    model.will("1. Fix stats.py\n2. Describe it in notes.md", FIX, "Fixed.")
    say(page, "plan the fix", "Plan")
    page.get_by_role("combobox", name="Autonomy").select_option("full")
    button(page, "Allow").click()
    expect(page.get_by_text("Autonomy: full")).to_be_visible()
    button(page.get_by_role("region", name="Steps"), "Continue").click()
    settled(page, "1 of 2 steps built")
    assert pal.read("stats.py") == FIXED_STATS
    assert pal("autonomy", "--json").json["level"] == "semi"

    button(page, "Rewind to before this message").click()
    button(page.get_by_role("dialog"), "Rewind").click()
    expect(page.get_by_role("textbox", name="Message")).to_have_value("plan the fix")
    expect(thread(page)).not_to_contain_text("Fixed.")
    assert pal.read("stats.py") == STATS
    button(page, "History").click()
    button(page, "Undo the last rewind").click()
    settled(page, "Fixed.")
    assert pal.read("stats.py") == FIXED_STATS

    button(page, "main").click()
    button(page, "New branch").click()
    page.get_by_label("Name", exact=True).fill("other way")
    button(page, "Create").click()
    expect(button(page, "other way")).to_be_visible()
    button(page, "New plan").click()
    expect(thread(page)).to_contain_text("Ask about project")
    button(page, "Plans").click()
    page.get_by_role("dialog").locator("button.entry", has_text="plan the fix").click()
    settled(page, "On the branch other way")


def test_a_long_thread_is_shown_from_its_end_and_follows_the_terminal(pal, model, web):
    site = web()
    with contextlib.closing(site.client()) as client:
        for number in range(45):
            client.post("/web/desks/studio/messages", json={"id": str(number), "text": f"question {number}"})
            wait_until(lambda: len(model.requests) > number)  # noqa: B023
    page = site.tab()
    expect(thread(page).get_by_text("question 44")).to_be_in_viewport()
    expect(thread(page).get_by_text("question 0")).to_have_count(0)
    button(page, "Show earlier messages").click()
    expect(thread(page).locator(".bubble")).to_have_count(45)

    pal("plans", "rewind", "--conversation")
    expect(thread(page).locator(".bubble")).to_have_count(44)
    pal("ask", "--continue", "typed in a terminal")
    expect(thread(page).locator(".bubble").last).to_have_text("typed in a terminal")
    pal("ask", "something else")
    button(page, "Open it").click()
    expect(thread(page).locator(".bubble")).to_have_text(["something else"])


@pytest.mark.parametrize("place", ["studio", "chat"])
def test_the_microphone_fills_the_box(pal, hosted, web, place):
    pal.env |= {"PAL__VOICE__MODEL": "groq", "PAL__MODELS__MAIN": "groq:mock"}
    hosted.transcript, page = "spoken words", web().tab(place)
    button(page, "Dictate").click()
    expect(page.get_by_text("It goes to groq")).to_be_visible()
    page.wait_for_timeout(1500)  # It beeps once a second.
    button(page, "Finish dictating").click()

    expect(page.get_by_role("textbox", name="Message")).to_have_value("spoken words")
    assert b"WAVEfmt" in wait_until(lambda: hosted.recordings)[0].raw
    assert not hosted.requests
