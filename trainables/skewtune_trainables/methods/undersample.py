"""Random undersampling."""

from skewtune_trainables.arrays import Inputs, Ints
from skewtune_trainables.method import (
    LOSS_SETTINGS,
    NETWORK_SETTINGS,
    ROW_LOSSES,
    Method,
    Resampled,
)


def _resample(inputs: Inputs, labels: Ints, neighbours: int, seed: int) -> Resampled:
    from skewtune_trainables.resampling import undersample

    return undersample(inputs, labels, seed)


METHOD = Method(
    name="undersample",
    summary="Drops rows of the larger classes until all classes are equal.",
    settings=(*NETWORK_SETTINGS, *LOSS_SETTINGS),
    losses=ROW_LOSSES,
    resample=_resample,
    resampled_rows=lambda counts: len(counts) * min(counts),
)
