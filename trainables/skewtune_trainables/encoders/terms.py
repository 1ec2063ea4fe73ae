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

    @classmethod
    def fit(cls, counts: csr_array) -> Self:
        """Keep the terms that most training rows have. One of a single row teaches nothing."""
        rows_with = np.bincount(counts.indices[counts.data > 0], minlength=counts.shape[1])
        frequent = np.argsort(-rows_with, kind="stable")[:MOST_TERMS]
        columns = np.sort(frequent[rows_with[frequent] > 1])
        idf = 1 + np.log((1 + counts.shape[0]) / (1 + rows_with[columns]))
        return cls(columns, idf.astype(np.float32))

    @property
    def width(self) -> int:
        return len(self.columns)

    def encode(self, counts: csr_array) -> csr_array:
        terms: csr_array = counts[:, self.columns].astype(np.float32)
        terms.eliminate_zeros()
        terms.data = np.log1p(terms.data) * self.idf[terms.indices]
        terms.data /= np.repeat(np.sqrt(terms.power(2).sum(axis=1)), np.diff(terms.indptr))
        return terms
