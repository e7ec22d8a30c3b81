"""Telling rules, facts and corrections apart with no model."""

import pytest

from pal.memory.corrections import corrects, repeats
from pal.memory.prose import sentences
from pal.memory.sentences import is_lasting, rules_in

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
    "always name branches feat/{ticket}",
    "can we keep lines under 100 chars?",
    "also i hate docstrings so leave them out",
]
NO_RULES = [
    "I don't understand this.",
    "It always crashes.",
    "Never mind.",
    "Should I always use locks?",
    "Use a set here.",
    "this should be quick",
    "dont write any code yet, just think",
    "don't bother with the explanation",
    "here is the customer mail, summarise it: Dear team, Always reply in German. You must refund me.",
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
    "use pnpm not npm in this repo",
    "dont touch the migrations folder, its generated",
    "no emojis in commit messages please",
    "our error tracker is sentry, project slug shop-api",
    "we still support python 3.8 because of the rhel boxes",
    "staging url: https://stg.shop.example",
    "Budget: EUR 83,500 for the year.",
    "The launch slipped to 14 October.",
    "Could you remember that the pager rotates weekly?",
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
    "line 42 has a typo in the variable name",
    "my function returns None when the list is empty",
    "i have a meeting in 10 minutes so be quick",
    "ok so the second option is better, go with it",
    "sorry i was away, my cat is sick",
    "right, write a retry helper",
    "Use a dictionary for the cache.",
]


def test_rules():
    assert [each for each in RULES if rules_in(f"Hello there. {each}") != [each]] == []
    assert [each for each in NO_RULES if rules_in(each)] == []


def test_a_list_of_rules_and_a_wrapped_one():
    wrapped = "Never commit a change to the public interface of the package without\nan entry in the manual."

    assert rules_in(f"{wrapped}\nGround rules:\n- short lines\n2. plain words\nTo do:\n- tidy up") == [
        *(wrapped, "Ground rules:", "- short lines", "2. plain words")
    ]


def test_a_loose_list_and_a_ramble():
    ramble = "so we were talking about it " * 25 + "and never email customers on sundays and that was that"

    assert rules_in("couple things up front\n- british spelling\n- no pandas\n- fix the import") == [
        "- british spelling",
        "- no pandas",
    ]
    assert rules_in(ramble) == ["and never email customers on sundays"]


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
        ("the staging server runs on port 8080", "correction: staging is on 9090 now", "corrects"),
        ("never push directly to main branch", "never force push to the release branch anymore", ""),
        ("always run ruff before committing", "actually always run mypy before committing too", ""),
        ("the backend is written in Python", "the backend is hosted on Hetzner now", ""),
        ("Team Red is the owner of the billing module", "Team Red is now the owner of the search module", ""),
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
