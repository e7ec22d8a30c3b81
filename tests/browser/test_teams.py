"""The Teams page, and addressed messages."""

import re

from playwright.sync_api import expect

from support.browser import button, say, settled, thread
from support.driver import FIX
from support.model_server import call
from support.teams import cast, end_background_processes, make_agents, report, sent_to


def test_topics_rooms_delegations_and_live_sessions_are_shown(pal, model, web, request):
    request.addfinalizer(lambda: end_background_processes(pal))
    make_agents(pal, "boss", "ann")
    pal("team", "create", "crew", "--manager", "boss", "--member", "ann:Coder")
    remember = call("remember", fact="Likes tea")
    worker = [FIX, call("run", command="touch made"), report("Fixed <b>it</b>.", "pytest"), "Live and well."]
    cast(model, boss=["We ship."], ann=["Ann here.", remember, "Kept."], pal=worker)
    pal("team", "chat", "crew", "--topic", "launch", "Ready?")
    page = web().tab()

    page.get_by_role("textbox", name="Message").press_sequentially("@agent:a")
    page.get_by_role("option", name="agent:ann").click()
    page.keyboard.type("hello\n")
    settled(page, "ann answered: Ann here.")
    say(page, "@agent:ann I like tea")
    settled(page, "Its request waits for you on the Teams page")
    assert sent_to(model, "pal") == []

    def open_entry(name):
        page.get_by_role("navigation", name="Teams").get_by_role("link", name=name).click()

    page.get_by_role("link", name="Teams").click()
    open_entry("ann Paused")
    button(page, "Approve").click()
    expect(thread(page)).to_contain_text("Kept.")
    open_entry(re.compile("^direct"))
    page.get_by_role("link", name="hello").click()
    expect(thread(page)).to_contain_text("Kept.")
    open_entry("crew")
    page.get_by_role("link", name="Ready?").click()
    expect(thread(page).locator(".answer")).to_have_text("bossWe ship.", use_inner_text=False)

    pal("delegation", "start", "--background", "--accept", "The tests pass", "Fix mean")
    open_entry("Fix mean")
    button(page, "Deny").click()
    expect(page.get_by_role("region", name="What the worker says")).to_contain_text("Fixed <b>it</b>.")
    expect(page.get_by_role("row", name="The tests pass")).to_contain_text("Unverified")
    page.get_by_role("link", name="Audit").click()
    expect(page.get_by_role("region", name="Approvals")).to_contain_text("touch made: denied")
    button(page, "Take its edits").click()
    expect(thread(page)).to_contain_text("staged")
    assert pal.staged == ["stats.py"]

    name = pal("live", "start", "--kind", "plain").out.strip()
    page.get_by_role("link", name="Teams").click()
    open_entry(name[:8])
    say(page, "are you there?")
    expect(thread(page)).to_contain_text("Live and well.")
    button(page, "Stop session").click()
    button(page, "Stop").click()
    expect(page.get_by_text("It is stopped.")).to_be_visible()

    cast(model, pal=[call("report", summary="No.", claims=[{"criterion": 1, "met": False}])])
    pal("delegation", "start", "--background", "--accept", "It flies", "Add wings")
    expect(page.get_by_role("link", name="Add wings")).to_contain_text("Not met")
    open_entry("Add wings")
    expect(page.locator("header", has_text="Add wings")).to_contain_text("Not met")
