"""A pretrained model's embeddings, centred and brought to one length."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from skewtune_trainables.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class EmbeddingEncoder:
    """`(embedding - centre) * factor`, whose mean square length is 1 in each embedded column.

    One factor serves all of a column's values, which keeps the distances that the model learnt.
    """

    centre: Floats
    factor: Floats
    """`[columns, values]` and `[columns, 1]`."""

    @classmethod
    def fit(cls, embeddings: Floats) -> Self:
        length = np.sqrt(embeddings.var(0).sum(1, keepdims=True))
        factor = np.divide(1, length, out=np.zeros_like(length), where=length > 1e-5)
        return cls(embeddings.mean(0), factor)

    @property
    def width(self) -> int:
        return self.centre.size

    @property
    def owners(self) -> Ints:
        """`[width]` the column of each output."""
        return np.arange(len(self.centre)).repeat(self.centre.shape[1])

    def encode(self, embeddings: Floats) -> Floats:
        scaled: Floats = (embeddings - self.centre) * self.factor
        return scaled.reshape(-1, self.width)
