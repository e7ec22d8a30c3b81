"""Ranking a file's candidates by their signals: a weighted sum, which a small network corrects for the leaders."""

from collections.abc import Mapping
from functools import cache
from operator import mul
from pathlib import Path

import msgspec
from msgspec import Struct

WEIGHTS_FILE = Path(__file__).with_name("weights.json")  # `benchmarks/insight fit` writes it.
LEADERS = 40


class Unit(Struct, frozen=True, array_like=True):
    bias: float
    output: float
    inputs: list[float]


class Weights(Struct, frozen=True):
    """Each list of numbers runs over the signals."""

    signals: list[str]
    first: list[float]
    second: list[float]
    units: list[Unit]

    def corrected(self, row: list[float]) -> float:
        hidden = (unit.output * max(unit.bias + _dot(unit.inputs, row), 0) for unit in self.units)
        return _dot(self.second, row) + sum(hidden)


def ranked(signals: Mapping[str, Mapping[str, float]]) -> list[str]:
    """The likeliest first."""
    weights = _weights()
    rows = {path: [float(own[name]) for name in weights.signals] for path, own in signals.items()}
    order = sorted(rows, key=lambda path: -_dot(weights.first, rows[path]))
    return sorted(order[:LEADERS], key=lambda path: -weights.corrected(rows[path])) + order[LEADERS:]


@cache
def _weights() -> Weights:
    return msgspec.json.decode(WEIGHTS_FILE.read_bytes(), type=Weights)


def _dot(weights: list[float], row: list[float]) -> float:
    total: float = sum(map(mul, weights, row))
    return total
