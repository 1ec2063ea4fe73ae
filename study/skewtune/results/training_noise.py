"""How much a difference on one test split would change if the methods were searched anew.

Resampling test rows cannot show that, and there are no outer folds to disagree. But each search
has inner folds, and configs that nearly won.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from skewtune.results.intervals import TrainingNoise
from skewtune.results.scores import HeldOutScore
from skewtune_trainables.arrays import Floats, Ints
from skewtune_trainables.decisions.objectives import Objective
from skewtune_trainables.own_code import is_code
from skewtune_trainables.rows import Rows

_FREEDOM_OF_CONFIGS = 2
"""The luck of a search is measured on little more than the two runners-up."""


@dataclass(frozen=True)
class Validation:
    """What one method's search saw on its validation rows."""

    class_counts: Ints
    configs: Sequence[float]
    """Each config's objective, in the order of the search's ranking."""
    without_each_fold: Floats
    """`[inner folds]`: the winner's objective on the others. G-mean stands in for a user's own."""
    ensemble: bool

    @classmethod
    def of(
        cls,
        objective: Objective,
        rows: Rows[None],
        folds: Sequence[Ints],
        out_of_fold: Floats | None,
        configs: Sequence[float],
        ensemble: bool,
    ) -> Self:
        """`folds` has each one's positions in `rows`, and `out_of_fold` their scores in turn."""
        rows, sizes = rows[np.concatenate(folds)], [len(own) for own in folds if len(own)]
        counts, fold = np.bincount(rows.labels), np.repeat(range(len(sizes)), sizes)
        goal = replace(objective, text="gmean") if is_code(objective.text) else objective
        values = [
            goal.validate(rows[rest], out_of_fold[rest])[0]
            for rest in (np.flatnonzero(fold != index) for index in range(len(sizes)))
            if out_of_fold is not None and len(np.unique(rows.labels[rest])) == len(counts)
        ]
        return cls(counts, configs, np.array(values), ensemble)

    @property
    def luck_of_search(self) -> float:
        """The mean squared change of the winner's score, if the configs are resampled."""
        none_better = np.linspace(1, 0, len(self.configs) + 1) ** len(self.configs)
        return float(-np.diff(none_better) @ np.subtract(self.configs, self.configs[0]) ** 2)


def noise_of_difference(
    objective: Objective, *pair: tuple[Validation, HeldOutScore]
) -> TrainingNoise:
    """The methods share their inner folds, so the jackknife over those is paired."""
    (first, score), (second, _) = pair
    freedom = max(min(len(first.without_each_fold), len(second.without_each_fold)) - 1, 0)
    between_folds = 0.0
    if freedom:
        between_folds = freedom * float(np.var(first.without_each_fold - second.without_each_fold))
        if not (first.ensemble and second.ensemble):  # One model is noisier than a mean of them.
            between_folds *= freedom + 1
        if is_code(objective.text):
            between_folds *= (np.ptp(score.objective_interval) / np.ptp(score.gmean_interval)) ** 2
    tested = np.array([rows for rows in score.rows.values() if rows])
    return TrainingNoise(
        of_validation_rows=float((1 / first.class_counts).sum() / (1 / tested).sum()),
        between_folds=between_folds,
        between_configs=first.luck_of_search + second.luck_of_search,
        freedom=freedom + _FREEDOM_OF_CONFIGS,
    )
