"""The rows of a big table that configs train on, and are compared on.

Only a class of more than `most` training rows is subsampled, and its validation rows at the same
rate. The draw depends on the fold alone, so every config of every method gets the same rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from skewtune_trainables.arrays import Floats, Ints
from skewtune_trainables.round.records import Fold
from skewtune_trainables.rows import Rows


@dataclass(frozen=True)
class Subsample:
    folds: tuple[Fold, ...]
    class_counts: tuple[Ints, ...]
    """`[classes]` for each fold: its training rows before the draw."""
    validation: Rows[None]
    """The pooled validation rows that were drawn."""
    validation_counts: Ints
    """`[classes]`: the pooled validation rows before the draw."""

    @classmethod
    def draw(cls, folds: tuple[Fold, ...], rows: Rows[Any], classes: int, most: int | None) -> Self:
        labels = rows.labels
        counts = tuple(np.bincount(labels[fold.train], minlength=classes) for fold in folds)
        whole = sum(np.bincount(labels[fold.validation], minlength=classes) for fold in folds)
        if most:
            folds = tuple(
                _drawn(fold, labels, most / own.clip(min=most), np.random.default_rng(index))
                for index, (fold, own) in enumerate(zip(folds, counts, strict=True))
            )
        pooled = pooled_validation(rows, folds)
        return cls(folds, counts, pooled, np.asarray(whole))

    @property
    def validates_on_all(self) -> bool:
        return len(self.validation) == int(self.validation_counts.sum())

    @cached_property
    def repeated(self) -> Ints:
        """Positions in `validation`, each as often as it takes to make up its class's count."""
        by_class = zip(_by_class(self.validation.labels), self.validation_counts, strict=False)
        return np.concatenate([np.resize(own, count) for own, count in by_class])


def pooled_validation(rows: Rows[Any], folds: Sequence[Fold]) -> Rows[None]:
    """In the order of the out-of-fold scores."""
    return rows.with_features(None)[np.concatenate([fold.validation for fold in folds])]


def sampling_weights(whole: Ints, drawn: Ints) -> Floats:
    """`[classes]`. With these on its rows, a sample's mean loss estimates that of all rows."""
    return np.asarray(whole / drawn.clip(min=1) * (drawn.sum() / whole.sum()))


def _drawn(fold: Fold, labels: Ints, rates: Floats, random: np.random.Generator) -> Fold:
    def some(rows: Ints) -> Ints:
        kept = np.zeros(len(rows), bool)
        for own, rate in zip(_by_class(labels[rows]), rates, strict=False):
            size = min(len(own), max(1, round(rate * len(own))))
            kept[random.choice(own, size, replace=False)] = True
        return rows[kept]

    return Fold(some(fold.train), some(fold.validation))


def _by_class(labels: Ints) -> list[Ints]:
    return np.split(np.argsort(labels, kind="stable"), np.bincount(labels).cumsum()[:-1])
