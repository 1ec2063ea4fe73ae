"""Each class's score as credit over weight, both summed over rows, so that resampling is a product.

This is exact for recall and F1. For AUC and average precision it is exact on the rows as they
are, and follows a reweighting to first order: a row's credit is its influence on the score.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from skewtune.comparison.model import FoldPredictions
from skewtune_trainables.arrays import Floats, Ints
from skewtune_trainables.decisions.metrics import (
    RANKING_METRICS,
    Metric,
    log_odds,
    score_levels,
)

RECALL_METRICS: tuple[Metric, ...] = ("gmean", "balanced_accuracy", "min_recall")


@dataclass(frozen=True)
class Tally:
    """The last axis is the `classes` that the score averages over."""

    classes: Ints
    by_unit: Floats
    """`[credit and weight, repeats, units, classes]`"""
    by_fold: Floats
    """`[credit and weight, folds of all repeats, classes]`"""
    in_repeat: Floats
    """`[folds, repeats]`: 1 for a fold's own repeat, else 0."""

    @property
    def pooled(self) -> Floats:
        """`[classes]`, over all repeats."""
        return _ratio(self.by_fold.sum(1), 0.0)

    @property
    def scores(self) -> Floats:
        """`[repeats, classes]`"""
        return _ratio(self.by_unit.sum(2), self.pooled)

    def reweighted(self, weights: Floats) -> Floats:
        """`[draws, units]` to `[repeats, draws, classes]`."""
        return _ratio(weights @ self.by_unit.astype(weights.dtype), self.scores[:, None])

    def without_each_fold(self, metric: Metric | None = None) -> Floats:
        """`[folds]`, or `[folds, classes]` with no metric. Each repeat is scored by itself."""
        left_out = self.in_repeat[..., None] * self.by_fold[:, :, None]
        scores = _ratio(left_out.sum(1, keepdims=True) - left_out, self.scores)
        if metric:
            scores = combine(metric, scores)
        return mean_over_repeats(scores, self.in_repeat)


def mean_over_repeats(without_fold: Floats, in_repeat: Floats) -> Floats:
    """`[folds, repeats, ...]` to `[folds, ...]`. A repeat counts by the folds that it has left."""
    folds_left = in_repeat.sum(0) - in_repeat
    shares = folds_left / max(len(folds_left) - 1, 1)
    return np.asarray(np.einsum("fr,fr...->f...", shares, without_fold))


def combine(metric: Metric, scores: Floats) -> Floats:
    """`[..., classes]` to `[...]`."""
    if metric == "gmean":
        with np.errstate(divide="ignore"):
            return np.asarray(np.exp(np.log(scores).mean(-1)))
    return np.asarray(scores.min(-1) if metric == "min_recall" else scores.mean(-1))


def tally_folds(
    labels: Ints, folds: Sequence[FoldPredictions], focus: Ints, unit_of_row: Ints
) -> dict[Metric, Tally]:
    """Units are numbered from 0. Classes that no fold tests are left out."""
    repeats = sorted({fold.repeat for fold in folds})
    units, classes = int(unit_of_row.max()) + 1, folds[0].scores.shape[1]
    kinds: tuple[Metric, ...] = ("gmean", "f1", *RANKING_METRICS)
    by_unit = np.zeros((len(kinds), 2, len(repeats), units, classes))
    by_fold = np.zeros((len(kinds), 2, len(folds), classes))
    for index, fold in enumerate(folds):
        rows = labels[fold.rows], fold.scores, unit_of_row[fold.rows], units
        counts = _count_sums(*rows, fold.predicted)
        sums = np.concatenate([counts, _ranking_sums(*rows, focus)])
        by_unit[:, :, repeats.index(fold.repeat)] += sums
        by_fold[:, :, index] = sums.sum(2)

    tested = np.flatnonzero(by_fold[0, 1].sum(0))
    in_repeat = np.equal.outer([fold.repeat for fold in folds], repeats).astype(float)
    tallies = {}
    for kind, unit_sums, fold_sums in zip(kinds, by_unit, by_fold, strict=True):
        kept = tested if kind == "gmean" else np.intersect1d(focus, tested)
        kept = kept if len(kept) else focus
        tallies[kind] = Tally(kept, unit_sums[..., kept], fold_sums[..., kept], in_repeat)
    return tallies | dict.fromkeys(RECALL_METRICS, tallies["gmean"])


def _count_sums(labels: Ints, scores: Floats, unit: Ints, units: int, predicted: Ints) -> Floats:
    """`[recall and F1, credit and weight, units, classes]`"""
    classes = scores.shape[1]

    def count(column: Ints, weights: Floats | None = None) -> Ints:
        return np.bincount(unit * classes + column, weights, units * classes).reshape(units, -1)

    hits, actual = count(labels, (labels == predicted).astype(float)), count(labels)
    return np.array([[hits, actual], [2 * hits, actual + count(predicted)]], dtype=float)


def _ranking_sums(labels: Ints, scores: Floats, unit: Ints, units: int, focus: Ints) -> Floats:
    """`[AUC and average precision, credit and weight, units, classes]`. A fold weighs 1."""
    sums = np.zeros((2, 2, units, scores.shape[1]))
    odds = log_odds(scores)
    for label in focus:
        own = labels == label
        if own.all() or not own.any():
            continue
        level, positives, negatives = score_levels(own, odds[:, label])
        for kind, credit in enumerate((_auc_credit, _precision_credit)):
            per_row = np.concatenate(credit(positives, negatives))[level + own * len(positives)]
            sums[kind, 0, :, label] = np.bincount(unit, per_row, units)
        sums[:, 1, :, label] = np.bincount(unit[own], minlength=units) / own.sum()
    return sums


def _auc_credit(positives: Floats, negatives: Floats) -> tuple[Floats, Floats]:
    """Of a negative row and of a positive one at each level: DeLong's placements."""
    above = (positives.cumsum() - positives / 2) / positives.sum()
    below = 1 - (negatives.cumsum() - negatives / 2) / negatives.sum()
    auc = (positives * below).sum() / positives.sum()
    return (above - auc) / negatives.sum(), below / positives.sum()


def _precision_credit(positives: Floats, negatives: Floats) -> tuple[Floats, Floats]:
    """A row moves the precision at every positive below it. The moves sum to zero."""
    found, false_alarms = positives.cumsum(), negatives.cumsum()
    flagged = np.maximum(found + false_alarms, 1)
    step = positives / (flagged * np.maximum(flagged - 1, 1))
    harm = (step * found)[::-1].cumsum()[::-1]
    gain = (step * false_alarms)[::-1].cumsum()[::-1]
    return -harm / found[-1], (found / flagged + gain) / found[-1]


def _ratio(sums: Floats, fallback: Floats | float) -> Floats:
    credit, weight = sums
    known = weight > 1e-9
    return np.asarray(np.where(known, credit / np.where(known, weight, 1), fallback).clip(0, 1))
