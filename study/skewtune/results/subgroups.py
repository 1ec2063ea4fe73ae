"""One method's test scores for each value of a column, and the values that are worse off."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from skewtune.data.role_values import Subgroups
from skewtune.results.distributions import fisher_tails
from skewtune.results.pooled import Pooled, Shares
from skewtune.results.scores import FoldPredictions, Subgroup, SubgroupScore
from skewtune_trainables.decisions.metrics import ratio
from skewtune_trainables.decisions.objectives import Objective
from skewtune_trainables.decisions.weights import typical_weight
from skewtune_trainables.rows import Rows

LEVEL = 0.05
"""The chance of naming any subgroup at all, where none is worse off."""
MOST_NAMED = 5


class _Gap(NamedTuple):
    p_value: float
    column: str
    value: str
    figures: str


@dataclass(frozen=True)
class BySubgroup:
    scores: tuple[Subgroup, ...] = ()
    gaps: tuple[_Gap, ...] = ()
    """Those that are significant, the clearest first."""

    def warnings(self, method: str) -> list[str]:
        """A sentence for each subgroup that is worse off."""
        found: dict[tuple[str, str], list[str]] = {}
        for gap in self.gaps:
            found.setdefault((gap.column, gap.value), []).append(gap.figures)
        sentences = [
            f"Rows whose {column} is {value!r} are significantly worse off with {method}: "
            f"{', and '.join(figures[:2])}."
            for (column, value), figures in found.items()
        ]
        if len(sentences) > MOST_NAMED + 1:
            sentences[MOST_NAMED:] = [
                f"{len(sentences) - MOST_NAMED:,} more subgroups are worse off too."
            ]
        return sentences


def score_subgroups(
    rows: Rows[None],
    folds: Sequence[FoldPredictions],
    objective: Objective,
    columns: Mapping[str, Subgroups],
) -> BySubgroup:
    """Of the values that have test rows.

    Each is compared with the rest of its column in every class's recall, and in the positive
    class's precision, by Fisher's test. Bonferroni's correction is for all of those together.
    """
    if not (columns and folds):
        return BySubgroup()
    pooled = Pooled.of(rows, folds, objective.positive)
    each = [_Column(name, column, pooled, objective) for name, column in columns.items()]
    gaps = sorted(gap for column in each for gap in column.gaps())
    significant = tuple(gap for gap in gaps if gap.p_value * len(gaps) < LEVEL)
    named = {(gap.column, gap.value) for gap in significant}
    scores = tuple(
        score.model_copy(update={"worse_off": (score.column, score.value) in named})
        for column in each
        for score in column.scores()
    )
    return BySubgroup(scores, significant)


class _Column:
    def __init__(self, name: str, column: Subgroups, pooled: Pooled, objective: Objective) -> None:
        self._name, self._column, self._pooled, self._objective = name, column, pooled, objective
        self._code = code = column.codes[pooled.rows].astype(np.int64)
        self._shape = shape = len(column.values), len(objective.classes)
        labels, predicted, positive = pooled.labels, pooled.predicted, objective.positive
        weights, is_right = pooled.weights, labels == predicted
        others = np.array([typical_weight(weights[labels != k]) for k in range(shape[1])])
        self._recall = pooled.shares(is_right, code * shape[1] + labels, shape)
        self._precision = pooled.shares(is_right, code * shape[1] + predicted, shape, others)
        self._flagged = pooled.shares(predicted == positive, code, shape[:1])
        self._present = pooled.shares(labels == positive, code, shape[:1])

    def scores(self) -> Iterator[Subgroup]:
        pooled, code, (values, classes) = self._pooled, self._code, self._shape
        once = np.unique(pooled.rows, return_index=True)[1]
        counts = np.bincount((code * classes + pooled.labels)[once], minlength=values * classes)
        by_class = {
            "recall": self._recall.with_intervals(),
            "precision": self._precision.with_intervals(),
        }
        figures = {
            "flagged": self._flagged.with_intervals(),
            "positive_share": self._present.with_intervals(),
        }
        if pooled.chances is not None:
            figures["ece"] = pooled.calibration_errors(code, values)
            expected = np.bincount(code, pooled.weights * pooled.chances[:, 0], values)
        names = self._objective.classes
        for at, own in enumerate(counts.reshape(values, classes).tolist()):
            if not sum(own):
                continue
            test: dict[str, Any] = {"rows": dict(zip(names, own, strict=True))}
            for key, each in by_class.items():
                test[key] = dict(zip(names, each[at, :, 0].tolist(), strict=True))
                test[f"{key}_interval"] = dict(zip(names, each[at, :, 1:].tolist(), strict=True))
            for key, each in figures.items():
                test[key], *test[f"{key}_interval"] = each[at].tolist()
            if pooled.chances is not None:
                test["mean_probability"] = expected[at] / self._present.mass[at]
            value = self._column.values[at]
            yield Subgroup(
                column=self._name, value=value, rows=sum(own), test=SubgroupScore(**test)
            )

    def gaps(self) -> Iterator[_Gap]:
        classes, positive = self._objective.classes, self._objective.positive
        compared = [("recall", self._recall, label) for label in range(len(classes))]
        for rate, shares, label in [*compared, ("precision", self._precision, positive)]:
            own = Shares(*(each[:, label] for each in vars(shares).values()))
            rest = _rest(own)
            for at in np.flatnonzero((own.cases > 0) & (rest.cases > 0)).tolist():
                figures = (
                    f"the {rate} of class {classes[label]!r} is {own.value[at]:.3f} against "
                    f"{rest.value[at]:.3f} in the other rows"
                )
                p_value, _ = fisher_tails(*_counts(own, at), *_counts(rest, at))
                yield _Gap(p_value, self._name, self._column.values[at], figures)


def _rest(own: Shares) -> Shares:
    """Of all the other values, for each value."""
    terms = own.mass, own.mass * own.value, ratio(own.mass**2, own.cases)
    mass, part, squares = ((term.sum() - term).clip(min=0) for term in terms)
    return Shares(ratio(part, mass).clip(0, 1), mass, ratio(mass**2, squares))


def _counts(shares: Shares, at: int) -> tuple[int, int]:
    """The effective numbers of hits and of cases."""
    cases = max(round(shares.cases[at]), 1)
    return round(cases * shares.value[at]), cases
