"""ROC, precision-recall, calibration and cost curves of the positive class, on test rows."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import expit

from skewtune.report.palette import INK, Style
from skewtune.report.plot import Plot
from skewtune.results.entry import Entry
from skewtune.results.model import DatasetResult
from skewtune.results.scores import FoldPredictions
from skewtune.results.wording import listing
from skewtune_trainables.arrays import Floats, Ints
from skewtune_trainables.decisions.calibration import log_softmax
from skewtune_trainables.decisions.decision import Decision
from skewtune_trainables.decisions.objectives import Objective
from skewtune_trainables.decisions.thresholds import sweep
from skewtune_trainables.decisions.totals import Totals
from skewtune_trainables.rows import Rows

MOST_METHODS = 6
MOST_POINTS = 120
MOST_BINS = 10
FEWEST_IN_BIN = 10

Curve = tuple[Floats, Floats, tuple[float, float] | None]
"""x, y and the operating point."""


class Tested:
    """One method's test rows, pooled over folds, which calibration has put on one scale.

    Each fold has its own threshold. `exported` is the decision of the model that is shipped.
    """

    def __init__(
        self,
        rows: Rows[None],
        folds: Sequence[FoldPredictions],
        objective: Objective,
        exported: Decision | None = None,
    ) -> None:
        positive = objective.positive
        self.objective, self.calibrated = objective, all(fold.decision for fold in folds)
        by_fold = [
            (objective.odds(logs), np.exp(logs[:, positive])) for logs in map(_logs_of, folds)
        ]
        self.odds, self.probabilities = map(np.concatenate, zip(*by_fold, strict=True))
        tested = rows[np.concatenate([fold.rows for fold in folds])]
        self.is_positive = tested.labels == positive
        self.weights = np.ones(len(tested)) if tested.weights is None else tested.weights
        flagged = np.concatenate([fold.predicted for fold in folds]) == positive
        self.point = Totals.of(1 * self.is_positive, 1 * flagged, 2, weights=self.weights)
        self.has_threshold = _threshold(folds[0].decision) is not None
        self.exported_threshold = _threshold(exported)

    @cached_property
    def totals(self) -> Totals:
        return sweep(self.is_positive, self.odds, self.weights)[1]


def _threshold(decision: Decision | None) -> float | None:
    """As a probability."""
    odds = decision.point.threshold if decision and decision.point else None
    return None if odds is None else float(expit(odds))


def _logs_of(fold: FoldPredictions) -> Floats:
    logs = fold.log_probabilities
    return log_softmax(fold.scores.astype(np.float64)) if logs is None else logs


def _roc(tested: Tested) -> Curve:
    x, y = (
        np.append(0, r[:, 1])
        for r in (1 - tested.totals.rate("specificity"), tested.totals.rate("recall"))
    )
    point = 1 - tested.point.rate("specificity")[1], tested.point.rate("recall")[1]
    return *_thinned(x, y), point


def _precision_recall(tested: Tested) -> Curve:
    x, y = tested.totals.rate("recall")[:, 1], tested.totals.rate("precision")[:, 1]
    finds = np.flatnonzero(np.diff(x, prepend=0))
    point = tested.point.rate("recall")[1], tested.point.rate("precision")[1]
    return *_thinned(x[finds], y[finds]), point


def _calibration(tested: Tested) -> Curve:
    """Bins are narrower near 0, where most rows are."""
    predicted, actual = tested.probabilities, tested.is_positive
    bins = int(np.clip(actual.sum() // FEWEST_IN_BIN, 3, MOST_BINS))
    place = (bins * (predicted / predicted.max()) ** (2 / 3)).astype(int).clip(max=bins - 1)
    place = _joined(np.bincount(place, tested.weights > 0))[place]
    mass = np.bincount(place, tested.weights)
    x, y = (np.bincount(place, tested.weights * each) / mass for each in (predicted, actual))
    threshold = tested.exported_threshold
    return x, y, None if threshold is None else (threshold, threshold)


def _joined(rows: Floats | Ints) -> Ints:
    """Each bin's point. A sparse bin shares one with its neighbour, so that no row is left out."""
    points, point, waiting = np.zeros(len(rows), int), 0, 0.0
    for place, count in enumerate(rows):
        points[place], waiting = point, waiting + count
        if waiting >= FEWEST_IN_BIN:
            point, waiting = point + 1, 0
    # A line needs two points, so the second may be sparse.
    return points if point == 0 or (point == 1 and waiting) else points.clip(max=point - 1)


