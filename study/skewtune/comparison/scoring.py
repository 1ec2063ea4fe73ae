"""One method's score on its test rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from skewtune.comparison.bootstrap import Bootstrap
from skewtune.comparison.intervals import (
    Draws,
    class_draws,
    plain_interval,
    rows_per_case,
    score_draws,
    score_interval,
)
from skewtune.comparison.model import FoldPredictions, HeldOutScore, Interval
from skewtune.comparison.resampling import Resampler
from skewtune.comparison.tally import Tally, combine, tally_folds
from skewtune_trainables.arrays import Floats, Ints
from skewtune_trainables.decisions.metrics import (
    METRICS,
    Metric,
    confusion_matrix,
    focus_classes,
)


@dataclass(frozen=True)
class Scored:
    """A score, and what a comparison with other methods needs of it."""

    score: HeldOutScore
    draws: Draws
    """Of the objective."""
    tallies: dict[Metric, Tally]
    own: Bootstrap | None

    def resampled(self, name: str, counts: Floats) -> tuple[Floats, Floats]:
        """`[draws]` each: on the rows that the counts `[draws, units]` take, and on the rest."""
        if name not in METRICS:
            assert self.own
            return self.own.drawn.mean(0), self.own.left_out.mean(0)
        drawn, left_out = (
            combine(name, self.tallies[name].reweighted(weights)).mean(0)
            for weights in (counts, (counts == 0).astype(counts.dtype))
        )
        return drawn, left_out


def score_folds(
    labels: Ints,
    classes: Sequence[str],
    folds: Sequence[FoldPredictions],
    objective: str,
    resampler: Resampler,
    own: Bootstrap | None = None,
) -> Scored:
    """An objective that is none of the metrics comes with its own bootstrap."""
    folds = sorted(folds, key=lambda fold: (fold.repeat, fold.rows.min()))
    focus = focus_classes(np.bincount(labels, minlength=len(classes)))
    tallies = tally_folds(labels, folds, focus, resampler.unit_of_row)
    recall = tallies["gmean"]
    case_rows = rows_per_case(recall, resampler)
    values = {name: float(combine(name, tallies[name].scores).mean()) for name in METRICS}
    gmean_draws = score_draws("gmean", recall, resampler, case_rows)
    recalls = class_draws(recall, resampler, case_rows)
    if objective in METRICS:
        draws = score_draws(objective, tallies[objective], resampler, case_rows)
        value, interval = values[objective], _interval(objective, draws, recalls)
    else:
        assert own
        draws = Draws(own.value.mean(), own.drawn, own.drawn, own.without_each_fold)
        value, interval = float(draws.value), plain_interval(draws)

    # A class with no test rows could have any recall.
    by_class = np.tile([0.0, 0.0, 1.0], (len(classes), 1))
    by_class[recall.classes] = np.column_stack([recalls.value, *score_interval(recalls)])
    actual = np.concatenate([labels[fold.rows] for fold in folds])
    predicted = np.concatenate([fold.scores.argmax(1) for fold in folds])
    score = HeldOutScore(
        **values,
        objective=value,
        gmean_interval=_interval("gmean", gmean_draws, recalls),
        objective_interval=interval,
        rows=dict(zip(classes, map(int, resampler.rows), strict=True)),
        recall=dict(zip(classes, by_class[:, 0].tolist(), strict=True)),
        recall_interval=dict(zip(classes, by_class[:, 1:].tolist(), strict=True)),
        confusion=confusion_matrix(actual, predicted, len(classes)).tolist(),
    )
    return Scored(score, draws, tallies, own)


def _interval(objective: Metric, draws: Draws, recalls: Draws) -> Interval:
    if objective != "min_recall":
        low, high = score_interval(draws)
        return float(low), float(high)
    # The worst of many classes was also unlucky, so the upper end must hold for all at once.
    low, high = score_interval(recalls)[0], score_interval(recalls, len(recalls.value))[1]
    return min(float(low.min()), float(draws.value)), float(high.min())
