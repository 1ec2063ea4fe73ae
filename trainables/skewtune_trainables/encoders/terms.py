"""Term counts, as tf-idf over the training rows' vocabulary."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from skewtune_trainables.arrays import Floats, Ints

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MOST_TERMS = 12_000


@dataclass(frozen=True, eq=False)
class TermEncoder:
    """`log(1 + count) * idf` for each of `columns`, and each row then scaled to length 1."""

    columns: Ints
    idf: Floats
    owners: Ints | None = None
    """`[columns]` the text column of each term, for scores. Each has length 1 on its own."""

    @classmethod
    def fit(cls, counts: csr_array, owners: Ints | None = None) -> Self:
        """Keep the terms that most training rows have."""
        rows_with = np.bincount(counts.indices[counts.data > 0], minlength=counts.shape[1])
        frequent = np.argsort(-rows_with, kind="stable")[:MOST_TERMS]
        # A rare class has so few rows that a linear model gains by a term of a single one.
        columns = np.sort(frequent[rows_with[frequent] > (owners is None)])
        idf = 1 + np.log((1 + counts.shape[0]) / (1 + rows_with[columns]))
        return cls(columns, idf.astype(np.float32), None if owners is None else owners[columns])

    @property
    def width(self) -> int:
        return len(self.columns)

    def encode(self, counts: csr_array) -> csr_array:
        terms: csr_array = counts[:, self.columns].astype(np.float32)
        terms.eliminate_zeros()
        terms.data = np.log1p(terms.data) * self.idf[terms.indices]
        if self.owners is None:
            terms.data /= np.repeat(np.sqrt(terms.power(2).sum(axis=1)), np.diff(terms.indptr))
        else:
            rows = np.repeat(np.arange(terms.shape[0]), np.diff(terms.indptr))
            cells = rows + terms.shape[0] * self.owners[terms.indices].astype(np.int64)
            terms.data /= np.sqrt(np.bincount(cells, np.square(terms.data)))[cells]
        return terms