def _cost(tested: Tested) -> Curve:
    """Of Bayes' rule at each ratio, over that of flagging every row or none, whichever is less."""
    order = np.argsort(tested.odds)
    own, others = (
        np.append(0, (tested.weights * side)[order].cumsum())
        for side in (tested.is_positive, ~tested.is_positive)
    )
    costs, positive = tested.objective.costs, tested.objective.positive
    asked = None
    if costs is not None and tested.has_threshold:
        asked = float(costs[positive].max() / costs[:, positive].max())
    ends = min(0.5, asked or 1), max(100, 20 * others[-1] / own[-1], asked or 1)
    ratios = np.geomspace(*ends, MOST_POINTS // 2)

    def relative(
        ratio: Floats | float, misses: Floats | Ints, false_alarms: Floats | Ints
    ) -> Floats:
        return np.asarray((ratio * misses + false_alarms) / np.minimum(ratio * own[-1], others[-1]))

    below = tested.odds[order].searchsorted(-np.log(ratios))
    y = relative(ratios, own[below], others[-1] - others[below])
    hits, actual, flagged = (counts[1] for counts in tested.point.counts)
    return (
        ratios,
        y,
        (asked, float(relative(asked, actual - hits, flagged - hits))) if asked else None,
    )


def _thinned(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Evenly along the curve."""
    length = np.hypot(np.diff(x, prepend=x[0]), np.diff(y, prepend=y[0])).cumsum()
    kept = np.unique(
        length.searchsorted(np.linspace(0, length[-1], MOST_POINTS)).clip(max=len(x) - 1)
    )
    return x[kept], y[kept]


@dataclass(frozen=True)
class Panel:
    title: str
    x_title: str
    y_title: str
    curve: Callable[[Tested], Curve]
    reading: str
    """How to read the curves."""
    marker: str
    """What a marker means."""
    needs_probabilities: bool = False

    def plot(self, curves: Mapping[str, Curve], styles: Mapping[str, Style]) -> Plot:
        """The first method lies on top."""
        plot, top, is_calibration = Plot(), 1.0, self.curve is _calibration
        if is_calibration:
            ends = [max(x.max(), y.max(), *point or ()) for x, y, point in curves.values()]
            top = min(1, 1.1 * max(ends))
        for place, name in reversed(list(enumerate(curves))):
            style, (x, y, point) = styles[name], curves[name]
            plot.ax.plot(x, y, lw=1.1 if place else 2.2, markevery=[], **style.line(name))
            if len(x) == 1:
                plot.ax.plot(x, y, "x", color=style.colour, markersize=7)
            if point:
                look = style.line(None, linestyle="none", zorder=3, clip_on=not is_calibration)
                plot.ax.plot(point[0], top if is_calibration else point[1], **look)
                plot.note = self.marker
            if point and is_calibration and not place:
                plot.ax.axvline(point[0], color=style.colour, linewidth=0.8)
        if any(len(x) == 1 for x, _, _ in curves.values()):
            plot.note = f"{plot.note} A cross is a curve that has only one point.".strip()
        if self.curve is _cost:
            plot.ax.set(xscale="log", ylim=(0, 1.15))
            plot.ax.axhline(1, color=INK, linestyle="dotted", linewidth=1)
        else:
            plot.ax.set(xlim=(-0.02 * top, 1.02 * top), ylim=(-0.02 * top, 1.02 * top))
            if self.curve is not _precision_recall:
                plot.ax.plot([0, top], [0, top], color=INK, linestyle="dotted", linewidth=1)
        return plot.framed(self.x_title, self.y_title)


_AS_TESTED = "A marker shows where the method's decisions fell on the test rows."
PANELS = {
    "roc": Panel(
        "ROC curve",
        "false-positive rate",
        "recall",
        _roc,
        "The top left corner is best, and the dotted line is guessing.",
        _AS_TESTED,
    ),
    "precision_recall": Panel(
        "Precision against recall",
        "recall",
        "precision",
        _precision_recall,
        "The top right corner is best.",
        _AS_TESTED,
    ),
    "calibration": Panel(
        "Calibration",
        "predicted probability",
        "observed share",
        _calibration,
        "Probabilities that can be taken at face value follow the dotted line.",
        "A marker on the top edge is the threshold of the model to export.",
        needs_probabilities=True,
    ),
    "cost": Panel(
        "Cost curve",
        "cost of a miss, in false alarms",
        "relative cost",
        _cost,
        "The cost if the threshold is set to suit each price of a miss. Lower is better, and "
        "1 is the cost of flagging every row or none, whichever is cheaper.",
        "A marker is the method's cost at the study's own costs.",
        needs_probabilities=True,
    ),
}


def left_out(dataset: DatasetResult, shown: Collection[str]) -> str:
    """Names the methods that a panel does not show, with the reason."""
    tested = [method.name for method in dataset.methods if method.test]
    reasons = {
        f"at most {MOST_METHODS} methods are drawn": tested[MOST_METHODS:],
        "no probabilities were stored": [n for n in tested[:MOST_METHODS] if n not in shown],
        "no test scores": [method.name for method in dataset.methods if not method.test],
    }
    parts = [f"{listing(names)} ({why})" for why, names in reasons.items() if names]
    return f"Not shown: {'; '.join(parts)}." if parts else ""


def operating_curves(entries: Sequence[Entry]) -> dict[str, dict[str, Curve]]:
    """By kind of panel and method, of the first few methods that have test rows."""
    found: dict[str, dict[str, Curve]] = {}
    for entry in [entry for entry in entries if entry.is_scored][:MOST_METHODS]:
        known, key = entry.directory.derived, ("curves", entry.tested_key)
        if key not in known:
            known[key] = _curves_of(entry)
        for kind, curve in known[key].items():
            found.setdefault(kind, {})[entry.method.name] = curve
    return found


def _curves_of(entry: Entry) -> dict[str, Curve]:
    # A copy of the entry, so that one method's scores are in memory at a time.
    tested = Tested(
        entry.rows, replace(entry).predictions, entry.objective, entry.exported_decision
    )
    return {
        kind: panel.curve(tested)
        for kind, panel in PANELS.items()
        if tested.calibrated or not panel.needs_probabilities
    }
