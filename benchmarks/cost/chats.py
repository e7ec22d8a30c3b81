"""Bill scripted chats through Pal, beside append-only history and a window of six turns.

    python benchmarks/cost/chats.py

Needs tiktoken.
"""

import sys
import tempfile
from pathlib import Path

import tiktoken

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
from support.long_chat import PLANTED, script
from support.regimes import REGIMES, compare

ENCODING = tiktoken.get_encoding("o200k_base")
TURNS = 120
# Tokens of project rules, and of each answer.
SHAPES = ((3300, 1500), (0, 1500), (0, 400))


def compared(turns, regime, rule_tokens=0):
    with tempfile.TemporaryDirectory() as scratch:
        return compare(
            Path(scratch),
            turns,
            regime,
            rule_tokens=rule_tokens,
            count=lambda text: len(ENCODING.encode_ordinary(text)),
        )


def main():
    for rule_tokens, answer_tokens in SHAPES:
        print(f"Rules of {rule_tokens:,} tokens, answers of {answer_tokens:,}:")
        for regime in REGIMES:
            result = compared(script(TURNS, answer_tokens, asks_from=15), regime, rule_tokens)
            ratios, saved = result.ratios, sum(result.append_only.costs) - sum(result.pal.costs)
            print(
                f"  {regime:<9} worst {max(ratios):.3f} (turn {ratios.index(max(ratios)) + 1}), at 30 {ratios[29]:.2f},"
                f" at {TURNS} {ratios[-1]:.2f}; {len(result.missing)} facts missing;"
                f" saved ${saved:.2f} against append-only, and `pal tokens` says ${result.reported.saved_cost:.2f}"
            )
        result = compared(script(34, answer_tokens), "none", rule_tokens)
        print(
            f"  34 turns with no cache: {1 - result.pal.tokens / result.append_only.tokens:.1%} fewer tokens;"
            f" {len(PLANTED) - len(result.missing)} of {len(PLANTED)} facts and rules there when asked about"
        )


if __name__ == "__main__":
    main()
