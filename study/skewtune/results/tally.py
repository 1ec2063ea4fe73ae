"""Each class's score as credit over weight, both summed over rows, so that resampling is a product.

This is exact for recall and F1. For AUC and average precision it is exact on the rows as they
are, and follows a reweighting to first order: a row's credit is its influence on the score.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from skewtune.results.scores import FoldPredictions
from skewtune_trainables.arrays import Floats, Ints
from skewtune_trainables.decisions.metrics import (
    RANKING_METRICS,
    Metric,
    log_odds,
    score_levels,
)

RECALL_METRICS: tuple[Metric, ...] = ("gmean", "balanced_accuracy", "min_recall")
_CREDIT, _WEIGHT = 0, 1
_Sums = tuple[Metric, int, Floats]
"""Credit or weight of one fold, `[units, classes]`."""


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
    labels: Ints,
    folds: Sequence[FoldPredictions],
    focus: Ints,
    unit_of_row: Ints,
    kinds: Sequence[Metric] = ("gmean", "f1", *RANKING_METRICS),
) -> dict[Metric, Tally]:
    """Units are numbered from 0. Classes that no fold tests are left out."""
    repeats = sorted({fold.repeat for fold in folds})
    units, classes = int(unit_of_row.max()) + 1, folds[0].scores.shape[1]
    tested = np.flatnonzero(sum(np.bincount(labels[f.rows], minlength=classes) for f in folds))
    focused = np.intersect1d(focus, tested)
    kept = {
        kind: tested if kind == "gmean" else focused if len(focused) else focus for kind in kinds
    }
    in_repeat = np.equal.outer([fold.repeat for fold in folds], repeats).astype(float)
    tallies = {
        kind: Tally(
            own,
            np.zeros((2, len(repeats), units, len(own))),
            np.zeros((2, len(folds), len(own))),
            in_repeat,
        )
        for kind, own in kept.items()
    }
    for index, fold in enumerate(folds):
        truth, unit = labels[fold.rows], unit_of_row[fold.rows]
        for kind, side, sums in chain(
            _count_sums(truth, fold, unit, units, kept),
            _ranking_sums(truth, fold, unit, units, kept),
        ):
            tallies[kind].by_unit[side, repeats.index(fold.repeat)] += sums
            tallies[kind].by_fold[side, index] = sums.sum(0)
    return tallies | {metric: tallies["gmean"] for metric in RECALL_METRICS if "gmean" in tallies}


def _count_sums(
    labels: Ints, fold: FoldPredictions, unit: Ints, units: int, kept: Mapping[Metric, Ints]
) -> Iterator[_Sums]:
    classes = fold.scores.shape[1]

    def count(column: Ints, weights: Floats | None = None) -> Floats:
        cells = np.bincount(unit * classes + column, weights, units * classes)
        return cells.astype(float, copy=False).reshape(units, -1)

    if not kept.keys() & {"gmean", "f1"}:
        return
    hits, actual = count(labels, (labels == fold.predicted).astype(float)), count(labels)
    if "gmean" in kept:
        yield "gmean", _CREDIT, hits[:, kept["gmean"]]
        yield "gmean", _WEIGHT, actual[:, kept["gmean"]]
    if "f1" in kept:
        yield "f1", _CREDIT, 2 * hits[:, kept["f1"]]
        yield "f1", _WEIGHT, (actual + count(fold.predicted))[:, kept["f1"]]


def _ranking_sums(
    labels: Ints, fold: FoldPredictions, unit: Ints, units: int, kept: Mapping[Metric, Ints]
) -> Iterator[_Sums]:
    """A fold weighs 1."""
    if not (kinds := [kind for kind in RANKING_METRICS if kind in kept]):
        return
    focus, odds = kept[kinds[0]], log_odds(fold.scores)
    credits, weights = np.zeros((len(kinds), len(focus), units)), np.zeros((len(focus), units))
    for place, label in enumerate(focus):
        own = labels == label
        if (count := np.count_nonzero(own)) in (0, len(own)):
            continue
        level, positives, negatives = score_levels(own, odds[:, label])
        level[own] += len(positives)
        for kind, sums in zip(kinds, credits, strict=True):
            credit = _auc_credit if kind == "auc" else _precision_credit
            per_row = np.concatenate(credit(positives, negatives))[level]
            sums[place] = np.bincount(unit, per_row, units)
        weights[place] = np.bincount(unit[own], minlength=units) / count
    for kind, sums in zip(kinds, credits, strict=True):
        yield kind, _CREDIT, sums.T
        yield kind, _WEIGHT, weights.T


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
