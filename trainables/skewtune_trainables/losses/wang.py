"""The mean false error and the mean squared false error of Wang et al., for any classes."""

from __future__ import annotations

from typing import TYPE_CHECKING

from skewtune_trainables.losses.loss import Loss
from skewtune_trainables.losses.sadouk import l2_sigmoid

if TYPE_CHECKING:
    from torch import Tensor


def half_squared_error(outputs: Tensor, labels: Tensor) -> Tensor:
    return l2_sigmoid(outputs, labels) / 2


LOSSES = (
    Loss("mfe", half_squared_error, of_class_means=lambda errors: errors.sum(-1)),
    Loss("msfe", half_squared_error, of_class_means=lambda errors: errors.square().sum(-1)),
)
