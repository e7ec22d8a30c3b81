"""The fitted weights, and the shapes that signals take. benchmarks/ranker fits them."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Literal

import msgspec

Stage = Literal["shortlist", "chunks", "final"]
# One value for each candidate. What precedes a slash in a name is the signal's family.
Signals = dict[str, Sequence[float]]
WEIGHTS_FILE = Path(__file__).with_name("weights.json")


@cache
def _weights() -> dict[Stage, dict[str, float]]:
    return msgspec.json.decode(WEIGHTS_FILE.read_bytes(), type=dict[Stage, dict[str, float]])


def chances(stage: Stage, signals: Signals) -> list[float]:
    """How likely each candidate is to be the one that is meant: a softmax over weighted sums."""
    weights = _weights()[stage]
    scores = [0.0] * len(next(iter(signals.values())))
    for name, values in signals.items():
        if weight := weights[name] * any(values):
            scores = [score + weight * value for score, value in zip(scores, values, strict=True)]
    return softmax(scores)


def softmax(scores: Sequence[float]) -> list[float]:
    best = max(scores)
    raised = [math.exp(max(score - best, -50)) for score in scores]
    total = sum(raised)
    return [value / total for value in raised]


def share(values: Sequence[float], power: float = 1) -> list[float]:
    """Of the best, so that a long question and a short one weigh alike."""
    best = max(values) or 1
    return [(value / best) ** power if value else 0 for value in values]


def standing(values: Sequence[float]) -> list[float]:
    """1 for the first, falling slowly with each place."""
    ordered = sorted(values)
    return [1 / math.log2(2 + len(values) - bisect_right(ordered, value)) if value else 0 for value in values]


def damped(values: Sequence[float]) -> list[float]:
    return list(map(math.log1p, values))
