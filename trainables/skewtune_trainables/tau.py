"""The setting that every method with class costs shares."""

from skewtune_trainables.api import Config, Setting
from skewtune_trainables.arrays import Floats, Ints
from skewtune_trainables.losses import BATCH_LOSSES
from skewtune_trainables.losses.class_weights import balancing_tau, cost_weights

TAU = Setting(
    0.0,
    "The strength of the class costs: a class with `n_m` training rows weighs `1 + tau * (1 - "
    "n_m / max n)`. The ends of a range may be `auto`, and then follow the class counts of the "
    "first search's training and validation rows. `high` is then twice the imbalance ratio, and "
    "`low` a third of the tau at which the other classes weigh on average as much as the "
    "largest.",
    at_least=0,
    at_most=1e9,
    applies=lambda params: params.get("loss") not in BATCH_LOSSES,
    auto_range=lambda counts: (balancing_tau(counts) / 3, 2 * max(counts) / min(counts)),
)


def class_costs(config: Config, counts: Ints) -> Floats:
    return cost_weights(counts, config.tau)
