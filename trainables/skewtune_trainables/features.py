"""Rows as they were read, before anything is learnt from them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import NDArray

from skewtune_trainables.arrays import Floats, Ints

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Kind = Literal["table", "text", "image"]

MISSING_CATEGORY = -1
UNSEEN_CATEGORY = -2


@dataclass(frozen=True)
class Features:
    """Category codes and term columns are only names: encoders keep those of training rows."""

    numbers: Floats
    """`[rows, number columns]` float64, NaN where missing."""
    categories: Ints
    """`[rows, category columns]` int32 positions in each column's sorted categories."""
    term_counts: csr_array | None = None
    """`[rows, terms]` float32, the terms in sorted order."""
    images: NDArray[np.uint8] | NDArray[np.float32] | None = None
    """`[rows, channels, height, width]`. Images come with no other columns."""

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def kind(self) -> Kind:
        if self.images is not None:
            return "image"
        return "table" if self.term_counts is None else "text"

    def take(self, rows: Ints) -> Features:
        return Features(
            self.numbers[rows],
            self.categories[rows],
            None if self.term_counts is None else self.term_counts[rows],
            None if self.images is None else self.images[rows],
        )
