"""Names for the array types that cross module borders."""

from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
NamedArrays: TypeAlias = dict[str, NDArray[Any]]

Inputs: TypeAlias = "Floats | csr_array"
"""Encoded rows, `[rows, width]`: sparse for text, dense otherwise."""
