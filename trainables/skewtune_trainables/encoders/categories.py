"""Category columns, one-hot."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from skewtune_trainables.arrays import Floats, Ints
from skewtune_trainables.rows import UNSEEN_CATEGORY

MOST_PER_COLUMN = 100
MOST_IN_ALL = 4096
MOST_BESIDE_TARGETS = 16
"""Of a column that is target encoded too."""
FEWEST_ROWS_BESIDE_TARGETS = 10


@dataclass(frozen=True, eq=False)
class CategoryEncoder:
    """Output `k` is 1 where `column[k]` holds `code[k]`. Any other category gives only zeros."""

    column: Ints
    code: Ints

    @classmethod
    def fit(cls, categories: Ints, many_valued: Ints | None = None) -> Self:
        """Keep the training rows' most frequent categories. A missing value counts as one."""
        columns = categories.shape[1]
        most = max(2, min(MOST_PER_COLUMN, MOST_IN_ALL // max(1, columns)))
        kept: list[tuple[int, int]] = []
        for column, cells in enumerate(categories.T):
            codes, counts = np.unique(cells[cells != UNSEEN_CATEGORY], return_counts=True)
            frequent = np.argsort(-counts, kind="stable")[:most]
            if many_valued is not None and column in many_valued:
                frequent = frequent[counts[frequent] >= FEWEST_ROWS_BESIDE_TARGETS]
                frequent = frequent[:MOST_BESIDE_TARGETS]
            kept += [(column, code) for code in np.sort(codes[frequent])]
        return cls(*np.array(kept, dtype=np.int64).reshape(-1, 2).T)

    @property
    def width(self) -> int:
        return len(self.code)

    def encode(self, categories: Ints) -> Floats:
        return np.equal(categories[:, self.column], self.code).astype(np.float32)
