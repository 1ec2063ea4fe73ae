"""The cost-sensitive training of Sadouk et al."""

from dataclasses import replace

from skewtune_trainables.api import Method, Setting
from skewtune_trainables.losses import BATCH_LOSSES
from skewtune_trainables.losses.class_weights import balancing_tau, cost_weights
from skewtune_trainables.models.networks.settings import NETWORK_SETTINGS

TAU = Setting(
    0.0,
    "Strength of the class costs: class m weighs 1 + tau * (1 - n_m / max n).",
    at_least=0,
    at_most=1e9,
    applies=lambda params: params.get("loss") not in BATCH_LOSSES,
    auto_range=lambda counts: (balancing_tau(counts) / 3, 2 * max(counts) / min(counts)),
)

METHOD = Method(
    "cost_sensitive",
    "Weighs class m by 1 + tau * (1 - n_m / max n) in the loss.",
    {"tau": TAU, **NETWORK_SETTINGS, "loss": replace(NETWORK_SETTINGS["loss"], skips=())},
    class_weights=lambda config, counts: cost_weights(counts, config.tau),
)
