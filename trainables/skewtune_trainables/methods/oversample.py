"""Random oversampling."""

from skewtune_trainables.arrays import Inputs, Ints
from skewtune_trainables.method import (
    LOSS_SETTINGS,
    NETWORK_SETTINGS,
    ROW_LOSSES,
    Method,
    Resampled,
)


def _resample(inputs: Inputs, labels: Ints, neighbours: int, seed: int) -> Resampled:
    from skewtune_trainables.resampling import oversample

    return oversample(inputs, labels, seed)


METHOD = Method(
    name="oversample",
    summary="Copies rows of the rarer classes until all classes are equal.",
    settings=(*NETWORK_SETTINGS, *LOSS_SETTINGS),
    losses=ROW_LOSSES,
    resample=_resample,
)
