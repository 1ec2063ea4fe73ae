"""Probabilities from any scores: a rising curve, a bias for each class, and a softmax.

The ONNX graph is recorded from `log_probabilities`, so that keeps to the calls which it knows.
"""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from skewtune_trainables.arrays import Floats, Ints

PIECES = 5
LEAST_SLOPE = 1e-3
"""For each deviation of the scores. Above 0, calibration keeps the order of two classes' rows."""
SMOOTHING = 0.05
"""The penalty on the squared difference of neighbouring slopes."""
MOST_CELLS = 2**19
MOST_CELLS_EACH_EPOCH = 2**14
FEWEST_ROWS_PER_CLASS = 50
MOST_STEPS = 50
CONVERGED = 1e-4
"""In nats, summed over the rows."""


@dataclass(frozen=True)
class Calibration:
    slopes: tuple[float, ...]
    biases: tuple[float, ...]
    knots: tuple[float, ...] = ()
    """Where one slope gives way to the next."""

    def log_probabilities(self, scores: Floats) -> Floats:
        """`[rows, classes]` float64."""
        inputs = _inputs(scores.astype(np.float64), len(self.biases))
        logits = self.slopes[0] * inputs + np.array(self.biases)
        for knot, (before, after) in zip(self.knots, pairwise(self.slopes), strict=True):
            logits = logits + (after - before) * np.maximum(inputs - knot, 0.0)
        return log_softmax(logits)


def log_sum_exp(logits: Floats) -> Floats:
    """`[rows, 1]`."""
    top = logits.max(1, keepdims=True)
    total: Floats = top + np.log(np.exp(logits - top).sum(1, keepdims=True))
    return total


def log_softmax(logits: Floats) -> Floats:
    return logits - log_sum_exp(logits)


def calibrate(labels: Ints, scores: Floats) -> Calibration:
    """The best by BIC of a temperature, Platt's scaling, and a spline: few rows get the simpler."""
    counts = np.bincount(labels)
    price = math.log(max(counts.sum() - counts.max(), 2)) / 2
    biases = len(counts) - 1
    candidates = [
        (*_fit(labels, scores, 1, biased=False), 0),
        (*_fit(labels, scores, 1), biases),
        # Smoothed, the further slopes count for about half.
        (*_fit(labels, scores, PIECES), biases + (PIECES - 1) / 2),
    ]
    return min(candidates, key=lambda fit: fit[1] + price * fit[2])[0]


def platt_scaling(labels: Ints, scores: Floats) -> Calibration:
    """One slope, and so quick enough for every epoch."""
    return _fit(labels, scores, 1, cells=MOST_CELLS_EACH_EPOCH)[0]


def _inputs(scores: Floats, classes: int) -> Floats:
    return scores - scores[:, np.array([0])] if classes == 2 else log_softmax(scores)


def _fit(
    labels: Ints, scores: Floats, pieces: int, biased: bool = True, cells: int = MOST_CELLS
) -> tuple[Calibration, float]:
    """With its summed log loss."""
    classes, counts = scores.shape[1], np.bincount(labels)
    rows, weights = _sample(labels, scores, cells)
    labels, inputs = labels[rows], _inputs(scores[rows].astype(np.float64), classes)
    telling = inputs[:, 1] if classes == 2 else inputs.ravel()
    scale = float(telling.std()) or 1.0
    own = inputs[:, 1] if classes == 2 else inputs[np.arange(len(rows)), labels]
    evenly = 1 / np.bincount(labels)[labels]
    shares = np.arange(1, pieces) / pieces
    knots = np.unique(np.quantile(own, shares, weights=evenly, method="inverted_cdf"))
    edges = [-np.inf, *knots, np.inf]
    by_class = np.ascontiguousarray(inputs.T)
    ramps = np.array([by_class.clip(low, high) for low, high in pairwise(edges)]) / scale

    # Platt's soft targets, which keep the slope finite where the classes do not overlap.
    doubt = 2 / classes / (counts[labels] + 2)
    targets = np.where(np.arange(classes)[:, None] == labels, 1 - doubt, doubt / (classes - 1))
    slopes, biases, loss = _newton(ramps, targets, weights, np.log(counts) if biased else None)
    return Calibration(*(tuple(a.tolist()) for a in (slopes / scale, biases, knots))), loss


def _sample(labels: Ints, scores: Floats, cells: int) -> tuple[Ints, Floats]:
    """Rows and their weights. A large class gives every so-manyth, by its own score."""
    most = max(FEWEST_ROWS_PER_CLASS, cells // scores.shape[1] ** 2)
    counts = np.bincount(labels)
    if counts.max() <= most:
        return np.arange(len(labels)), np.ones(len(labels))
    order = np.lexsort((scores[np.arange(len(labels)), labels] - scores.mean(1), labels))
    taken = np.minimum(counts, most)
    places = [
        start + ((np.arange(some) + 0.5) * count / some).astype(np.int64)
        for start, count, some in zip(counts.cumsum() - counts, counts, taken, strict=True)
    ]
    return order[np.concatenate(places)], np.repeat(counts / taken, taken)


def _newton(
    ramps: Floats, targets: Floats, weights: Floats, first_biases: Floats | None
) -> tuple[Floats, Floats, float]:
    """Minimises the log loss of `[pieces, classes, rows]` ramps. Gives slopes, biases and loss."""
    pieces, classes, _ = ramps.shape
    steps = np.diff(np.eye(pieces, pieces + classes), axis=0)
    penalty = SMOOTHING * steps.T @ steps

    def evaluate(params: Floats) -> tuple[float, Floats]:
        logits = np.tensordot(params[:pieces], ramps, 1) + params[pieces:, None]
        logits -= logits.max(0)
        shares = np.exp(logits)
        total = shares.sum(0)
        loss = weights @ (np.log(total) - (targets * logits).sum(0))
        return float(loss + params @ penalty @ params / 2), shares / total

    params = np.append(np.ones(pieces), np.zeros(classes) if first_biases is None else first_biases)
    # Only the biases' differences count, so the first stays.
    movable = np.append(np.ones(pieces, bool), np.arange(classes) * (first_biases is not None) > 0)
    loss, shares = evaluate(params)
    for _ in range(MOST_STEPS):
        errors, mass = (shares - targets) * weights, shares * weights
        gradient = np.append(np.tensordot(ramps, errors), errors.sum(1)) + penalty @ params
        centred = ramps - (ramps * shares).sum(1, keepdims=True)
        weighted = centred * mass
        across = weighted.sum(2)
        hessian = penalty + np.block(
            [
                [weighted.reshape(pieces, -1) @ centred.reshape(pieces, -1).T, across],
                [across.T, np.diag(mass.sum(1)) - mass @ shares.T],
            ]
        )
        free = movable.copy()
        free[:pieces] = (params[:pieces] > LEAST_SLOPE) | (gradient[:pieces] < 0)
        step = np.zeros(len(params))
        ridge = 1e-9 * np.eye(free.sum())
        step[free] = np.linalg.solve(hessian[np.ix_(free, free)] + ridge, gradient[free])
        if gradient @ step < CONVERGED:
            break
        for length in 0.5 ** np.arange(40):
            tried = params - length * step
            tried[:pieces] = tried[:pieces].clip(min=LEAST_SLOPE)
            new_loss, new_shares = evaluate(tried)
            if new_loss < loss:
                params, loss, shares = tried, new_loss, new_shares
                break
        else:
            break
    return params[:pieces], params[pieces:], loss
