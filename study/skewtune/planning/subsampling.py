"""How many rows of one class a model of a big data set trains on."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from skewtune.data.wording import listed
from skewtune_trainables.api import DataShape

FOLD_ROWS = 24_000
"""What `auto` aims at. More rows of the common classes add little once they far outnumber."""
SECONDS_FOR_FOLD_ROWS, MOST_TIMES = 60, 10
"""A race that is longer than this trains on more rows in step, up to so many times as many."""
FEWEST_OF_A_CLASS = 1000
MOST_OF_A_CLASS = 50_000
LARGEST_SHARE = 0.75
"""To keep more of the rows than this would save too little."""


def most_of_a_class(
    asked: int | Literal["auto", False], shape: DataShape, race_seconds: float = 0
) -> int | None:
    """None where every model trains on all of its fold's rows."""
    counts = np.sort(shape.class_counts)
    if asked != "auto":
        return asked if asked and asked < counts[-1] else None
    # With the smaller classes whole, the others share what is left of the rows.
    times = min(max(race_seconds / SECONDS_FOR_FOLD_ROWS, 1), MOST_TIMES)
    shares = (round(times * FOLD_ROWS) - (counts.cumsum() - counts)) // np.arange(
        len(counts), 0, -1
    )
    most = int(min(max(shares.max(), counts[0], FEWEST_OF_A_CLASS), times * MOST_OF_A_CLASS))
    saves = counts.clip(max=most).sum() <= LARGEST_SHARE * counts.sum()
    return most if saves and shape.kind != "image" else None


def subsampled(shape: DataShape, most: int | None) -> DataShape:
    return replace(shape, class_counts=tuple(min(n, most or n) for n in shape.class_counts))


def subsampling_note(most: int, shape: DataShape, classes: Sequence[str]) -> str:
    large = [name for name, n in zip(classes, shape.class_counts, strict=True) if n > most]
    others = ", and every row of the other classes" * (len(large) < len(classes))
    kept, rows = (sum(each.class_counts) for each in (subsampled(shape, most), shape))
    return (
        f"Subsampled in the same way for every method: each model trains on {kept:,} of its "
        f"{rows:,} rows ({most:,} of class {listed(large)}{others}), and class weights make up "
        "for the rest. The winners are calibrated on all validation rows, and tested on all test "
        "rows. Set 'subsample' to train on more."
    )
