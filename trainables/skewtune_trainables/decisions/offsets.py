"""`decision: tuned`: an offset for each class's score, fitted on validation rows."""

import numpy as np

from skewtune_trainables.arrays import Bools, Floats, Ints
from skewtune_trainables.decisions.metrics import (
    METRICS,
    RANKING_METRICS,
    Metric,
    break_ties,
    count_score,
    focus_classes,
)
from skewtune_trainables.decisions.objectives import find_objective

MOST_SWEEPS = 3
MOST_CUTS = 256
MOST_CALLED_CUTS = 32
"""Of an objective that takes a call for each."""


def fit_offsets(objective: str, labels: Ints, scores: Floats) -> Floats:
    """`[classes]` float32, by coordinate search from zeros, so never worse here than no offsets.

    An objective that only ranks rows cannot place a decision, so G-mean stands in for it.
    """
    classes = scores.shape[1]
    objective = "gmean" if objective in RANKING_METRICS else objective
    by_class = np.array(scores.T, dtype=np.float64, order="C")
    offsets = np.zeros(classes)
    # Of two classes only the difference matters, and one move finds its best value.
    movable, sweeps = ([1], 1) if classes == 2 else (list(range(classes)), MOST_SWEEPS)
    for _ in range(sweeps):
        before = offsets.copy()
        for label in movable:
            move = _best_move(objective, labels, by_class, label)
            by_class[label] += move
            offsets[label] += move
        if np.array_equal(before, offsets):
            break
    return offsets.astype(np.float32)


def _best_move(objective: str, labels: Ints, by_class: Floats, label: int) -> float:
    """What to add to one row of `[classes, rows]` scores; 0 unless something else is better."""
    others = by_class.copy()
    others[label] = -np.inf
    needed = others.max(0) - by_class[label]
    most = MOST_CUTS if objective in METRICS else MOST_CALLED_CUTS
    moves = np.union1d(_cuts(needed, labels == label, most), [0.0])
    if objective in METRICS:
        values = _by_counting(objective, labels, label, others.argmax(0), needed, moves)
    else:
        score, own = find_objective(objective).score, np.arange(len(by_class)) == label
        values = np.array([score(labels, by_class.T + move * own) for move in moves])
    best = moves[values == values.max()]
    return float(best[np.abs(best).argmin()])


def _by_counting(
    metric: Metric, labels: Ints, label: int, rival: Ints, needed: Floats, moves: Floats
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
    values = count_score(metric, hits, actual, predicted, focus_classes(actual))
    return break_ties(values, hits / actual)


def _cuts(needed: Floats, is_own: Bools, most: int) -> Floats:
    """Moves that take in one more of the class's rows, and stop midway to the next row."""
    levels, own = np.unique(needed), np.unique(needed[is_own])
    own = own[:: -(-len(own) // most)]
    above = np.append(levels, levels[-1] + max(1.0, abs(levels[-1])))
    return np.asarray((own + above[np.searchsorted(levels, own, side="right")]) / 2)
