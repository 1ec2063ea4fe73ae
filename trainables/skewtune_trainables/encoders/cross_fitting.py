"""What is learnt from labels must not see the label of the row that it encodes."""

from collections.abc import Callable

import numpy as np

from skewtune_trainables.arrays import Floats, Ints

PARTS = 5


def cross_fitted(labels: Ints, encode: Callable[[Ints, Ints], Floats]) -> Floats:
    """`[rows, width]`. `encode(learn from, apply to)` is called for each stratified part."""
    shuffled = np.random.default_rng(0).permutation(len(labels))
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    parts = [np.sort(by_class[part::PARTS]) for part in range(min(PARTS, len(labels)))]
    encoded = [encode(np.delete(np.arange(len(labels)), part), part) for part in parts]
    return np.vstack(encoded)[np.argsort(np.concatenate(parts))]
