"""An offset for each class's score, fitted on validation rows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from skewtune_trainables.arrays import Bools, Floats, Ints
from skewtune_trainables.decisions.many_classes import MANY_CLASSES, row_blocks
from skewtune_trainables.decisions.metrics import (
    RANKING_METRICS,
    break_ties,
    class_totals,
    count_score,
    focus_classes,
    geometric_mean,
    ratio,
)
from skewtune_trainables.decisions.weights import counted

MOST_SWEEPS = 3
MOST_CUTS = 256
MOST_CALLED_CUTS = 32
"""Of an objective that takes a call for each."""
PRIOR_MULTIPLES = (0, 0.25, 0.5, 0.75, 1, 1.25, 1.5, 2, -0.25, -0.5, -1)
FAR_BEHIND = 0.4
GMEAN_STEPS = (0.4, 0.3, 0.3, 0.2, 0.2, 0.2, 0.1, 0.1)

Goal = str | Callable[[Ints, Floats, Floats | None], float]
"""A metric's name, or a function of labels, scores and weights."""


def fit_offsets(
    goal: Goal,
    labels: Ints,
    scores: Floats,
    focus: Ints | None = None,
    weights: Floats | None = None,
) -> Floats:
    """`[classes]` float32, by coordinate search from zeros, so never worse here than no offsets.

    A metric that only ranks rows cannot place a decision, so G-mean stands in for it.
    """
    classes = scores.shape[1]
    goal = "gmean" if goal in RANKING_METRICS else goal
    focus = focus_classes(np.bincount(labels, minlength=classes)) if focus is None else focus
    labels, scores, weights = counted(labels, scores, weights)
    search = _Search(goal, labels, weights, focus)
    if classes > MANY_CLASSES:
        return search.logit_adjustment(scores)
    by_class = np.array(scores.T, dtype=np.float64, order="C")
    offsets = np.zeros(classes)
    # Of two classes only the difference matters, and one move finds its best value.
    movable, sweeps = ([1], 1) if classes == 2 else (list(range(classes)), MOST_SWEEPS)
    for _ in range(sweeps):
        before = offsets.copy()
        for label in movable:
            move = search.best_move(by_class, label)
            by_class[label] += move
            offsets[label] += move
        if np.array_equal(before, offsets):
            break
    return offsets.astype(np.float32)


def gmean_offsets(labels: Ints, log_probabilities: Floats, weights: Floats | None = None) -> Floats:
    """G-mean is highest where a class's probability is divided by its share and by its recall.

    The recalls are half counted and half expected from the probabilities, which steadies them.
    """
    labels, logs, weights = counted(labels, log_probabilities, weights)
    counts, each = np.bincount(labels, weights), 1 if weights is None else weights
    offsets = evenly = -np.log(counts)
    for step in GMEAN_STEPS:
        predicted = np.concatenate([(logs[rows] + offsets).argmax(1) for rows in row_blocks(logs)])
        chances = np.exp(logs[np.arange(len(labels)), predicted])
        hits = np.bincount(predicted, each * (chances + (predicted == labels)) / 2, len(counts))
        recalls = ((hits + 0.5) / (counts + 1)).clip(0.05, 1)
        offsets = offsets + step * (evenly - np.log(recalls) - offsets)
    if len(counts) > MANY_CLASSES:  # Some class is always far behind, and not worth all the rest.
        return np.asarray(offsets - offsets[0])
    found = np.bincount(labels, each * ((logs + offsets).argmax(1) == labels)) / counts
    if found.min() < FAR_BEHIND * found.mean():  # A class of a few rows defies its probabilities.
        offsets = offsets + fit_offsets("gmean", labels, logs + offsets, weights=weights)
    return np.asarray(offsets - offsets[0])


@dataclass(frozen=True)
class _Search:
    goal: Goal
    labels: Ints
    weights: Floats | None
    focus: Ints

    def logit_adjustment(self, scores: Floats) -> Floats:
        """The best multiple of the classes' negative log shares (Menon et al., 2021)."""
        counts = np.bincount(self.labels, self.weights, scores.shape[1])
        rarity = np.log((counts.max() + 0.5) / (counts + 0.5)).astype(np.float32)
        best = max(PRIOR_MULTIPLES, key=lambda times: self._value(scores + times * rarity))
        return np.asarray(best * rarity)

    def best_move(self, by_class: Floats, label: int) -> float:
        """What to add to one row of `[classes, rows]` scores; 0 unless something else is better."""
        others = by_class.copy()
        others[label] = -np.inf
        needed = others.max(0) - by_class[label]
        most = MOST_CALLED_CUTS if callable(self.goal) else MOST_CUTS
        moves = np.union1d(_cuts(needed, self.labels == label, most), [0.0])
        if callable(self.goal):
            own = np.arange(len(by_class)) == label
            values = np.array([self._value(by_class.T + move * own) for move in moves])
        else:
            values = self._by_counting(self.goal, label, others.argmax(0), needed, moves)
        best = moves[values == values.max()]
        return float(best[np.abs(best).argmin()])

    def _value(self, scores: Floats) -> float:
        if callable(self.goal):
            return self.goal(self.labels, scores, self.weights)
        totals = class_totals(self.labels, scores.argmax(1), scores.shape[1], self.weights)
        if self.goal == "gmean":  # Of many classes, one that is never found would decide it.
            return float(geometric_mean((totals[0] + 0.5) / (totals[1] + 1)))
        return float(break_ties(count_score(self.goal, *totals, self.focus), ratio(*totals[:2])))

    def _by_counting(
        self, metric: str, label: int, rival: Ints, needed: Floats, moves: Floats
    ) -> Floats:
        """`[moves]`: the metric after each, in one pass over the rows."""
        labels, steps = self.labels, len(moves) + 1
        weights = np.ones(len(labels)) if self.weights is None else self.weights
        classes = int(max(labels.max(), rival.max(), label)) + 1
        # A row turns from its rival to this class at the first move that is larger than it needs.
        turn = np.searchsorted(moves, needed, side="right")

        def staying(weights: Floats) -> Floats:
            """`[moves, classes]`: how much of this weight still goes to each rival."""
            cells = np.bincount(turn * classes + rival, weights, steps * classes)
            return np.asarray(cells.reshape(-1, classes)[::-1].cumsum(0)[-2::-1])

        predicted, hits = staying(weights), staying(weights * (rival == labels))
        predicted[:, label] = np.bincount(turn, weights, steps).cumsum()[:-1]
        hits[:, label] = np.bincount(turn, weights * (labels == label), steps).cumsum()[:-1]
        actual = np.bincount(labels, weights, classes)
        return break_ties(count_score(metric, hits, actual, predicted, self.focus), hits / actual)


def _cuts(needed: Floats, is_own: Bools, most: int) -> Floats:
    """Moves that take in one more of the class's rows, and stop midway to the next row."""
    levels, own = np.unique(needed), np.unique(needed[is_own])
    own = own[:: -(-len(own) // most)]
    above = np.append(levels, levels[-1] + max(1.0, abs(levels[-1])))
    return np.asarray((own + above[np.searchsorted(levels, own, side="right")]) / 2)
