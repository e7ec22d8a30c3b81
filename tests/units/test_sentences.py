"""Telling rules, facts and corrections apart with no model."""

import pytest

from pal.memory.corrections import corrects, repeats
from pal.memory.sentences import is_lasting, rules_in, sentences

RULES = [
    "Always answer in French.",
    "please never touch the migrations folder",
    "From now on, sign off with a haiku.",
    "Don't add dependencies.",
    "Use tabs, not spaces.",
    "All dates must be in ISO format.",
    "Could you always show the diff first?",
    "Rule 3: no emojis.",
    "Keep answers under 50 words.",
    "No bullet points.",
    "Call me captain.",
    "End every reply with the word over.",
    "Whenever you write SQL, quote the names.",
    "Antworte immer auf Deutsch.",
]
NO_RULES = [
    "I don't understand this.",
    "It always crashes.",
    "Never mind.",
    "Should I always use locks?",
    "Use a set here.",
]
LASTING = [
    "Our staging database listens on port 6543.",
    "We use pnpm in this repository.",
    "I prefer tabs over spaces.",
    "Remember that deploys freeze in December.",
    "Postgres is at version 16 in production.",
    "This project targets Python 3.11.",
    "By the way, the CI runs on Buildkite.",
    "Test coverage is measured with slipcover.",
    "I'm a backend developer who is new to React.",
    "We decided to drop IE support.",
    "My favourite colour is teal.",
]
PASSING = [
    "Fix the function that is slow.",
    "Why is the build red?",
    "The login test is failing with a KeyError.",
    "I want you to add a cache.",
    "That is wrong.",
    "Explain how the parser works in detail.",
    "Frobnicate the widgets that are blue.",
    "We need to rename this class.",
    "Here is the output:",
    "where is the login handler defined",
    "Thanks, that was really helpful.",
]


def test_rules():
    assert [each for each in RULES if rules_in(f"Hello there. {each}") != [each]] == []
    assert [each for each in NO_RULES if rules_in(each)] == []


def test_a_list_of_rules_and_a_wrapped_one():
    wrapped = "Never commit a change to the public interface of the package without\nan entry in the manual."

    assert rules_in(f"{wrapped}\nGround rules:\n- short lines\n2. plain words\nTo do:\n- tidy up") == [
        *(wrapped, "Ground rules:", "- short lines", "2. plain words")
    ]


def test_what_lasts():
    assert [each for each in LASTING if not is_lasting(each)] == []
    assert [each for each in PASSING if is_lasting(each)] == []


def test_pasted_text_is_no_prose():
    pasted = (
        "See v1.2, e.g. this.\n```\nAlways x.\n```\n> Quoted.\n    code()\nValueError: bad\n2026-01-01 10:00 up\nDone!"
    )

    assert sentences(pasted) == ["See v1.2, e.g. this.", "Done!"]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("The API runs on port 80.", "FYI, the API runs on port 80", "repeats"),
        ("The API runs on port 80.", "The API runs on port 81.", "corrects"),
        ("Our database is MySQL.", "Our database is Postgres.", "corrects"),
        ("My favourite colour is teal.", "My favourite colour is green.", "corrects"),
        ("We use npm for packages.", "We now use pnpm for packages.", "corrects"),
        ("We deploy on Fridays.", "Actually, we deploy on Mondays.", "corrects"),
        ("Always squash commits.", "Never squash commits.", "corrects"),
        ("I prefer tabs over spaces.", "I prefer spaces over tabs.", "corrects"),
        ("Service A runs on port 80.", "Service B runs on port 81.", ""),
        ("Worker 1 runs on port 80.", "Worker 2 runs on port 80.", ""),
        ("We use Redis for caching.", "We use Redis for queues.", ""),
        ("The API is public.", "The API is written in Go.", ""),
        ("The API is public.", "The API is versioned.", ""),
        ("The API runs on port 80.", "The API also runs on port 443.", ""),
        ("The staging host is in Oslo.", "Actually, the production host is in Bern.", ""),
    ],
)
def test_a_new_note_beside_an_old_one(old, new, expected):
    assert ("repeats" if repeats(new, old) else "corrects" if corrects(new, old) else "") == expected
