"""Columns of many categories, by the classes of each category's rows: target encoding."""

from dataclasses import dataclass

import numpy as np

from skewtune_trainables.arrays import Floats, Ints
from skewtune_trainables.encoders.cross_fitting import cross_fitted
from skewtune_trainables.rows import UNSEEN_CATEGORY, Rows

SMOOTHING = 10.0
"""As `smooth` of scikit-learn's `TargetEncoder`. Its `auto` does not shrink a pure category at
all, and with a rare class most small ones are pure."""
MOST_CLASSES = 32
COUNT_SCALE = 0.25


@dataclass(frozen=True, eq=False)
class TargetEncoder:
    """For each of `columns`, a row of `table`. A category that training never saw gives zeros."""

    columns: Ints
    starts: Ints
    """`[columns + 1]`: where each column's rows start, from the code for unseen upwards."""
    table: Floats
    """Each class's log share of the category over its share of all rows, then the log count."""

    @classmethod
    def fit_encode(cls, training: Rows[Ints], columns: Ints) -> tuple["TargetEncoder", Floats]:
        """With the training rows' outputs, cross-fitted."""
        categories, labels = training.features, training.labels
        places = categories[:, columns] - UNSEEN_CATEGORY
        starts = np.concatenate([[0], np.cumsum(places.max(0) + 1)])
        largest = np.sort(np.argsort(-np.bincount(labels), kind="stable")[:MOST_CLASSES])
        members = labels[:, None] == largest

        def fit(rows: Ints) -> "TargetEncoder":
            tables = map(_table, places[rows].T, np.diff(starts), [members[rows]] * len(columns))
            return cls(columns, starts, np.vstack(list(tables)))

        whole = fit(np.arange(len(labels)))
        encoded = cross_fitted(
            training, whole.width, lambda rest, part: fit(rest).encode(categories[part])
        )
        return whole, np.nan_to_num(encoded, copy=False)

    @property
    def width(self) -> int:
        return len(self.columns) * int(self.table.shape[1])

    def encode(self, categories: Ints) -> Floats:
        places = categories[:, self.columns] - UNSEEN_CATEGORY
        places[places >= np.diff(self.starts)] = 0
        outputs: Floats = self.table[self.starts[:-1] + places]
        return outputs.reshape(len(places), self.width)

    def known(self, column: int) -> tuple[Ints, Floats]:
        """The codes of a category column that training saw, and their outputs."""
        at = int(np.searchsorted(self.columns, column))
        table = self.table[self.starts[at] : self.starts[at + 1]]
        seen = np.flatnonzero(table[:, -1])
        return seen + UNSEEN_CATEGORY, table[seen]


def _table(places: Ints, size: int, members: Floats) -> Floats:
    """`members` is `[rows, classes]`, one-hot. Two classes give one column: their log odds."""
    counts = np.bincount(places, minlength=size)[:, None]
    sums = np.column_stack([np.bincount(places, member, size) for member in members.T])
    prior = members.mean(0).clip(min=1e-9)
    lift = np.log((sums / prior + SMOOTHING) / (counts + SMOOTHING))
    lift = np.diff(lift) if lift.shape[1] == 2 else lift
    table = np.hstack([lift, COUNT_SCALE * np.log1p(counts)], dtype=np.float32)
    table[0] = 0
    return table
