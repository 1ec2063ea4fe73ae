"""Where to cut the rows' log odds: at the best value, or at the best that keeps to a floor."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from skewtune_trainables.arrays import Bools, Floats, Ints
from skewtune_trainables.decisions.decision import OperatingPoint
from skewtune_trainables.decisions.metrics import ratio
from skewtune_trainables.decisions.totals import Rate, Totals

RATE_TITLES: dict[Rate, str] = {
    "recall": "recall",
    "precision": "precision",
    "specificity": "specificity",
    "flagged": "flagged share",
}
_COUNTED: dict[Rate, str] = {
    "recall": "rows of the positive class",
    "precision": "flagged rows, all of them right,",
    "specificity": "rows of the other classes",
    "flagged": "rows",
}
CAUTION = 1.5
"""Divides a bound's level, for the luck of a search's winner. `benchmarks/floors.py` checks it."""
_ROUNDING = 1e-12
FEWEST_HITS = (5, 20)
"""A precision counts once it rests on a quarter of the positive rows, within these bounds."""
STEADY_ERRORS = 2
"""Short of its floor, a model stands at the best precision less so many standard errors."""


@dataclass(frozen=True)
class Floor:
    """Of a rate of the positive class. That of the flagged share is a ceiling."""

    rate: Rate
    limit: float
    confidence: float | None = None
    caution: float = CAUTION

    @property
    def least(self) -> float:
        """The share of its denominator that must be as wanted."""
        return 1 - self.limit if self.rate == "flagged" else self.limit

    @property
    def risk(self) -> float:
        """The level of the one-sided test."""
        return (1 - (self.confidence or 0.5)) / self.caution

    def too_few(self, cases: float) -> str | None:
        """A sentence, if even a flawless model could not show the floor on so many cases."""
        if not self.confidence or self.least**cases <= self.risk:
            return None
        if self.least == 1:
            return f"No number of rows can show a {self} with confidence."
        needed = math.ceil(math.log(self.risk) / math.log(self.least))
        return (
            f"A {self} with confidence {self.confidence:g} takes at least {needed:,} "
            f"{_COUNTED[self.rate]} in validation, and there are {math.floor(cases):,}."
        )

    def __str__(self) -> str:
        return f"{RATE_TITLES[self.rate]} of {self.limit:g}"


def sweep(is_positive: Bools, odds: Floats) -> tuple[Floats, Totals]:
    """Each threshold that flags more rows than the one before, midway between two rows."""
    order = np.argsort(-odds)
    ranked = np.append(odds[order], odds[order[-1]] - 2)
    ends = np.flatnonzero(np.diff(ranked))
    hits = is_positive[order].cumsum()[ends]
    return (ranked[ends] + ranked[ends + 1]) / 2, Totals.by_threshold(hits, ends + 1)


def best_threshold(
    is_positive: Bools, odds: Floats, value: Callable[[Totals], Floats]
) -> OperatingPoint:
    thresholds, totals = sweep(is_positive, odds)
    return OperatingPoint(_middle_of_best(thresholds, value(totals)))


def floor_threshold(
    is_positive: Bools, odds: Floats, raised: Rate, floor: Floor, groups: Ints | None = None
) -> OperatingPoint:
    """With a confidence, the floor must hold for Clopper and Pearson's lower bound.

    For recall and specificity that is the Neyman-Pearson order statistic.
    """
    thresholds, totals = sweep(is_positive, odds)
    part, whole = (counts[:, 1] for counts in totals.fraction(floor.rate))
    values = totals.rate(raised)[:, 1]
    if floor.rate == "flagged":  # Whoever can look at so many rows wants that many.
        part, values = whole - part, part
    held, scarcity = ratio(part, whole), None
    if floor.rate == "precision":  # Of so many thresholds, some handful is right by luck.
        positives = part[-1]
        held = held * (part >= min(np.clip(positives / 4, *FEWEST_HITS), positives))

    def place(held: Floats) -> float:
        allowed = held >= min(floor.least, held.max()) - _ROUNDING
        return _middle_of_best(thresholds[allowed], values[allowed])

    if floor.confidence:
        together = _design_effect(floor.rate, is_positive, odds > place(held), groups)
        held = np.minimum(held, _lower_bound(part / together, whole / together, floor.risk))
        cases = is_positive.sum() if floor.rate == "precision" else whole[-1]
        scarcity = floor.too_few(cases / together)
    if held.max() >= floor.least - _ROUNDING:
        return OperatingPoint(place(held))
    if not floor.confidence and floor.rate == "precision":  # The highest one is the luckiest.
        steady = (held > 0) * (held - STEADY_ERRORS * np.sqrt(held * (1 - held) / whole))
        held = held * (steady == steady[held > 0].max())
    threshold, best = place(held), 1 - held.max() if floor.rate == "flagged" else held.max()
    there = totals.rate(raised)[thresholds == threshold, 1][0]
    sure = f" with confidence {floor.confidence:g}" if floor.confidence else ""
    cause = scarcity or f"No threshold reaches a {floor}{sure} on validation rows."
    return OperatingPoint(
        threshold,
        shortfall=f"{cause} The best that can be had{sure} is {best:.3f}, at a {raised} of "
        f"{there:.3f}, so the model stands there.",
    )


def _lower_bound(part: Floats, whole: Floats, risk: float) -> Floats:
    from scipy.special import betaincinv

    return np.where(part > 0, betaincinv(part.clip(min=_ROUNDING), whole - part + 1, risk), 0)


def _middle_of_best(thresholds: Floats, values: Floats) -> float:
    best = thresholds[values >= values.max() - _ROUNDING]
    return float(best[(len(best) - 1) // 2])


def _design_effect(rate: Rate, is_positive: Bools, flagged: Bools, groups: Ints | None) -> float:
    """How many rows count as one case, where those of a group are right or wrong together."""
    if groups is None:
        return 1.0
    among = {"recall": is_positive, "precision": flagged, "specificity": ~is_positive}
    rows = among.get(rate, np.ones(len(flagged), bool))
    outcome = (is_positive if rate == "precision" else flagged)[rows]
    residuals, group = outcome - outcome.mean(), np.unique(groups[rows], return_inverse=True)[1]
    size = np.square(np.bincount(group)).sum() / len(group)
    # With few errors to measure it on, it is drawn towards the size of a group.
    between = np.square(np.bincount(group, residuals)).sum()
    return float(np.clip((between + size) / (np.square(residuals).sum() + 1), 1, size))
