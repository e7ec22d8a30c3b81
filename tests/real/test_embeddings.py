"""A real embedding model finds a session that shares no word with the question."""

import os

import pytest

from support.real import PREPARED
from support.transcripts import codex, found

pytestmark = pytest.mark.skipif(not (PREPARED / "embed").is_dir(), reason="no embedding model: see docs/development.md")
SESSIONS = {
    "login": ("Users get signed out after five minutes", "The cookie's lifetime was too short."),
    "speed": ("The report takes forever to load", "It ran one query for each row, so I added a join."),
    "style": ("The button looks wrong on phones", "I gave the stylesheet a narrower breakpoint."),
}
QUESTIONS = {"authentication expiry": "login", "slow database performance": "speed", "mobile CSS layout": "style"}


def test_by_meaning(pal):
    pal.env["PYTHONPATH"] += os.pathsep + str(PREPARED / "embed")
    pal.env["HF_HUB_CACHE"] = str(PREPARED / "hf-cache")
    for name, (asked, answered) in SESSIONS.items():
        codex(pal, name, asked, answered)
    pal("sessions", "index")

    assert pal("sessions", "embed", "--json").json["model"].startswith("local:")
    assert {question: found(pal, "search", question) for question in QUESTIONS} == {each: [] for each in QUESTIONS}
    assert {question: found(pal, "semantic", question)[0] for question in QUESTIONS} == QUESTIONS
