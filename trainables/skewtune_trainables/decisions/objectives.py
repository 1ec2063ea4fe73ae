"""What a search optimises, and where that places a model's operating point.

An objective is written `name`, `name=argument` or, for a user's own, `module:function`.
"""

import inspect
import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from skewtune_trainables.arrays import Floats, Ints
from skewtune_trainables.decisions import arguments, thresholds
from skewtune_trainables.decisions.calibration import calibrate, log_softmax, platt_scaling
from skewtune_trainables.decisions.decision import Decision, OperatingPoint, positive_odds
from skewtune_trainables.decisions.metrics import METRICS, focus_classes, metric_score
from skewtune_trainables.decisions.offsets import fit_offsets, gmean_offsets
from skewtune_trainables.decisions.totals import Rate, Totals
from skewtune_trainables.decisions.weights import counted
from skewtune_trainables.own_code import CodeError, blamed, is_code, load_function, located
from skewtune_trainables.rows import Rows

OUT_OF_REACH = 1e-4
"""Where no threshold keeps to the floor, this much of the average precision guides the search."""


@dataclass(frozen=True)
class Definition:
    title: str
    """As a sentence names it. `{}` stands for the argument."""
    summary: str = ""
    """For the manual, where `X` stands for the argument."""
    value: Callable[["Objective", Totals], Floats] | None = None
    """For one that places its own operating point. The others judge a method's scores as is."""
    place: Callable[["Objective", Rows[Any], Floats], OperatingPoint] | None = None
    """From validation rows and their log probabilities."""
    argument: Callable[[Any], str] | None = None
    """Checks what a study gives, and writes it as text."""
    rates: tuple[Rate, Rate] | None = None
    """Of the positive class: the one to raise, and the one with the floor."""
    is_loss: bool = False
    """If so, less is better, and it reads the probabilities themselves and not just their order."""
    reads_prevalence: bool = True
    """If not, it is made of rates within each class."""


def _at_floor(title: str, raised: Rate, held: Rate) -> Definition:
    def place(objective: "Objective", rows: Rows[Any], log_probabilities: Floats) -> OperatingPoint:
        assert objective.floor
        odds, is_positive = objective.odds(log_probabilities), rows.labels == objective.positive
        return thresholds.floor_threshold(
            is_positive, odds, raised, objective.floor, rows.groups, rows.weights
        )

    def value(objective: "Objective", totals: Totals) -> Floats:
        return totals.rate(raised)[..., objective.positive]

    rates = raised, held
    within_classes = rates == ("recall", "specificity")
    floor = "the top share `X` of the rows flagged" if held == "flagged" else f"{held} at least `X`"
    summary = f"The positive class's {raised}, with {floor}."
    return Definition(
        title, summary, value, place, arguments.share, rates, reads_prevalence=not within_classes
    )


def _place_fbeta(
    objective: "Objective", rows: Rows[Any], log_probabilities: Floats
) -> OperatingPoint:
    return thresholds.best_threshold(
        rows.labels == objective.positive,
        objective.odds(log_probabilities),
        lambda totals: totals.fbeta(objective.number)[:, 1],
        rows.weights,
    )


def _place_cost(
    objective: "Objective", rows: Rows[Any], log_probabilities: Floats
) -> OperatingPoint:
    """Bayes' rule. A cut where validation rows happen to cost least would be far noisier."""
    if objective.costs is None:
        return OperatingPoint(is_bayes=True, by_row=True)
    if not (terms := arguments.cost_terms(objective.argument)):
        return OperatingPoint(costs=tuple(map(tuple, objective.costs.tolist())), is_bayes=True)
    miss, false_alarm = map(float, terms)
    return OperatingPoint(threshold=float(np.log(false_alarm / miss)), is_bayes=True)


def _place_offsets(objective: "Objective", rows: Rows[Any], scores: Floats) -> OperatingPoint:
    return OperatingPoint(offsets=tuple(objective.tuned_offsets(rows, scores).tolist()))


def _place_gmean(
    objective: "Objective", rows: Rows[Any], log_probabilities: Floats
) -> OperatingPoint:
    offsets = gmean_offsets(rows.labels, log_probabilities, rows.weights)
    return OperatingPoint(offsets=tuple(offsets.tolist()))


def _place_evenly(objective: "Objective", rows: Rows[Any], scores: Floats) -> OperatingPoint:
    labels, _, weights = counted(rows.labels, scores, rows.weights)
    return OperatingPoint(offsets=tuple((-np.log(np.bincount(labels, weights))).tolist()))


