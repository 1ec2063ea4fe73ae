"""The label-distribution-aware margin loss (Cao et al., NeurIPS 2019)."""

from functools import partial
from typing import TYPE_CHECKING

from skewtune_trainables.api import Method, Setting
from skewtune_trainables.arrays import Floats
from skewtune_trainables.losses.loss import one_hot_like
from skewtune_trainables.losses.sadouk import cross_entropy
from skewtune_trainables.nn.settings import FIXED_LOSS_SETTINGS, without

if TYPE_CHECKING:
    from torch import Tensor


MARGIN = Setting(
    4.0,
    "The margin that `ldam` demands of the rarest class, in logits.",
    search={"low": 0.5, "high": 15, "log": True},
    at_least=0,
    at_most=1e6,
)


def ldam(outputs: "Tensor", labels: "Tensor", margins: Floats) -> "Tensor":
    """Cross-entropy, once the output of the row's own class is lowered by that class's margin."""
    lowered = outputs - one_hot_like(outputs, labels) * outputs.new_tensor(margins)
    return cross_entropy(lowered, labels)


METHOD = Method(
    "ldam",
    "Lowers the output of a row's own class `m` by `margin * (min n / n_m)^(1/4)` in the "
    "cross-entropy (Cao et al., 2019).",
    {**without(FIXED_LOSS_SETTINGS, "costs_from"), "margin": MARGIN},
    loss=lambda config, counts: partial(
        ldam, margins=config.margin * (counts.min() / counts) ** 0.25
    ),
)
