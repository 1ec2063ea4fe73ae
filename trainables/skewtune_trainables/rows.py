"""Rows as they were read, before anything is learnt from them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import NDArray

from skewtune_trainables.arrays import Floats, Ints

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Kind = Literal["table", "text", "image", "embedding"]

MISSING_CATEGORY = -1
UNSEEN_CATEGORY = -2
BY_ROW = ("numbers", "categories", "term_counts", "images", "embeddings")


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
    embeddings: Floats | None = None
    """`[rows, columns, values]` float32: a pretrained model's, in place of terms or images."""
    term_owners: Ints | None = None
    """`[terms]` the text column of each. Without it, text is never turned into scores."""
    many_valued: Ints | None = None
    """The category columns that have too many values for one-hot alone, if there are any."""

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def kind(self) -> Kind:
        """A text column beside any other column is part of a table."""
        if self.images is not None:
            return "image"
        others = self.numbers.shape[1] + self.categories.shape[1]
        if self.embeddings is not None:
            return "table" if others or self.embeddings.shape[1] > 1 else "embedding"
        if self.term_owners is not None:
            return "table" if others or self.term_owners.any() else "text"
        return "table" if self.term_counts is None else "text"

    def take(self, rows: Ints) -> Features:
        arrays = {name: getattr(self, name) for name in BY_ROW}
        return replace(self, **{name: a[rows] for name, a in arrays.items() if a is not None})
