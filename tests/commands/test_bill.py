"""The bill of a scripted chat. benchmarks/cost has longer ones, and real transcripts."""

import pytest

from support.long_chat import script
from support.regimes import REGIMES, compare


@pytest.mark.parametrize(("rule_tokens", "answer_tokens"), [(3300, 1500), (0, 450)])
@pytest.mark.parametrize("regime", REGIMES)
def test_it_never_costs_much_more_than_the_better_of_the_simple_ways(tmp_path, regime, rule_tokens, answer_tokens):
    result = compare(tmp_path, script(50, answer_tokens, asks_from=15), regime, rule_tokens=rule_tokens)

    assert max(result.ratios) <= 1.05
    assert result.missing == []
    saved = sum(result.append_only.costs) - sum(result.pal.costs)
    assert result.reported.saved_cost == pytest.approx(saved, rel=0.1, abs=0.005)


def test_with_no_cache_34_turns_take_under_half_the_tokens_and_lose_no_fact(tmp_path):
    result = compare(tmp_path, script(34, 1000), "none", memory__enabled=False)

    assert result.pal.tokens <= 0.45 * result.append_only.tokens
    assert result.missing == []
