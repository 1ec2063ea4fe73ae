"""Borderline-SMOTE: SMOTE from the rows whose neighbours are mostly of other classes."""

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

    return synthesise("borderline_smote", inputs, labels, neighbours, seed)


METHOD = Method(
    name="borderline_smote",
    summary="SMOTE, from the rows near a class border only.",
    settings=(*NETWORK_SETTINGS, *LOSS_SETTINGS, "neighbours"),
    losses=ROW_LOSSES,
    resample=_resample,
)
