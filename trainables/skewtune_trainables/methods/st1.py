"""Inverse-frequency class weights, which Sadouk et al. call ST1."""

from skewtune_trainables.api import Method
from skewtune_trainables.nn.settings import NETWORK_SETTINGS

METHOD = Method(
    "st1",
    "Weighs class `m` by `max n / n_m` in the loss, which is inverse frequency.",
    NETWORK_SETTINGS,
    class_weights=lambda config, counts: counts.max() / counts,
)
