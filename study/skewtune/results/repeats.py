"""The mean and the spread of a method's test scores over its repeats."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean, stdev

from pydantic import BaseModel

from skewtune.results.bootstrap import Bootstrap
from skewtune.results.figures import OF_THE_POSITIVE_CLASS, SAVED_OVER
from skewtune.results.resampling import Resampler
from skewtune.results.scores import FoldPredictions, HeldOutScore
from skewtune.results.scoring import score_folds
from skewtune_trainables.decisions.objectives import Objective
from skewtune_trainables.rows import Rows


class Spread(BaseModel, frozen=True):
    """One metric over the repeats, which differ in their seeds and their splits."""

    mean: float
    sd: float
    """The sample standard deviation."""
    values: tuple[float, ...]


def score_repeats(
    rows: Rows[None],
    folds: Sequence[FoldPredictions],
    objective: Objective,
    own: Bootstrap | None,
    training_counts: Mapping[str, int] | None,
) -> dict[str, Spread]:
    """By metric, with the study's under `objective`. `own` has the values of a user's."""
    goal, values = replace(objective, text="gmean") if own else objective, []
    for repeat in sorted({fold.repeat for fold in folds}):
        tested = [fold for fold in folds if fold.repeat == repeat]
        resampler = Resampler(rows, len(objective.classes), tested, repeat)
        score = score_folds(rows, tested, goal, resampler, None, training_counts).score
        values.append(_metrics(score, objective.classes[objective.positive]))
        values[-1] |= {"objective": float(own.value[repeat])} if own else {}
    shared = (name for name in values[0] if all(name in each for each in values))
    by_metric = {name: [each[name] for each in values] for name in shared}
    return {n: Spread(mean=fmean(v), sd=stdev(v), values=v) for n, v in by_metric.items()}


def _metrics(score: HeldOutScore, positive: str) -> dict[str, float]:
    """By the names that `--metrics` takes."""
    return {
        **{name: value for name, value in score if isinstance(value, float)},
        **{name: getattr(score, field)[positive] for name, field in OF_THE_POSITIVE_CLASS.items()},
        **{SAVED_OVER + name: saving.total for name, saving in (score.savings or {}).items()},
    }
