"""ADASYN: the more of a row's neighbours are of other classes, the more rows start from it."""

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

    return synthesise("adasyn", inputs, labels, neighbours, seed)


METHOD = Method(
    name="adasyn",
    summary="SMOTE, with more rows where a class is harder to learn.",
    settings=(*NETWORK_SETTINGS, *LOSS_SETTINGS, "neighbours"),
    losses=ROW_LOSSES,
    resample=_resample,
)
