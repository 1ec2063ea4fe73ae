"""Where to cut the rows' log odds: at the best value, or at the best that keeps to a floor."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from skewtune_trainables.arrays import Bools, Floats, Ints
from skewtune_trainables.decisions.decision import OperatingPoint
from skewtune_trainables.decisions.metrics import ratio
from skewtune_trainables.decisions.totals import Rate, Totals
from skewtune_trainables.decisions.weights import as_cases, typical_weight

RATE_TITLES: dict[Rate, str] = {
    "recall": "recall",
    "precision": "precision",
    "specificity": "specificity",
    "flagged": "flagged share",
}
_COUNTED: dict[Rate, str] = {
    "recall": "rows of the positive class",
    "precision": "rows of the positive class",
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
            return (
                f"No number of rows can show a {self} with confidence, so lower the floor or "
                "remove 'confidence'."
            )
        needed = math.ceil(math.log(self.risk) / math.log(self.least))
        return (
            f"A {self} with confidence {self.confidence:g} takes at least {needed:,} "
            f"{_COUNTED[self.rate]} in validation, and there are {math.floor(cases):,}."
        )

    def __str__(self) -> str:
        return f"{RATE_TITLES[self.rate]} of {self.limit:g}"


def sweep(is_positive: Bools, odds: Floats, weights: Floats | None = None) -> tuple[Floats, Totals]:
    """Each threshold that flags more rows than the one before, midway between two rows."""
    weights = np.ones(len(odds)) if weights is None else weights
    order = np.argsort(-odds)
    order = order[weights[order] > 0]
    ranked, weights = np.append(odds[order], odds[order[-1]] - 2), weights[order]
    ends = np.flatnonzero(np.diff(ranked))
    hits, flagged = (weights * is_positive[order]).cumsum()[ends], weights.cumsum()[ends]
    return (ranked[ends] + ranked[ends + 1]) / 2, Totals.by_threshold(hits, flagged)


def best_threshold(
    is_positive: Bools,
    odds: Floats,
    value: Callable[[Totals], Floats],
    weights: Floats | None = None,
) -> OperatingPoint:
    thresholds, totals = sweep(is_positive, odds, weights)
    return OperatingPoint(_middle_of_best(thresholds, value(totals)))


def floor_threshold(
    is_positive: Bools,
    odds: Floats,
    raised: Rate,
    floor: Floor,
    groups: Ints | None = None,
    weights: Floats | None = None,
) -> OperatingPoint:
    """With a confidence, the floor must hold for Clopper and Pearson's lower bound.

    For recall and specificity that is the Neyman-Pearson order statistic. Weighted rows count by
    their effective number.
    """
    if weights is not None:
        weights = as_cases(1 * is_positive, weights)
    thresholds, totals = sweep(is_positive, odds, weights)
    part, whole = _as_wanted(totals, floor.rate)
    values = totals.rate(raised)[:, 1]
    held, scarcity = ratio(part, whole), None
    if floor.rate == "flagged":  # Whoever can look at so many rows wants that many.
        values = totals.fraction("flagged")[0][:, 1]
    if floor.rate == "precision":  # Of so many thresholds, some handful is right by luck.
        positives = part[-1]
        one = 1 if weights is None else typical_weight(weights[is_positive])
        held = held * (part >= min(np.clip(positives / one / 4, *FEWEST_HITS) * one, positives))

    def per_case() -> Floats:
        if weights is None:
            return np.ones(len(whole))
        return _weight_per_case(floor.rate, is_positive, odds, weights, part, whole)

    def place(held: Floats) -> float:
        allowed = held >= min(floor.least, held.max()) - _ROUNDING
        return _middle_of_best(thresholds[allowed], values[allowed])

    if floor.confidence:
        effect = _design_effect(floor.rate, is_positive, odds > place(held), groups)
        together = effect * per_case()
        held = np.minimum(held, _lower_bound(part / together, whole / together, floor.risk))
        cases = (part if floor.rate == "precision" else whole)[-1] / effect
        if weights is not None:
            cases /= typical_weight(weights[_sources(floor.rate, is_positive)[1]]) or 1
        scarcity = floor.too_few(cases)
    if held.max() >= floor.least - _ROUNDING:
        return OperatingPoint(place(held))
    if not floor.confidence and floor.rate == "precision":  # The highest one is the luckiest.
        variance = (held * (1 - held)).clip(min=0) * per_case() / whole
        steady = (held > 0) * (held - STEADY_ERRORS * np.sqrt(variance))
        held = held * (steady == steady[held > 0].max())
    threshold, best = place(held), 1 - held.max() if floor.rate == "flagged" else held.max()
    there = totals.rate(raised)[thresholds == threshold, 1][0]
    sure = f" with confidence {floor.confidence:g}" if floor.confidence else ""
    cause = scarcity or f"No threshold reaches a {floor}{sure} on validation rows."
    return OperatingPoint(
        threshold,
        shortfall=f"{cause} The best that can be had{sure} is {best:.3f}, at a {raised} of "
        f"{there:.3f}, so the model uses that threshold.",
    )


def _as_wanted(totals: Totals, rate: Rate) -> tuple[Floats, Floats]:
    """At each threshold: how much of the rate's denominator is as wanted, and all of it."""
    part, whole = (counts[:, 1] for counts in totals.fraction(rate))
    return whole - part if rate == "flagged" else part, whole


def _sources(rate: Rate, is_positive: Bools) -> tuple[Bools, Bools]:
    """The rows that could count for the rate, and those that could count against it."""
    every = np.ones(len(is_positive), bool)
    own = {"specificity": ~is_positive, "flagged": every}.get(rate, is_positive)
    return own, ~is_positive if rate == "precision" else own


def _weight_per_case(
    rate: Rate, is_positive: Bools, odds: Floats, weights: Floats, part: Floats, whole: Floats
) -> Floats:
    """At each threshold, by Korn and Graubard's effective sample size (1998).

    Each side gets one more typical row, since a heavy false alarm may not have been seen yet.
    """
    of_part, of_whole = _as_wanted(sweep(is_positive, odds, weights**2)[1], rate)
    good, bad = (typical_weight(weights[rows]) or 1 for rows in _sources(rate, is_positive))
    good_case = (of_part + good**2) / (part + good)
    bad_case = (of_whole - of_part + bad**2) / (whole - part + bad)
    return np.asarray(good_case + ratio(part, whole) * (bad_case - good_case))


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
