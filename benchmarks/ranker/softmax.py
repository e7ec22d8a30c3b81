"""Fitting a softmax over weighted sums by Newton's method."""

from dataclasses import dataclass

import numpy as np

SHRINKAGE = 1.0


@dataclass
class Example:
    repo: str
    weight: float
    names: list[str]
    values: np.ndarray  # A row for each candidate.
    target: np.ndarray

    @classmethod
    def of(cls, repo, weight, signals, labels):
        values = np.array(list(signals.values()), "float32").T
        return cls(repo, weight, list(signals), values - values.mean(0), np.array(labels) / sum(labels))


def fit(examples, without=None, start=None):
    """The weight of each signal, leaving out one family. `start` only saves time."""
    kept = [name.partition("/")[0] != without for name in examples[0].names]
    names = [name for name, keep in zip(examples[0].names, kept, strict=True) if keep]
    values = np.concatenate([example.values for example in examples])[:, kept]
    target = np.concatenate([example.target for example in examples])
    counts = np.array([len(example.target) for example in examples])
    firsts = np.cumsum(counts) - counts
    of_example = np.array([example.weight for example in examples])
    of_row, example_of_row = np.repeat(of_example, counts), np.repeat(np.arange(len(counts)), counts)

    def loss_and_chances(weights):
        scores = (values @ weights.astype("float32")).astype(float)
        scores -= np.repeat(np.maximum.reduceat(scores, firsts), counts)
        scores -= np.repeat(np.log(np.add.reduceat(np.exp(scores), firsts)), counts)
        return SHRINKAGE * weights @ weights / 2 - (of_row * target * scores).sum(), np.exp(scores)

    weights = np.array([(start or {}).get(name, 0.0) for name in names])
    loss, chances = loss_and_chances(weights)
    for _ in range(30):
        slope = (of_row * (chances - target)).astype("float32") @ values + SHRINKAGE * weights
        likely = chances > 1e-4  # The others add next to nothing to the curvature.
        rows, weighted = values[likely], values[likely] * chances[likely, None]
        means = np.add.reduceat(weighted, np.searchsorted(example_of_row[likely], np.arange(len(counts))))
        curve = (weighted * of_row[likely, None]).T @ rows - (means * of_example[:, None]).T @ means
        step = np.linalg.solve(curve + SHRINKAGE * np.eye(len(names)), slope)
        while (tried := loss_and_chances(weights - step))[0] > loss and abs(step).max() > 1e-4:
            step /= 2
        weights, gain, (loss, chances) = weights - step, loss - tried[0], tried
        if gain < 0.05:
            break
    return {name: round(float(weight), 3) for name, weight in zip(names, weights, strict=True)}
