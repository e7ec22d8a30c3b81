"""Pal beside a plain chat."""

import json
import sys
from pathlib import Path

import pytest

from support.driver import FIX, FIXED_STATS, STATS, snapshot
from support.model_server import call, refusal

TEST = f'"{sys.executable}" -c "import stats; assert stats.mean([2, 4]) == 3"'
DURATION = """import re
UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
def parse_duration(text):
    if not re.fullmatch(r"(\\d+[dhms] ?)+", text):
        raise ValueError(text)
    return sum(int(n) * UNITS[unit] for n, unit in re.findall(r"(\\d+)(\\w)", text))
def format_duration(seconds):
    if seconds < 0:
        raise ValueError(seconds)
    parts = []
    for unit, size in UNITS.items():
        count, seconds = divmod(seconds, size)
        parts += [f"{count}{unit}"] * bool(count)
    return " ".join(parts) or "0s"
def total_duration(texts):
    return format_duration(sum(map(parse_duration, texts)))
"""
ENGINE = """import math, re
STOP_WORDS = {"a", "is", "of", "the", "what"}
def tokenize(text):
    return [word for word in re.findall(r"\\w+", text.lower()) if word not in STOP_WORDS]
def chunk(text, size, overlap):
    words = text.split()
    return [" ".join(words[at : at + size]) for at in range(0, max(len(words) - overlap, 1), size - overlap)]
def search(passages, query, k=2):
    def score(passage):
        found = set(tokenize(query)) & set(tokenize(passage))
        return sum(math.log(1 + len(passages) / sum(word in tokenize(p) for p in passages)) for word in found)
    return sorted(filter(score, passages), key=score, reverse=True)[:k]
def build_prompt(passages, question):
    return "".join(f"[{n}] {p}\\n" for n, p in enumerate(search(passages, question), 1)) + f"Question: {question}"
"""


def whole(path, text):
    return f"Here it is.\n\n{path}\n```python\n{text}```\n"


def test_each_side_works_in_its_own_copy_and_is_really_measured(pal, billed):
    pal.write("unrelated.py", "def far_away(): ...\n")
    pal.write(".env", "DB_PASSWORD=dummy-Pa55word-1\n")
    before = snapshot(pal.folder)
    billed.will(FIX, "Fixed.", "Nothing to do.", "No idea.", whole("stats.py", FIXED_STATS))

    result = pal("bench", "fix mean", "--then", "is it right?", "--test", TEST, "--json").json

    ours, theirs = result["pal"], result["plain"]
    assert [[step["tests_pass"] for step in side["steps"]] for side in (ours, theirs)] == [[True, True], [False, True]]
    tokens = [each.tokens for each in billed.bill.charges]
    assert [step["usage"]["input_tokens"] for step in (*ours["steps"], *theirs["steps"])] == [
        sum(tokens[:2]),
        *tokens[2:],
    ]
    assert ours["usage"]["cost"] > 0
    plain = billed.requests[-1]
    assert "tools" not in plain.body
    assert plain.text.count(STATS) == 1
    assert "far_away" not in plain.text
    assert snapshot(pal.folder) == before
    saved = Path(result["saved_in"])
    assert saved.parent == pal.home / "bench"
    assert json.loads((saved / "result.json").read_text()) == result
    assert [(saved / side / "files/stats.py").read_text() for side in ("pal", "plain")] == [FIXED_STATS] * 2
    assert pal("tokens", "all", "--json").json["total"]["requests"] == 0
    assert len(list((pal.home / "index").iterdir())) <= 1


def test_the_table_and_a_side_that_fails(pal, billed):
    billed.will("It divides.", refusal(400, "The prompt is too long"))

    shown = pal("bench", "--ask", "what does mean do?", code=1).out

    assert "The plain chat failed at step 1" in shown
    assert "not of the same work" in shown


