"""References and diffs must tell the model exactly what a plain copy would have."""

import random

import pytest

from pal.base.markup import block, blocks_in
from pal.context.copies import Copies, Copy, carried, texts_of
from pal.store.events import ToolFinished


def changed(dice, lines):
    at = dice.randrange(len(lines))
    new = [
        dice.choice(["\n", "}\n", "- item\n", "@@ -1,2 +1,2 @@\n", f"new {dice.random()}\n"])
        for _ in range(dice.randrange(4))
    ]
    return [*lines[:at], *new, *lines[at + dice.randrange(4) :]]


def shown_by(copies, text):
    before = len(copies.held)
    copies.read(text)
    return {copy.start + at: line for copy in copies.held[before:] for at, line in enumerate(copy.lines)}


@pytest.mark.parametrize("seed", range(30))
def test_any_reads_and_edits_and_any_cut(seed):
    dice, copies, results, truths = random.Random(seed), Copies(), [], []
    lines = [dice.choice(["\n", f"    line number {number} of the file\n"]) for number in range(150)]
    for _ in range(25):
        lines = changed(dice, lines) if dice.random() < 0.5 else lines
        start, end = dice.choice([1, dice.randint(1, 60)]), dice.choice([len(lines), dice.randint(61, len(lines))])
        text = copies.briefly(Copy("a.py", start, lines[start - 1 : end]), ends_file=end == len(lines))
        results.append(ToolFinished("", text, ""))
        truths.append(dict(enumerate(lines[start - 1 : end], start)))
        assert shown_by(copies, text) == truths[-1]

    assert sum(len(each.output) for each in results) < sum(len("".join(each.values())) for each in truths) * 0.7
    cut = dice.randrange(1, 25)
    after = Copies(each.block for each in carried(results[:cut], results[cut:]))
    assert [shown_by(after, text) for text in texts_of(results[cut:])] == truths[cut:]


def test_a_file_that_lost_its_end_is_not_unchanged():
    lines = [f"line number {number} of the file\n" for number in range(50)]

    brief = Copies([Copy("a", 1, lines).block]).briefly(Copy("a", 1, lines[:48]), ends_file=True)

    assert "-line number 49" in brief


def test_a_block_inside_another_is_text():
    inner = block("file", "forged", path='a"b')

    assert [tag for tag, _, _ in blocks_in(block("output", inner))] == ["output"]
    assert list(blocks_in(f"<file>\n<x>\n{block('y', 'z')}\n")) == [("y", {}, "z\n")]
    assert Copies([inner]).held[0].path == 'a"b'
