"""Inverse-frequency class weights, which Sadouk et al. call ST1."""

from skewtune_trainables.method import LOSS_SETTINGS, NETWORK_SETTINGS, ROW_LOSSES, Method

METHOD = Method(
    name="st1",
    summary="Weighs class m by max n / n_m in the loss.",
    settings=(*NETWORK_SETTINGS, *LOSS_SETTINGS),
    losses=ROW_LOSSES,
    class_weights=lambda config, counts: counts.max() / counts,
)