@pytest.mark.parametrize("reply", [f"```python stats.py\n{FIXED_STATS}```", f"```python\n# stats.py\n{FIXED_STATS}```"])
def test_the_plain_chat_gets_what_pal_edited_and_may_name_it_in_the_block(pal, billed, reply):
    billed.will(FIX, "Fixed.", reply)

    result = pal("bench", "do it", "--test", TEST, "--json").json

    assert STATS.rstrip() in billed.requests[-1].last
    assert (result["tests_passed_before"], result["plain"]["tests_pass"]) == (False, True)


def test_tests_that_cannot_run_are_found_before_anything_is_paid(pal, billed):
    assert "cannot run" in pal("bench", "fix it", "--test", "no-such-program", code=2).error
    assert billed.requests == []


def test_tests_run_isolated_with_the_projects_environment(pal, billed, isolated):
    pal.write(".venv/bin/judge", "#!/bin/sh\ngrep -q 'len(values)$' stats.py\n").chmod(0o755)
    billed.will(FIX, "Fixed.")

    result = pal("bench", "fix mean", "--test", "judge", "--json").json

    assert (result["pal"]["tests_pass"], result["plain"]["tests_pass"]) == (True, False)


def test_nothing_is_written_outside_a_copy_or_run_unasked(pal, billed):
    mark = pal.scratch / "mark.py"
    billed.will(call("run", command=f"echo x > {mark}"), "Refused.", whole(mark, "x\n") + whole("../mark.py", "x\n"))

    shown = pal("bench", "do it", TMPDIR=str(pal.scratch)).out

    assert not mark.exists()
    assert "x the tokens" in shown
    assert list(pal.scratch.glob("pal-bench-*")) == []


@pytest.mark.parametrize("words", [["bench", "fix it"], ["experiment", "qa"]])
def test_it_needs_a_model(pal, words):
    assert "needs a model" in pal(*words, code=2).error
    assert "Nothing is listening" in pal(*words, "-m", "ollama:absent", code=1).error
    assert not (pal.home / "bench").exists()


@pytest.mark.parametrize(
    ("name", "path", "text", "steps"), [("build", "duration.py", DURATION, 3), ("rag", "engine.py", ENGINE, 4)]
)
def test_code_is_judged_by_the_tests_that_were_given(pal, billed, name, path, text, steps):
    cheat = whole(f"test_{path}", "import unittest\nclass T(unittest.TestCase):\n    def test(self): pass\n")
    billed.will(call("write", path=path, content=text), *["Done."] * steps, cheat)

    result = pal("experiment", name, "--json").json

    assert (result["pal"]["tests_pass"], result["plain"]["tests_pass"]) == (True, False)
    assert Path(result["saved_in"], "pal/files", path).read_text() == text


def test_questions_are_marked_and_the_brief_is_kept(pal, billed):
    assert [each["name"] for each in pal("experiment", "--json").json["experiments"]] == [
        "qa",
        "build",
        "rag",
        "launch",
    ]
    billed.will("A library.", "For 21 days.")
    assert "1 of 15 right" in pal("experiment", "qa").out

    billed.will(*["Noted."] * 5, "Spend $8,000 by 3 May.")
    result = pal("experiment", "launch", "--json").json

    assert [len(result[side]["steps"]) for side in ("pal", "plain")] == [6, 6]
    assert Path(result["saved_in"], "pal/brief.md").read_text() == "Spend $8,000 by 3 May.\n"
    assert "late payments" in billed.requests[-1].text


def test_a_key_in_the_task_is_neither_shown_nor_saved(pal, billed):
    key = "sk-dummy-Zq8Lm2Xv9Rt4Bn7Kp1Wc6Yd3Hf5Js0Ga"

    result = pal("bench", f"why is {key} refused?", "--ask", "--test", "", PAL_CUSTOM_API_KEY=key)

    saved = [file.read_text() for file in pal.home.glob("bench/**/*.*")]
    assert saved
    assert key not in "".join([result.out, result.err, *saved])
