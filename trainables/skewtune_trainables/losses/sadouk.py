"""The six loss forms of Sadouk et al. Each is `[..., rows, classes]` and `[..., rows]` to rows."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from skewtune_trainables.losses.loss import Loss, one_hot_like

if TYPE_CHECKING:
    from torch import Tensor

HINGE_POWERS = {"hinge": 1, "hinge2": 2, "hinge3": 3}


def l2(outputs: Tensor, labels: Tensor) -> Tensor:
    return (one_hot_like(outputs, labels) - outputs).square().sum(-1)


def l2_sigmoid(outputs: Tensor, labels: Tensor) -> Tensor:
    return l2(outputs.sigmoid(), labels)


def hinge(outputs: Tensor, labels: Tensor, power: int) -> Tensor:
    # With the row's own output lowered by the margin, the maximum also clips at 0.
    targets = one_hot_like(outputs, labels)
    lowered = outputs - targets
    return (lowered.max(-1).values - (lowered * targets).sum(-1)) ** power


def cross_entropy(outputs: Tensor, labels: Tensor) -> Tensor:
    return outputs.logsumexp(-1) - (outputs * one_hot_like(outputs, labels)).sum(-1)


LOSSES = (
    Loss("l2", l2),
    Loss("l2_sigmoid", l2_sigmoid),
    *(Loss(name, partial(hinge, power=power)) for name, power in HINGE_POWERS.items()),
    Loss("cross_entropy", cross_entropy),
)
