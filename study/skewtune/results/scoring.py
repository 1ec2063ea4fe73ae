"""One method's score on its test rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from skewtune.results.bootstrap import Bootstrap
from skewtune.results.intervals import (
    Draws,
    class_draws,
    plain_interval,
    rows_per_case,
    score_draws,
    score_interval,
)
from skewtune.results.resampling import Resampler
from skewtune.results.scores import FoldPredictions, HeldFloor, HeldOutScore, Interval
from skewtune.results.summed import Summed
from skewtune.results.tally import Tally, combine, tally_folds
from skewtune_trainables.arrays import Floats, Ints
from skewtune_trainables.decisions.metrics import METRICS, Metric, confusion_matrix
from skewtune_trainables.decisions.objectives import Objective
from skewtune_trainables.decisions.totals import Rate, Totals


@dataclass(frozen=True)
class Scored:
    """A score, and what a comparison with other methods needs of it."""

    score: HeldOutScore
    draws: Draws
    """Of the objective."""
    tallies: dict[Metric, Tally]
    summed: Summed | None
    """Only what G-mean and the objective are resampled from: many classes make these large."""
    own: Bootstrap | None

    def resampled(self, objective: Objective, counts: Floats) -> list[Floats]:
        """`[draws]` each: on the rows that the counts `[draws, units]` take, and on the rest."""
        both = counts, (counts == 0).astype(counts.dtype)
        if (name := objective.name) in METRICS:
            return [combine(name, self.tallies[name].reweighted(each)).mean(0) for each in both]
        if self.summed and (value := objective.definition.value):
            return [value(objective, self.summed.reweighted(each)).mean(0) for each in both]
        assert self.own
        return [self.own.drawn.mean(0), self.own.left_out.mean(0)]


def score_folds(
    labels: Ints,
    folds: Sequence[FoldPredictions],
    objective: Objective,
    resampler: Resampler,
    own: Bootstrap | None = None,
) -> Scored:
    """A user's objective comes with its own bootstrap."""
    folds, classes = sorted(folds, key=lambda f: (f.repeat, f.rows.min())), objective.classes
    focus = objective.focus_of(np.bincount(labels, minlength=len(classes)))
    tallies = tally_folds(labels, folds, focus, resampler.unit_of_row)
    recall = tallies["gmean"]
    case_rows = rows_per_case(recall, resampler)
    recalls = class_draws(recall, resampler, case_rows)
    summed = Summed(labels, folds, objective, resampler, case_rows)
    actual = np.concatenate([labels[fold.rows] for fold in folds])
    confusion = confusion_matrix(actual, np.concatenate([f.predicted for f in folds]), len(classes))

    figures: dict[str, tuple[Draws, Interval]] = {}
    for metric in METRICS:
        draws = score_draws(metric, tallies[metric], resampler, case_rows)
        figures[metric] = draws, _interval(metric, draws, recalls)
    figures["mcc"] = _within(summed.draws(Totals.mcc), -1, 1)
    for loss in ("log_loss", "brier") if all(fold.decision for fold in folds) else ():
        figures[loss] = _within(summed.draws(partial(Totals.mean, loss=loss)), 0)

    rates: dict[Rate, Draws] = {
        rate: summed.rate_draws(rate) for rate in ("precision", "specificity", "flagged")
    }
    by_class = {rate: np.column_stack([d.value, *score_interval(d)]) for rate, d in rates.items()}
    # A class with no test rows could have any recall, and one never predicted any precision.
    by_class["precision"][confusion.sum(0) == 0] = 0, 0, 1
    by_class["recall"] = np.tile([0.0, 0.0, 1.0], (len(classes), 1))
    by_class["recall"][recall.classes] = np.column_stack([recalls.value, *score_interval(recalls)])

    definition, positive, floor = objective.definition, objective.positive, None
    if definition.rates:
        raised, held = definition.rates
        at = int(np.searchsorted(recall.classes, positive))
        draws = recalls.of_class(at) if raised == "recall" else rates[raised].of_class(positive)
        figures["objective"] = draws, tuple(by_class[raised][positive, 1:].tolist())
        value, *interval = by_class[held][positive].tolist()
        floor = HeldFloor(rate=held, limit=objective.number, value=value, interval=interval)
    elif objective.name in figures:
        figures["objective"] = figures[objective.name]
    elif definition.value:
        costs = objective.costs
        ends = (0, 1) if costs is None else (costs.min(), costs.max())
        figures["objective"] = _within(summed.draws(partial(definition.value, objective)), *ends)
    else:
        assert own
        draws = Draws(own.value.mean(), own.drawn, own.drawn, own.without_each_fold)
        figures["objective"] = _within(draws)

    fields: dict[str, Any] = {}
    for name, (draws, ends) in figures.items():
        fields |= {name: float(draws.value), f"{name}_interval": ends}
    for rate in by_class.keys() - {"flagged"}:
        fields[rate] = dict(zip(classes, by_class[rate][:, 0].tolist(), strict=True))
        fields[f"{rate}_interval"] = dict(zip(classes, by_class[rate][:, 1:].tolist(), strict=True))
    rows = dict(zip(classes, map(int, resampler.rows), strict=True))
    score = HeldOutScore(**fields, rows=rows, confusion=confusion.tolist(), floor=floor)
    kept = {name: tally for name, tally in tallies.items() if name in ("gmean", objective.name)}
    return Scored(score, figures["objective"][0], kept, summed if definition.value else None, own)


def _within(draws: Draws, least: float = -np.inf, most: float = np.inf) -> tuple[Draws, Interval]:
    low, high = plain_interval(draws)
    return draws, (max(low, least), min(high, most))


def _interval(objective: Metric, draws: Draws, recalls: Draws) -> Interval:
    if objective != "min_recall":
        low, high = score_interval(draws)
        return float(low), float(high)
    # The worst of many classes was also unlucky, so the upper end must hold for all at once.
    low, high = score_interval(recalls)[0], score_interval(recalls, len(recalls.value))[1]
    return min(float(low.min()), float(draws.value)), float(high.min())