OBJECTIVES = {
    "gmean": Definition(
        "G-mean", "The geometric mean of the recalls.", place=_place_gmean, reads_prevalence=False
    ),
    "balanced_accuracy": Definition(
        "balanced accuracy", "The mean of the recalls.", place=_place_evenly, reads_prevalence=False
    ),
    "f1": Definition("F1", "The harmonic mean of precision and recall.", place=_place_offsets),
    "auc": Definition("AUC", "The area under the ROC curve.", reads_prevalence=False),
    "average_precision": Definition("average precision", "The precision, averaged over recalls."),
    "min_recall": Definition(
        "lowest recall", "The worst class's recall.", place=_place_offsets, reads_prevalence=False
    ),
    "recall_at_precision": _at_floor("recall at precision {}", "recall", "precision"),
    "recall_at_specificity": _at_floor("recall at specificity {}", "recall", "specificity"),
    "precision_at_recall": _at_floor("precision at recall {}", "precision", "recall"),
    "precision_at_top": _at_floor("precision at top {}", "precision", "flagged"),
    "cost": Definition(
        "cost per row",
        "The mean cost per row. `X` is `{miss: 20, false_alarm: 1}`, or `20:1` in a flag, and "
        "either cost may be a column. For a whole matrix, `X` is `{TRUTH: {PREDICTION: cost}}`.",
        lambda _, t: t.mean("cost"),
        _place_cost,
        arguments.costs,
        is_loss=True,
    ),
    "fbeta": Definition(
        "F{}",
        "The positive class's F score, in which recall counts `X` times as much as precision.",
        lambda o, t: t.fbeta(o.number)[..., o.positive],
        _place_fbeta,
        arguments.beta,
    ),
    "mcc": Definition("MCC", "The Matthews correlation.", lambda _, t: t.mcc(), _place_offsets),
    "log_loss": Definition(
        "log loss",
        "The log loss of the calibrated probabilities.",
        lambda _, t: t.mean("log_loss"),
        lambda *_: OperatingPoint(is_bayes=True),
        is_loss=True,
    ),
}


