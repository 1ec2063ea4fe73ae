"""Made-up test predictions."""

import numpy as np

from skewtune.results.leaderboard import compare
from skewtune.results.scores import FoldPredictions
from skewtune.results.verdict import Findings, verdict
from skewtune_trainables.decisions.objectives import Objective
from skewtune_trainables.rows import Rows


def labels_of(*counts):
    return np.repeat(np.arange(len(counts)), counts)


def in_folds(scores, folds=1, repeat=0):
    rows = np.arange(len(scores))
    return [FoldPredictions(repeat, rows[at::folds], scores[at::folds]) for at in range(folds)]


def with_hits(labels, *hits):
    """Scores that get the first so many rows of each class right."""
    place = np.arange(len(labels)) - np.searchsorted(labels, labels)
    right = place < np.array(hits)[labels]
    return np.eye(len(hits))[np.where(right, labels, (labels + 1) % len(hits))]


def noisy(labels, signal, seed):
    truth = np.eye(labels.max() + 1)[labels]
    return signal * truth + np.random.default_rng(seed).normal(size=truth.shape)


def compared(labels, predictions, objective="gmean", groups=None):
    counts = {f"c{label}": rows for label, rows in enumerate(np.bincount(labels))}
    return compare(
        Rows(None, labels, groups=groups), predictions, Objective.of(objective, counts), 0
    )


def verdict_of(comparison, objective, seconds=None):
    rows = next(iter(comparison.scores.values())).rows
    return verdict(Findings(comparison, Objective.of(objective, rows), seconds or {}))


def score_of(labels, folds, objective="gmean", groups=None):
    return compared(labels, {"only": folds}, objective, groups).scores["only"]


def width(interval):
    return interval[1] - interval[0]
