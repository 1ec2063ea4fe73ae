"""An offset for each class's score, fitted on validation rows."""

from collections.abc import Callable

import numpy as np

from skewtune_trainables.arrays import Bools, Floats, Ints
from skewtune_trainables.decisions.metrics import (
    RANKING_METRICS,
    break_ties,
    count_score,
    focus_classes,
)

MOST_SWEEPS = 3
MOST_CUTS = 256
MOST_CALLED_CUTS = 32
"""Of an objective that takes a call for each."""
FAR_BEHIND = 0.4
GMEAN_STEPS = (0.4, 0.3, 0.3, 0.2, 0.2, 0.2, 0.1, 0.1)

Goal = str | Callable[[Ints, Floats], float]
"""A metric's name, or a function of labels and scores."""


def fit_offsets(goal: Goal, labels: Ints, scores: Floats, focus: Ints | None = None) -> Floats:
    """`[classes]` float32, by coordinate search from zeros, so never worse here than no offsets.

    A metric that only ranks rows cannot place a decision, so G-mean stands in for it.
    """
    classes = scores.shape[1]
    goal = "gmean" if goal in RANKING_METRICS else goal
    focus = focus_classes(np.bincount(labels, minlength=classes)) if focus is None else focus
    by_class = np.array(scores.T, dtype=np.float64, order="C")
    offsets = np.zeros(classes)
    # Of two classes only the difference matters, and one move finds its best value.
    movable, sweeps = ([1], 1) if classes == 2 else (list(range(classes)), MOST_SWEEPS)
    for _ in range(sweeps):
        before = offsets.copy()
        for label in movable:
            move = _best_move(goal, labels, by_class, label, focus)
            by_class[label] += move
            offsets[label] += move
        if np.array_equal(before, offsets):
            break
    return offsets.astype(np.float32)


def gmean_offsets(labels: Ints, log_probabilities: Floats) -> Floats:
    """G-mean is highest where a class's probability is divided by its share and by its recall.

    The recalls are half counted and half expected from the probabilities, which steadies them.
    """
    counts = np.bincount(labels)
    offsets = evenly = -np.log(counts)
    for step in GMEAN_STEPS:
        predicted = (log_probabilities + offsets).argmax(1)
        chances = np.exp(log_probabilities[np.arange(len(labels)), predicted])
        hits = np.bincount(predicted, (chances + (predicted == labels)) / 2, len(counts))
        recalls = ((hits + 0.5) / (counts + 1)).clip(0.05, 1)
        offsets = offsets + step * (evenly - np.log(recalls) - offsets)
    found = np.bincount(labels, (log_probabilities + offsets).argmax(1) == labels) / counts
    if found.min() < FAR_BEHIND * found.mean():  # A class of a few rows defies its probabilities.
        offsets = offsets + fit_offsets("gmean", labels, log_probabilities + offsets)
    return np.asarray(offsets - offsets[0])


def _best_move(goal: Goal, labels: Ints, by_class: Floats, label: int, focus: Ints) -> float:
    """What to add to one row of `[classes, rows]` scores; 0 unless something else is better."""
    others = by_class.copy()
    others[label] = -np.inf
    needed = others.max(0) - by_class[label]
    most = MOST_CALLED_CUTS if callable(goal) else MOST_CUTS
    moves = np.union1d(_cuts(needed, labels == label, most), [0.0])
    if callable(goal):
        own = np.arange(len(by_class)) == label
        values = np.array([goal(labels, by_class.T + move * own) for move in moves])
    else:
        values = _by_counting(goal, labels, label, others.argmax(0), needed, moves, focus)
    best = moves[values == values.max()]
    return float(best[np.abs(best).argmin()])


def _by_counting(
    metric: str, labels: Ints, label: int, rival: Ints, needed: Floats, moves: Floats, focus: Ints
) -> Floats:
    """`[moves]`: the metric after each, in one pass over the rows."""
    classes = int(max(labels.max(), rival.max(), label)) + 1
    # A row turns from its rival to this class at the first move that is larger than it needs.
    turn = np.searchsorted(moves, needed, side="right")

    def staying(rows: Ints | slice) -> Ints:
        """`[moves, classes]`: how many of these rows still go to each rival."""
        cells = np.bincount((turn * classes + rival)[rows], minlength=(len(moves) + 1) * classes)
        return np.asarray(cells.reshape(-1, classes)[::-1].cumsum(0)[-2::-1])

    predicted, hits = staying(slice(None)), staying(np.flatnonzero(rival == labels))
    predicted[:, label] = len(labels) - predicted.sum(1)
    hits[:, label] = np.bincount(turn[labels == label], minlength=len(moves) + 1).cumsum()[:-1]
    actual = np.bincount(labels, minlength=classes)
    values = count_score(metric, hits, actual, predicted, focus)
    return break_ties(values, hits / actual)


def _cuts(needed: Floats, is_own: Bools, most: int) -> Floats:
    """Moves that take in one more of the class's rows, and stop midway to the next row."""
    levels, own = np.unique(needed), np.unique(needed[is_own])
    own = own[:: -(-len(own) // most)]
    above = np.append(levels, levels[-1] + max(1.0, abs(levels[-1])))
    return np.asarray((own + above[np.searchsorted(levels, own, side="right")]) / 2)
