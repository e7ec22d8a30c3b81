"""Markdown as it streams into a terminal."""

import itertools
import random
import re

import pytest

from pal.terminal.markdown import Stream

DOCUMENT = (
    '# Title\n\n\nSome **bold** text.\n\n- one\n  1. two\n\n```python\n"""a\n# b\n"""\n\n\nx = 1\n```\n'
    "| a | b |\n|---|--:|\n| 1 | 2 |\nEnd"
)


def drawn(text, width=40, pieces=None):
    stream = Stream()
    return [line for piece in pieces or [text] for line in stream.feed(piece, width)] + stream.end(width)


def plain(text, width=40):
    return [re.sub(r"\x1b\[[\d;]*m", "", line) for line in drawn(text, width)]


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        ("a **b** *c* `d` ~~e~~", ["a b c d e"]),
        ("__init__.py, a_b_c and 2 * 3 * 4", ["__init__.py, a_b_c and 2 * 3 * 4"]),
        ("List<String> &amp; <div>", ["List<String> &amp; <div>"]),
        ("[docs](http://a.b/c) <http://d.e>", ["docs (http://a.b/c) http://d.e"]),
        ("12. " + "word " * 9, ["12. " + "word " * 6 + "word", "    word word"]),
        ("````\n```\n**x**\n````\n**y**", ["````", "```", "**x**", "````", "y"]),
        ("```\n" + "x" * 90, ["```", "x" * 90]),
        ("src/*.py, tests/*.py, w*h*2, 2**8*3**2", ["src/*.py, tests/*.py, w*h*2, 2**8*3**2"]),
        ("C:\\a\\_b\\.env\n\n    x = *a* _b_", ["C:\\a\\_b\\.env", "", "    x = *a* _b_"]),
        ("| a |\n|---|\n| `b | c` |", ["a", "─────", "b | c"]),
        ("| no table\ntext", ["| no table", "text"]),
        ("| a |\n|---|\n| 1 | 2 |", ["a", "─────", "1   2"]),
        ("#include <x>\n\n\n> q", ["#include <x>", "", "│ q"]),
    ],
)
def test_nothing_that_was_written_is_lost(source, shown):
    assert plain(source) == shown


def test_where_the_chunks_end_makes_no_difference():
    for seed in range(50):
        cuts = [0, *sorted(random.Random(seed).sample(range(len(DOCUMENT)), 20)), len(DOCUMENT)]

        assert drawn("", pieces=[DOCUMENT[a:b] for a, b in itertools.pairwise(cuts)]) == drawn(DOCUMENT)


def test_a_string_keeps_its_colour_over_lines():
    _, first, second, _, code, _ = drawn('```python\n"""a\n# b\n"""\n# c\n```')

    assert first[:5] == second[:5] != code[:5]


def test_what_is_unfinished_stays_small():
    stream = Stream()
    stream.feed("word " * 50_000, 80)

    assert len(stream.unfinished(80, 6)) == 6
