"""SMOTE: new rows on the lines between neighbours of one class."""

from skewtune_trainables.arrays import Inputs, Ints
from skewtune_trainables.method import (
    LOSS_SETTINGS,
    NETWORK_SETTINGS,
    ROW_LOSSES,
    Method,
    Resampled,
)


def _resample(inputs: Inputs, labels: Ints, neighbours: int, seed: int) -> Resampled:
    from skewtune_trainables.resampling import synthesise

    return synthesise("smote", inputs, labels, neighbours, seed)


METHOD = Method(
    name="smote",
    summary="Adds rows between neighbours of each rarer class.",
    settings=(*NETWORK_SETTINGS, *LOSS_SETTINGS, "neighbours"),
    losses=ROW_LOSSES,
    resample=_resample,
)
