"""One method's score on its test rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from skewtune.comparison.intervals import (
    Draws,
    class_draws,
    rows_per_case,
    score_draws,
    score_interval,
)
from skewtune.comparison.model import FoldPredictions, HeldOutScore, Interval, Metrics
from skewtune.comparison.resampling import Resampler
from skewtune.comparison.tally import Tally, combine, tally_folds
from skewtune_trainables.arrays import Floats, Ints
from skewtune_trainables.decisions.metrics import (
    OBJECTIVES,
    Objective,
    confusion_matrix,
    focus_classes,
)


@dataclass(frozen=True)
class Scored:
    """A score, and what a comparison with other methods needs of it."""

    score: HeldOutScore
    draws: Draws
    """Of the objective."""
    tallies: dict[Objective, Tally]
    """Of G-mean and the objective."""


def method_metrics(
    labels: Ints, scores: Floats, focus: Ints, objective: Objective = "gmean"
) -> Metrics:
    """Every metric of one `[rows, classes]` score matrix."""
    fold = FoldPredictions(0, np.arange(len(labels)), scores)
    return _metrics(tally_folds(labels, [fold], focus, np.zeros(len(labels), np.int64)), objective)


def score_method(
    labels: Ints,
    groups: Ints,
    classes: Sequence[str],
    folds: Sequence[FoldPredictions],
    objective: Objective,
    seed: int,
) -> HeldOutScore:
    """What `compare` gives for this method, whichever others there are."""
    resampler = Resampler(labels, groups, len(classes), folds, seed)
    return score_folds(labels, classes, folds, objective, resampler).score


def score_folds(
    labels: Ints,
    classes: Sequence[str],
    folds: Sequence[FoldPredictions],
    objective: Objective,
    resampler: Resampler,
) -> Scored:
    folds = sorted(folds, key=lambda fold: (fold.repeat, fold.rows.min()))
    focus = focus_classes(np.bincount(labels, minlength=len(classes)))
    tallies = tally_folds(labels, folds, focus, resampler.unit_of_row)
    recall = tallies["gmean"]
    case_rows = rows_per_case(recall, resampler)
    reported: dict[Objective, Tally] = {"gmean": recall, objective: tallies[objective]}
    draws = {name: score_draws(name, reported[name], resampler, case_rows) for name in reported}
    recalls = class_draws(recall, resampler, case_rows)

    # A class with no test rows could have any recall.
    by_class = np.tile([0.0, 0.0, 1.0], (len(classes), 1))
    by_class[recall.classes] = np.column_stack([recalls.value, *score_interval(recalls)])
    actual = np.concatenate([labels[fold.rows] for fold in folds])
    predicted = np.concatenate([fold.scores.argmax(1) for fold in folds])
    score = HeldOutScore(
        **_metrics(tallies, objective).model_dump(),
        gmean_interval=_interval("gmean", draws["gmean"], recalls),
        objective_interval=_interval(objective, draws[objective], recalls),
        rows=dict(zip(classes, map(int, resampler.rows), strict=True)),
        recall=dict(zip(classes, by_class[:, 0].tolist(), strict=True)),
        recall_interval=dict(zip(classes, by_class[:, 1:].tolist(), strict=True)),
        confusion=confusion_matrix(actual, predicted, len(classes)).tolist(),
    )
    return Scored(score, draws[objective], reported)


def _metrics(tallies: dict[Objective, Tally], objective: Objective) -> Metrics:
    values = {name: float(combine(name, tallies[name].scores).mean()) for name in OBJECTIVES}
    return Metrics(**values, objective=values[objective])


def _interval(objective: Objective, draws: Draws, recalls: Draws) -> Interval:
    if objective != "min_recall":
        low, high = score_interval(draws)
        return float(low), float(high)
    # The worst of many classes was also unlucky, so the upper end must hold for all at once.
    low, high = score_interval(recalls)[0], score_interval(recalls, len(recalls.value))[1]
    return min(float(low.min()), float(draws.value)), float(high.min())
