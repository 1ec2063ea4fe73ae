"""From rows as they were read to a network's inputs, by what the training rows alone teach.

The ONNX graph is recorded from the dense encoders' own `encode`, so that must keep to the NumPy
calls which `skewtune.export.onnx_graph` knows.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from skewtune_trainables.api import Layout
from skewtune_trainables.arrays import Floats, Inputs, Ints, NamedArrays
from skewtune_trainables.encoders.categories import CategoryEncoder
from skewtune_trainables.encoders.kernel import KernelEncoder
from skewtune_trainables.encoders.numbers import NumberEncoder
from skewtune_trainables.encoders.pixels import PixelEncoder
from skewtune_trainables.encoders.terms import TermEncoder
from skewtune_trainables.features import Features

CELLS_AT_ONCE = 2**21
PARTS: dict[str, type[Any]] = {
    "numbers": NumberEncoder,
    "categories": CategoryEncoder,
    "kernel": KernelEncoder,
    "terms": TermEncoder,
    "pixels": PixelEncoder,
}


@dataclass(frozen=True, eq=False)
class Encoder:
    """Gives its parts' outputs side by side, in this order; with none, one column of zeros."""

    numbers: NumberEncoder
    categories: CategoryEncoder
    kernel: KernelEncoder | None = None
    terms: TermEncoder | None = None
    pixels: PixelEncoder | None = None

    @classmethod
    def fit(cls, training: Features, labels: Ints, encoding: str) -> Self:
        numbers, kernel = NumberEncoder.fit(training.numbers, labels, encoding), None
        if encoding == "kernel" and numbers.width:
            kernel = KernelEncoder.fit(numbers.encode(training.numbers), labels)
        return cls(
            numbers,
            CategoryEncoder.fit(training.categories),
            kernel,
            None if training.term_counts is None else TermEncoder.fit(training.term_counts),
            None if training.images is None else PixelEncoder.fit(training.images, encoding),
        )

    @property
    def width(self) -> int:
        return max(1, sum(part.width for part in vars(self).values() if part))

    def layout(self, classes: int) -> Layout:
        image = tuple(self.pixels.shape.tolist()) if self.pixels else None
        return Layout(self.width, classes, image, sparse=self.terms is not None)

    def encode(self, features: Features) -> Inputs:
        """`[rows, width]` float32."""
        if self.terms is None or features.term_counts is None:
            return self._dense(features, self.width)
        from scipy import sparse

        columns = sparse.csr_array(self._dense(features, self.width - self.terms.width))
        terms = self.terms.encode(features.term_counts)
        inputs: Inputs = sparse.hstack([columns, terms], format="csr", dtype=np.float32)
        return inputs

    def encode_columns(self, numbers: Floats, categories: Ints) -> Floats:
        scaled = self.numbers.encode(numbers)
        parts = [scaled, self.categories.encode(categories)]
        return np.hstack([*parts, self.kernel.encode(scaled)] if self.kernel else parts)

    def _dense(self, features: Features, width: int) -> Floats:
        inputs = np.zeros((len(features), width), dtype=np.float32)
        for rows in row_chunks(len(features), width):
            if self.pixels and features.images is not None:
                encoded = self.pixels.encode(features.images[rows])
            else:
                encoded = self.encode_columns(features.numbers[rows], features.categories[rows])
            inputs[rows, : encoded.shape[1]] = encoded
        return inputs

    def arrays(self) -> NamedArrays:
        """All that was learnt, as `part.field`."""
        parts = {name: vars(part) for name, part in vars(self).items() if part}
        return {f"{name}.{key}": part[key] for name, part in parts.items() for key in part}

    @classmethod
    def from_arrays(cls, arrays: NamedArrays) -> Self:
        parts: dict[str, NamedArrays] = {}
        for path, array in arrays.items():
            name, key = path.split(".")
            parts.setdefault(name, {})[key] = array
        return cls(**{name: PARTS[name](**part) for name, part in parts.items()})


def row_chunks(rows: int, width: int) -> Iterator[Ints]:
    """Stretches of rows that are few enough to bound the memory of whatever works on them."""
    step = max(1, CELLS_AT_ONCE // max(1, width))
    return (np.arange(start, min(rows, start + step)) for start in range(0, rows, step))
