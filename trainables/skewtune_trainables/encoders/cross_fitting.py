"""What is learnt from labels must not see the label of the row that it encodes."""

from collections.abc import Callable
from typing import Any

import numpy as np

from skewtune_trainables.arrays import Floats, Ints
from skewtune_trainables.rows import Rows

PARTS = 5


def cross_fitted(rows: Rows[Any], encode: Callable[[Ints, Ints], Floats]) -> Floats:
    """`[rows, width]`. `encode(learn from, apply to)` is called for each stratified part."""
    labels = rows.labels
    shuffled = np.random.default_rng(0).permutation(len(labels))
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    parts = [np.sort(by_class[part::PARTS]) for part in range(min(PARTS, len(labels)))]
    encoded = [encode(np.delete(np.arange(len(labels)), part), part) for part in parts]
    return np.vstack(encoded)[np.argsort(np.concatenate(parts))]
