"""Resamples the metrics that follow from `Totals`: precision, MCC, costs and their like."""

from collections.abc import Callable, Sequence

import numpy as np

from skewtune.results.intervals import UNSEEN, Draws
from skewtune.results.resampling import DRAWS, Resampler
from skewtune.results.scores import FoldPredictions
from skewtune.results.tally import mean_over_repeats
from skewtune_trainables.arrays import Floats, Ints
from skewtune_trainables.decisions.metrics import ratio
from skewtune_trainables.decisions.objectives import Objective
from skewtune_trainables.decisions.totals import Rate, Totals

Value = Callable[[Totals], Floats]


class Summed:
    """`case_rows` is `[classes]`: how many rows are right or wrong together."""

    def __init__(
        self,
        labels: Ints,
        folds: Sequence[FoldPredictions],
        objective: Objective,
        resampler: Resampler,
        case_rows: Floats,
    ) -> None:
        self._objective, self._classes = objective, len(case_rows)
        repeats = sorted({fold.repeat for fold in folds})
        self._in_repeat = np.equal.outer([fold.repeat for fold in folds], repeats).astype(float)
        by_unit, by_fold = dict.fromkeys(repeats, np.zeros(1)), []
        for fold in folds:
            outcomes = labels[fold.rows], fold.predicted, self._classes, fold.log_probabilities
            units = resampler.unit_of_row[fold.rows], resampler.units
            sums = Totals.of(*outcomes, objective.costs, *units).sums
            by_unit[fold.repeat] = by_unit[fold.repeat] + sums
            by_fold.append(sums.sum(0))
        self._by_unit, self._by_fold = np.array(list(by_unit.values())), np.array(by_fold)
        self._drawn = self.reweighted(resampler.weights)
        self._case_rows, self._shares = case_rows, np.bincount(labels) / len(labels)
        self._unseen = resampler.random(5).standard_gamma(UNSEEN, (DRAWS, 1))

    def reweighted(self, weights: Floats) -> Totals:
        """`[draws, units]` to `[repeats, draws]`."""
        return Totals((weights @ self._by_unit.astype(weights.dtype)).astype(np.float64))

    def rate_draws(self, rate: Rate) -> Draws:
        """Each class's own."""
        part, whole = self._drawn.fraction(rate)
        unseen = self._unseen * self._case_rows
        low, high = ratio(part, whole + unseen), ratio(part + unseen, whole + unseen)
        return self._draws(lambda totals: totals.rate(rate), low, high)

    def draws(self, value: Value) -> Draws:
        """Between an unseen miss and an unseen hit of the positive class."""
        positive, classes = self._objective.positive, self._classes
        rival = np.argmax(np.where(np.arange(classes) == positive, 0, self._shares))
        certain = np.where(np.arange(classes) == positive, 0, -np.inf)
        ends = []
        for predicted, logs in ((rival, np.log(self._shares)), (positive, certain)):
            row = np.array([positive]), np.array([predicted]), classes, logs[None]
            case = self._case_rows[positive] * Totals.of(*row, self._objective.costs).sums
            ends.append(value(Totals(self._drawn.sums + self._unseen * case)))
        return self._draws(value, np.minimum(*ends), np.maximum(*ends))

    def _draws(self, value: Value, low: Floats, high: Floats) -> Draws:
        by_repeat = self._by_unit.sum(1)
        without = value(Totals(by_repeat - self._in_repeat[..., None] * self._by_fold[:, None]))
        each_fold = mean_over_repeats(without, self._in_repeat)
        return Draws(value(Totals(by_repeat)).mean(0), low, high, each_fold)
