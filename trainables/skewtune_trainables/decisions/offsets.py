"""`decision: tuned`: an offset for each class's score, fitted on validation rows."""

import numpy as np

from skewtune_trainables.arrays import Bools, Floats, Ints
from skewtune_trainables.decisions.metrics import RANKING_OBJECTIVES, Objective, count_score
from skewtune_trainables.round.selection import merit_of

MOST_SWEEPS = 3
MOST_CUTS = 256


def fit_offsets(objective: Objective, labels: Ints, scores: Floats, focus: Ints) -> Floats:
    """`[classes]` float32, by coordinate search from zeros, so never worse here than no offsets.

    An objective that only ranks rows cannot place a decision, so G-mean stands in for it.
    """
    classes = scores.shape[1]
    objective = "gmean" if objective in RANKING_OBJECTIVES else objective
    by_class = np.array(scores.T, dtype=np.float64, order="C")
    offsets = np.zeros(classes)
    # Of two classes only the difference matters, and one move finds its best value.
    movable, sweeps = ([1], 1) if classes == 2 else (list(range(classes)), MOST_SWEEPS)
    for _ in range(sweeps):
        before = offsets.copy()
        for label in movable:
            move = _best_move(objective, labels, by_class, label, focus)
            by_class[label] += move
            offsets[label] += move
        if np.array_equal(before, offsets):
            break
    return offsets.astype(np.float32)


def _best_move(
    objective: Objective, labels: Ints, by_class: Floats, label: int, focus: Ints
) -> float:
    """What to add to one row of `[classes, rows]` scores; 0 unless something else is better."""
    classes = len(by_class)
    others = by_class.copy()
    others[label] = -np.inf
    rival = others.argmax(0)
    needed = others.max(0) - by_class[label]
    moves = np.union1d(_cuts(needed, labels == label), [0.0])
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
    merits = merit_of(count_score(objective, hits, actual, predicted, focus), hits / actual)
    best = moves[merits == merits.max()]
    return float(best[np.abs(best).argmin()])


def _cuts(needed: Floats, is_own: Bools) -> Floats:
    """Moves that take in one more of the class's rows, and stop midway to the next row."""
    levels, own = np.unique(needed), np.unique(needed[is_own])
    own = own[:: -(-len(own) // MOST_CUTS)]
    above = np.append(levels, levels[-1] + max(1.0, abs(levels[-1])))
    return np.asarray((own + above[np.searchsorted(levels, own, side="right")]) / 2)
