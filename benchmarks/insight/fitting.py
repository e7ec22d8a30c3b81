"""Fitting the weights that rank companions, on the commits before those that are held out."""

import random
from concurrent.futures import ProcessPoolExecutor

import msgspec
import numpy
from replay import Replay

from pal.insight.companions import Companions, Scorer
from pal.insight.odds import LEADERS, WEIGHTS_FILE, Unit, Weights

SPANS, SPAN = 6, 300  # Imports are read anew for each span of commits.
UNITS, EPOCHS, BATCH, RATE, DECAY = 32, 9, 32, 0.004, 0.03


def examples(clone, skipped):
    """For up to three files of each commit: the candidates' signals, and each one's share of what changed with it."""
    replay, found, chance = Replay(clone, SPAN, skipped), [], random.Random(0)
    for changed in replay:
        companions = Companions(replay.history, replay.links, replay.files)
        for path in (given := chance.sample(changed, min(len(changed), 3))):
            scorer = Scorer(companions, path)
            rows = {other: scorer.signals(other) for other in scorer.candidates()}
            if any(other in rows for other in changed):
                shares = [(other in changed) / (len(changed) - 1) / len(given) for other in rows]
                values = numpy.array([list(row.values()) for row in rows.values()], float)
                found.append((values, numpy.array(shares), list(next(iter(rows.values())))))
    return found


def softmax(scores):
    odds = numpy.exp(scores - scores.max())
    return odds / odds.sum()


def linear(cases):
    """A softmax over each file's candidates, by Newton's method."""
    weights = numpy.zeros(cases[0][0].shape[1])
    for step in range(20):
        slope, curve = -weights * 0.5, numpy.eye(len(weights)) * 0.5
        for rows, shares in cases:
            centred = rows - (chances := softmax(rows @ weights)) @ rows
            slope += shares @ centred
            curve += shares.sum() * (centred.T * chances) @ centred
        weights += numpy.linalg.solve(curve, slope) * min(0.1 * (step + 1), 1)
    return weights


def network(cases, first):
    """The same loss over the leaders, with one layer of rectifiers beside the sum, by Adam."""
    orders = [numpy.argsort(-rows @ first)[:LEADERS] for rows, _ in cases]
    leaders = [(rows[order], shares[order]) for (rows, shares), order in zip(cases, orders, strict=True)]
    everything, chance = numpy.vstack([rows for rows, _ in leaders]), numpy.random.default_rng(0)
    mean, spread = everything.mean(0), everything.std(0)
    start = [first * spread, chance.normal(0, 0.2, (len(first), UNITS)), numpy.zeros(UNITS), numpy.zeros(UNITS)]
    direct, inputs, biases, outputs = start
    moments, steps = [[0, 0] for _ in start], EPOCHS * len(leaders) // BATCH
    batches = numpy.array_split(numpy.hstack([chance.permutation(len(leaders)) for _ in range(EPOCHS)]), steps)
    for step, batch in enumerate(batches, 1):
        slopes = [0, DECAY * inputs, 0, DECAY * outputs]
        for rows, shares in map(leaders.__getitem__, batch):
            hidden = numpy.maximum((scaled := (rows - mean) / spread) @ inputs + biases, 0)
            error = shares.sum() * softmax(scaled @ direct + hidden @ outputs) - shares
            back = numpy.outer(error, outputs) * (hidden > 0)
            parts = (error @ scaled, scaled.T @ back, back.sum(0), error @ hidden)
            slopes = [slope + part for slope, part in zip(slopes, parts, strict=True)]
        for values, slope, moment in zip(start, slopes, moments, strict=True):
            moment[:] = 0.9 * moment[0] + 0.1 * slope, 0.999 * moment[1] + 0.001 * slope**2
            size = numpy.sqrt(moment[1] / (1 - 0.999**step)) + 1e-8
            values -= RATE * (1 - step / steps) * moment[0] / (1 - 0.9**step) / size
    unscaled = inputs.T / spread  # So that Pal can give the signals as they are.
    return direct / spread, zip(biases - unscaled @ mean, outputs, unscaled, strict=True)


def fitted(found):
    def rounded(values):
        return numpy.round(values, 4).tolist()

    cases = [(rows, shares) for rows, shares, _ in found]
    second, units = network(cases, first := linear(cases))
    units = [Unit(*map(rounded, unit)) for unit in units if abs(unit[1]) > 0.001]
    return Weights(found[0][2], rounded(first), rounded(second), units)


def write_weights(clones, held_out):
    spans = [(clone, held_out + SPAN * number) for clone in clones for number in range(SPANS)]
    with ProcessPoolExecutor() as pool:
        found = [example for each in pool.map(examples, *zip(*spans, strict=True)) for example in each]
    WEIGHTS_FILE.write_bytes(msgspec.json.encode(fitted(found)).replace(b"],", b"],\n") + b"\n")