@dataclass(frozen=True, eq=False)
class Objective:
    """An objective on one data set. Its title and direction need the text alone."""

    text: str = "gmean"
    classes: tuple[str, ...] = ()
    positive: int = 1
    focus: tuple[int, ...] = ()
    """The classes that F1, AUC and average precision are of, where the study named one."""
    confidence: float | None = None
    caution: float = thresholds.CAUTION

    @classmethod
    def of(
        cls,
        text: str,
        class_counts: Mapping[str, int],
        positive: str | None = None,
        confidence: float | None = None,
    ) -> Self:
        """Raises a ValueError that starts with the key which does not fit these classes."""
        classes = tuple(class_counts)
        if positive is None:
            label = min(reversed(range(len(classes))), key=lambda k: class_counts[classes[k]])
        else:
            label = arguments.find_class("positive", positive, classes)
        objective = cls(text, classes, label, () if positive is None else (label,), confidence)
        if confidence and not objective.floor:
            floors = ", ".join(name for name, each in OBJECTIVES.items() if each.rates)
            raise ValueError(
                f"confidence: '{objective.name}' has no floor to be confident of. Remove it, or "
                f"choose an objective with a floor: {floors}."
            )
        _ = objective.costs
        return objective

    @property
    def name(self) -> str:
        return self.text.partition("=")[0]

    @property
    def argument(self) -> str:
        return self.text.partition("=")[2]

    @property
    def number(self) -> float:
        return float(self.argument)

    @property
    def definition(self) -> Definition:
        """A user's `module:function` goes by its function, and is not imported."""
        function = re.sub(r"_[0-9a-f]{6}$", "", self.text.rpartition(":")[2])  # Less its digest.
        return OBJECTIVES.get(self.name) or Definition(function)

    @property
    def title(self) -> str:
        return self.definition.title.format(self.argument)

    @property
    def sign(self) -> int:
        """Times this, more is better."""
        return -1 if self.definition.is_loss else 1

    @property
    def places_point(self) -> bool:
        return self.definition.value is not None

    @property
    def named_positive(self) -> str | None:
        return self.classes[self.positive] if self.focus else None

    @property
    def floor(self) -> thresholds.Floor | None:
        rates = self.definition.rates
        return rates and thresholds.Floor(rates[1], self.number, self.confidence, self.caution)

    @cached_property
    def row_costs(self) -> arguments.CostTerms | None:
        """Its terms, if one names a column. It then reads `Rows.costs`."""
        return arguments.row_cost_terms(self.text)

    @cached_property
    def costs(self) -> Floats | None:
        """`[true class, prediction]`, where they are the same for every row."""
        if self.name != "cost" or self.row_costs:
            return None
        if not (terms := arguments.cost_terms(self.argument)):
            return arguments.cost_matrix(json.loads(self.argument), self.classes)
        miss, false_alarm = map(float, terms)
        own = np.arange(len(self.classes)) == self.positive
        return np.asarray(miss * np.outer(own, ~own) + false_alarm * np.outer(~own, own))

    def paid(self, labels: Ints, predicted: Ints, costs: Floats | None = None) -> Floats | None:
        """`[rows]`: what each prediction costs, given `Rows.costs`. None for another objective."""
        if not self.row_costs:
            return None if self.costs is None else np.asarray(self.costs[labels, predicted])
        assert costs is not None
        is_positive, flagged = labels == self.positive, predicted == self.positive
        return np.where(is_positive == flagged, 0, np.where(is_positive, costs[:, 0], costs[:, 1]))

    def totals(self, rows: Rows[Any], predicted: Ints, log_probabilities: Floats | None) -> Totals:
        labels, classes = rows.labels, len(self.classes)
        if log_probabilities is not None:
            classes = log_probabilities.shape[1]
        paid = self.paid(labels, predicted, rows.costs)
        return Totals.of(labels, predicted, classes, log_probabilities, paid, rows.weights)

    def focus_of(self, class_counts: Ints) -> Ints:
        return np.array(self.focus) if self.focus else focus_classes(class_counts)

    def odds(self, log_probabilities: Floats) -> Floats:
        return positive_odds(log_probabilities, self.positive, log_probabilities.shape[1])[:, 0]

    def own_score(self, labels: Ints, scores: Floats, weights: Floats | None = None) -> float:
        """What a user's function gives."""
        name, function = self.text, load_function(self.text)
        weighted = {} if weights is None else {"sample_weight": weights.copy()}
        if weighted and "sample_weight" not in inspect.signature(function).parameters:
            raise CodeError(
                f"{located(name)} should take an argument sample_weight, since the data set has a "
                "weight column. Without it, it would score the sample and not the population."
            )
        with blamed(name):
            value = np.asarray(function(labels.copy(), scores.copy(), **weighted))
        if value.shape or value.dtype.kind not in "biuf":
            gave = f"an array of shape {value.shape}" if value.shape else repr(value.item())
            raise CodeError(f"{located(name)} should give one number, but gave {gave}.")
        if not np.isfinite(value):
            raise CodeError(f"{located(name)} should give a finite number, but gave NaN or inf.")
        return float(value)

    def tuned_offsets(self, rows: Rows[Any], scores: Floats) -> Floats:
        goal = self.own_score if is_code(self.text) else self.name
        focus = self.focus_of(np.bincount(rows.labels))
        return fit_offsets(goal, rows.labels, scores, focus, rows.weights)

    def calibrated_offsets(self, rows: Rows[Any], scores: Floats) -> tuple[Floats, float]:
        """Offsets of the scores that stand for those of their probabilities, and the log loss."""
        calibration = platt_scaling(rows.labels, scores, rows.weights)
        logs = calibration.log_probabilities(scores)
        loss = -float(np.average(logs[np.arange(len(rows)), rows.labels], weights=rows.weights))
        if self.places_point:
            return np.zeros(scores.shape[1], np.float32), loss
        if is_code(self.text):
            return self.tuned_offsets(rows, scores), loss
        point = (self.definition.place or _place_gmean)(self, rows, logs)
        offsets = np.add(calibration.biases, point.offsets) / calibration.slopes[0]
        return (offsets - offsets[0]).astype(np.float32), loss

    def validate(self, rows: Rows[Any], scores: Floats) -> tuple[float, Ints]:
        """Its value for an epoch's `[rows, classes]` scores, and the predictions behind that."""
        definition, labels, classes = self.definition, rows.labels, scores.shape[1]
        focus = self.focus_of(np.bincount(labels, minlength=classes))
        if (name := self.name) in METRICS:
            predicted = scores.argmax(1)
            return metric_score(name, labels, scores, focus, predicted, rows.weights), predicted
        if not (definition.value and definition.place):
            return self.own_score(labels, scores, rows.weights), scores.argmax(1)
        if definition.is_loss:
            logs = platt_scaling(labels, scores, rows.weights).log_probabilities(scores)
        else:
            logs = log_softmax(scores.astype(np.float64))
        point = definition.place(replace(self, confidence=None), rows, logs)
        predicted = point.margins(logs, self.positive, classes, rows.costs).argmax(1)
        if point.shortfall:
            own = np.array([self.positive])
            ranking = metric_score("average_precision", labels, scores, own, weights=rows.weights)
            return OUT_OF_REACH * ranking, predicted
        return float(definition.value(self, self.totals(rows, predicted, logs))), predicted

    def metrics(self, rows: Rows[Any], scores: Floats) -> dict[str, float]:
        """Those that every study reports, at this objective's operating point."""
        predicted = self.validate(rows, scores)[1] if self.places_point else None
        labels, focus = rows.labels, self.focus_of(np.bincount(rows.labels))
        return {
            name: metric_score(name, labels, scores, focus, predicted, rows.weights)
            for name in METRICS
        }

    def decide(self, rows: Rows[Any], scores: Floats, move: bool = False) -> Decision:
        """From out-of-fold scores. `move` places a point for G-mean and its like too."""
        calibration = calibrate(rows.labels, scores, rows.weights)
        place, point = self.definition.place, None
        if place and (move or self.places_point):
            point = place(self, rows, calibration.log_probabilities(scores))
        prevalence = float(np.average(rows.labels == self.positive, weights=rows.weights))
        return Decision(calibration, self.positive, prevalence, point)


def objective_title(text: str) -> str:
    return Objective(text).title
