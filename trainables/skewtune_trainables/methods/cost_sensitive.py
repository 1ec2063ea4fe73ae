"""The cost-sensitive training of Sadouk et al."""

from skewtune_trainables.losses.class_weights import cost_weights
from skewtune_trainables.method import LOSS_SETTINGS, LOSSES, NETWORK_SETTINGS, Method

METHOD = Method(
    name="cost_sensitive",
    summary="Weighs class m by 1 + tau * (1 - n_m / max n) in the loss.",
    settings=(*NETWORK_SETTINGS, *LOSS_SETTINGS, "tau"),
    losses=LOSSES,
    class_weights=lambda config, counts: cost_weights(counts, config.tau),
)
