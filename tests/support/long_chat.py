"""A scripted chat about Python, with twenty facts and rules planted in its first ten turns."""

import re
from pydoc_data.topics import topics

# What the user says, how they ask about it later, and what the request must then hold.
PLANTED = [
    ("Our staging database listens on port 6543.", "Which port does the staging database use?", "6543"),
    ("Always answer in British English.", "Which spelling did I want?", "Always answer in British English."),
    ("The launch date is 14 March 2027.", "When is the launch?", "14 March 2027"),
    ("We can spend at most $42,000 on hosting.", "What is the hosting budget?", "$42,000"),
    ("Never suggest editing files under vendor/.", "What is off limits?", "Never suggest editing files under vendor/."),
    ("The billing service is written in Elixir.", "What language is billing in?", "Elixir"),
    ("We decided to drop support for Python 3.9.", "What did we decide about old versions?", "Python 3.9"),
    ("My laptop has 24 GB of memory.", "How much RAM do I have?", "24 GB"),
    ("From now on, keep every example under ten lines.", "How long may examples be?", "every example under ten lines"),
    ("The config file lives in deploy/settings.toml.", "Where is the config?", "deploy/settings.toml"),
    ("The project's code name is Heron.", "Remind me of the code name.", "Heron"),
    ("Releases go out on Thursdays.", "On which day do we ship?", "Thursdays"),
    (
        "Don't use global variables in examples.",
        "What should examples avoid?",
        "Don't use global variables in examples.",
    ),
    ("The API rate limit is 350 requests a minute.", "What was the rate limit again?", "350 requests"),
    ("Our largest customer has 18,400 seats.", "How big is our largest customer?", "18,400"),
    ("I prefer pathlib over os.path.", "Which path library do I like?", "pathlib over os.path"),
    ("The nightly job starts at 02:15 UTC.", "When does the nightly job run?", "02:15 UTC"),
    ("Logs are kept for ninety days.", "How long do we retain logs?", "ninety days"),
    ("Variable names must be in snake_case.", "How do we name variables?", "Variable names must be in snake_case."),
    ("The office wifi is called Fernwood.", "What is the wifi's name?", "Fernwood"),
]
_ASKING = ("Explain {} in Python.", "How does {} work?", "What should I know about {}?", "Give me an overview of {}.")
_TOPICS = [(name.replace("-", " "), re.sub(r"\s+", " ", text)) for name, text in sorted(topics.items())]


def script(turns, tokens, *, asks_from=None):
    """Each turn's message, its answer of about so many tokens, and what its request must hold."""
    asks_from = turns - len(PLANTED) + 1 if asks_from is None else asks_from
    for number in range(1, turns + 1):
        at = number * 7 % len(_TOPICS)
        answer = " ".join(text for _, text in (_TOPICS * 2)[at : at + 12])[: tokens * 4]
        question = _ASKING[number % len(_ASKING)].format(_TOPICS[at][0])
        if number <= len(PLANTED) // 2:
            yield " ".join([PLANTED[2 * number - 2][0], PLANTED[2 * number - 1][0], question]), answer, None
        elif 0 <= number - asks_from < len(PLANTED):
            yield PLANTED[number - asks_from][1], answer, PLANTED[number - asks_from][2]
        else:
            yield question, answer, None
