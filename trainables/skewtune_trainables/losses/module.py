"""The losses as a torch module, for a training loop of the user's own."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from skewtune_trainables.arrays import Floats, Ints
from skewtune_trainables.losses import BATCH_LOSSES, LOSSES
from skewtune_trainables.losses.class_weights import cost_weights
from skewtune_trainables.losses.loss import one_hot_like


class CostSensitiveLoss(nn.Module):
    """Any of the eight built-in losses, as a torch module for a training loop of your own.

    A row of class `m` weighs `1 + tau * (1 - n_m / max n)`, where `n` is `class_counts`. The sum is
    divided by the number of rows, whereas `torch.nn.CrossEntropyLoss` divides by the sum of the
    weights. `mfe` and `msfe` average within each class of the batch instead, and take no `tau`.

    Args:
        form: `l2`, `l2_sigmoid`, `hinge`, `hinge2`, `hinge3`, `cross_entropy`, `mfe` or `msfe`.
        class_counts: The training rows of each class, in the order of the outputs.
        tau: The strength of the class costs. 0 is no weighting.

    Example:
        >>> criterion = CostSensitiveLoss("cross_entropy", [900, 100], tau=8)
        >>> loss = criterion(torch.zeros(4, 2), torch.tensor([0, 0, 1, 0]))
    """

    class_weights: Tensor

    def __init__(
        self, form: str, class_counts: Sequence[float] | Ints | Floats | Tensor, tau: float = 0.0
    ) -> None:
        super().__init__()
        counts = np.array(torch.as_tensor(class_counts).tolist())
        if form not in LOSSES:
            raise ValueError(f"Unknown loss form '{form}'. Choose from: {', '.join(LOSSES)}.")
        if counts.ndim != 1 or len(counts) < 2 or not 0 <= counts.min() <= counts.max() < math.inf:
            raise ValueError("class_counts must give the rows of each of at least two classes.")
        if not counts.any():
            raise ValueError("class_counts must not all be 0.")
        if not 0 <= tau < math.inf:
            raise ValueError(f"tau must be a number from 0 up, not {tau}.")
        if tau and form in BATCH_LOSSES:
            raise ValueError(f"'{form}' balances the classes by itself, and takes no tau.")
        self.form, self.tau = form, tau
        self.register_buffer("class_weights", torch.tensor(cost_weights(counts, tau)).float())

    def forward(self, outputs: Tensor, labels: Tensor, weights: Tensor | None = None) -> Tensor:
        """The loss of a batch, as one number.

        Args:
            outputs: The network's raw outputs `[rows, classes]`.
            labels: Each row's class `[rows]`, as its position from 0.
            weights: Factors `[rows]` on the rows' losses.
        """
        classes = len(self.class_weights)
        if (
            labels.ndim != 1
            or labels.is_floating_point()
            or outputs.shape != (len(labels), classes)
        ):
            raise ValueError(
                f"Expected outputs [rows, {classes}] and integer labels [rows], but got "
                f"{list(outputs.shape)} and {labels.dtype} {list(labels.shape)}."
            )
        if weights is not None and weights.shape != labels.shape:
            raise ValueError(f"Expected weights [{len(labels)}], but got {list(weights.shape)}.")
        targets = one_hot_like(outputs, labels.long()).to(
            torch.promote_types(outputs.dtype, torch.float32)
        )
        costs = self.class_weights.to(outputs.device)
        return LOSSES[self.form].batch(outputs, targets, costs, weights)

    def extra_repr(self) -> str:
        return f"form={self.form}, tau={self.tau}"
