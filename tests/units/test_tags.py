import pytest

from pal.base.signals import TextDelta, ThinkingDelta
from pal.models.tags import TagFilter, split_thinking
from support.streams import pieces


@pytest.mark.parametrize(
    ("written", "thinking", "answer"),
    [
        ("\n<think>a < b</think>\n\nYes, a < b.", "a < b", "Yes, a < b."),
        ("<think>never closed", "never closed", ""),
        ("Use <think> tags <", "", "Use <think> tags <"),
        ("<th", "", "<th"),
        ("  indented\n", "", "  indented\n"),
        ("```python\nx\n```", "", "```python\nx\n```"),
    ],
)
def test_however_a_reply_is_cut_up_the_same_text_is_shown(written, thinking, answer):
    assert split_thinking(written) == (thinking, answer)
    for size in range(1, len(written) + 1):
        shown = []
        stream = TagFilter(shown.append, expect_calls=True)
        for piece in pieces(written, size):
            stream(TextDelta(piece))
        stream.finish(answer)

        assert "".join(each.text for each in shown if isinstance(each, TextDelta)) == answer
        assert "".join(each.text for each in shown if isinstance(each, ThinkingDelta)) == thinking
