"""How slow this processor is, beside the one that the estimates of time were fitted on."""

import time
from functools import cache

import numpy as np

REFERENCE_SECONDS = 0.00037
PROBES = 50


@cache
def slowness() -> float:
    """By the quickest of a few probes, in wall time: Windows counts CPU time too coarsely."""
    return min(_probe_seconds() for _ in range(PROBES)) / REFERENCE_SECONDS


def _probe_seconds() -> float:
    """Like training, it is part Python and part passes over small arrays."""
    values = np.linspace(0, 1, 4096, dtype=np.float32)
    started = time.perf_counter()
    for _ in range(20):
        np.sqrt(np.exp(-values) * values + 1).sum()
        sum(number * number for number in range(200))
    return time.perf_counter() - started
