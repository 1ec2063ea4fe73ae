"""How slow this processor is, beside the one that the estimates of time were fitted on."""

import timeit
from functools import cache

import numpy as np

REFERENCE_SECONDS = 0.00037
PROBES = 50
TORCH_SECONDS = 1.0
"""What importing torch takes on that processor."""


@cache
def slowness() -> float:
    """By the quickest of a few probes, in wall time: Windows counts CPU time too coarsely."""
    values = np.linspace(0, 1, 4096, dtype=np.float32)

    def probe() -> None:  # Like training, it is part Python and part passes over small arrays.
        np.sqrt(np.exp(-values) * values + 1).sum()
        sum(number * number for number in range(200))

    return min(timeit.repeat(probe, number=20, repeat=PROBES)) / REFERENCE_SECONDS
