"""The cost-sensitive training of Sadouk et al."""

from dataclasses import replace

from skewtune_trainables.api import Method
from skewtune_trainables.nn.settings import NETWORK_SETTINGS
from skewtune_trainables.tau import TAU, class_costs

METHOD = Method(
    "cost_sensitive",
    "Weighs class `m` by `1 + tau * (1 - n_m / max n)` in the loss (Sadouk et al.).",
    {"tau": TAU, **NETWORK_SETTINGS, "loss": replace(NETWORK_SETTINGS["loss"], skips=())},
    class_weights=class_costs,
)
