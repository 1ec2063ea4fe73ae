"""Images, scaled by channel and flattened."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from skewtune_trainables.arrays import Floats, Ints

SUMMED_AT_ONCE = 256


@dataclass(frozen=True, eq=False)
class PixelEncoder:
    """`(pixel - centre) * factor`, in the order channel, row, column."""

    shape: Ints
    """Channels, height and width."""
    centre: Floats
    factor: Floats
    """`[channels]`."""

    @classmethod
    def fit(cls, images: NDArray[Any], encoding: str) -> Self:
        """`minmax` spans [0, 1]. The other encodings standardise."""
        others = (0, 2, 3)
        if encoding == "minmax":
            centre = images.min(others).astype(np.float64)
            spread = images.max(others) - centre
        else:
            centre = images.mean(others, dtype=np.float64)
            squares = sum(
                np.square(images[start : start + SUMMED_AT_ONCE] - centre[:, None, None]).sum(
                    others
                )
                for start in range(0, len(images), SUMMED_AT_ONCE)
            )
            spread = np.sqrt(squares / images[:, 0].size)
        factor = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0)
        return cls(np.array(images.shape[1:]), centre.astype(np.float32), factor.astype(np.float32))

    @property
    def width(self) -> int:
        return int(self.shape.prod())

    def encode(self, images: NDArray[Any]) -> Floats:
        scaled: Floats = (images - self.centre[:, None, None]) * self.factor[:, None, None]
        return scaled.astype(np.float32).reshape(-1, self.width)
