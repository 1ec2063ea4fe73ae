"""What is learnt from labels must see neither the row that it encodes, nor its group or future."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from skewtune_trainables.arrays import Floats, Ints
from skewtune_trainables.rows import Rows

PARTS = 5
PERIODS = 10
"""More than `PARTS`, since the first has nothing to learn from, and the others half as much."""


def cross_fitted(rows: Rows[Any], width: int, encode: Callable[[Ints, Ints], Floats]) -> Floats:
    """`[rows, width]` from `encode(learn from, apply to)`. NaN where no row can be learnt from."""
    groups = np.arange(len(rows)) if rows.groups is None else rows.groups
    by_time = rows.times is not None and np.ptp(rows.times) > 0
    encoded = []
    for rest, part in _periods(rows.times, groups) if by_time else _parts(rows.labels, groups):
        unknown = np.full((len(part), width), np.nan, np.float32)
        encoded.append((part, encode(rest, part) if len(rest) else unknown))
    parts, outputs = zip(*encoded, strict=True)
    return np.vstack(outputs)[np.argsort(np.concatenate(parts))]


def _parts(labels: Ints, groups: Ints) -> Iterator[tuple[Ints, Ints]]:
    """Deals out whole groups, stratified by the rarest class that each one holds."""
    strata = np.zeros(groups.max() + 1, np.int64)
    for label in np.argsort(-np.bincount(labels), kind="stable"):
        strata[groups[labels == label]] = label
    shuffled = np.random.default_rng(0).permutation(len(labels))
    by_class = groups[shuffled[np.argsort(strata[groups[shuffled]], kind="stable")]]
    dealt = by_class[np.sort(np.unique(by_class, return_index=True)[1])]
    for part in range(min(PARTS, len(dealt))):
        within = np.isin(groups, dealt[part::PARTS])
        yield np.flatnonzero(~within), np.flatnonzero(within)


def _periods(times: Any, groups: Ints) -> Iterator[tuple[Ints, Ints]]:
    """Periods of about equal rows, each with the earlier rows of other groups."""
    ordered = np.sort(times)
    ends = np.unique(ordered[np.arange(1, PERIODS) * len(times) // PERIODS])
    period = np.searchsorted(ends, times)
    for index in np.unique(period):
        part = np.flatnonzero(period == index)
        yield np.flatnonzero((period < index) & ~np.isin(groups, groups[part])), part
