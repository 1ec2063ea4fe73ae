"""The focal loss (Lin et al., ICCV 2017), on a softmax. The class costs are its alpha."""

from functools import partial
from typing import TYPE_CHECKING

from skewtune_trainables.api import Method, Setting
from skewtune_trainables.nn.settings import FIXED_LOSS_SETTINGS
from skewtune_trainables.tau import TAU, class_costs

if TYPE_CHECKING:
    from torch import Tensor


GAMMA = Setting(
    2.0,
    "The exponent of the focal loss. The larger it is, the less an easy row counts.",
    search={"low": 0.5, "high": 5},
    at_least=0,
    at_most=100,
)


def focal(outputs: "Tensor", labels: "Tensor", gamma: float = 2.0) -> "Tensor":
    """`-(1 - p)^gamma * log p`, of the probability of the row's own class."""
    log_p = outputs.log_softmax(1).gather(1, labels[:, None])[:, 0]
    # At exactly 0, a power below 1 has no gradient.
    return -log_p * (-log_p.expm1()).clamp(min=1e-12) ** gamma


METHOD = Method(
    "focal",
    "Trains with `-(1 - p)^gamma * log p`, where `p` is the softmax of the row's own class, and "
    "with the class costs of `cost_sensitive` (Lin et al., 2017).",
    {"tau": TAU, **FIXED_LOSS_SETTINGS, "gamma": GAMMA},
    class_weights=class_costs,
    loss=lambda config, counts: partial(focal, gamma=config.gamma),
)
