"""The eight loss forms: Sadouk's six, weighted by class, and Wang's two."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from skewtune_trainables.arrays import Ints
from skewtune_trainables.losses.class_weights import cost_weights
from skewtune_trainables.method import BATCH_LOSSES, LOSSES

__all__ = ["CostSensitiveLoss"]

HINGE_POWERS = {"hinge": 1, "hinge2": 2, "hinge3": 3}


def row_losses(form: str, outputs: Tensor, targets: Tensor) -> Tensor:
    """Raw outputs and one-hot targets, `[..., rows, classes]`, to `[..., rows]`."""
    if form == "l2":
        return (targets - outputs).square().sum(-1)
    if form == "cross_entropy":
        return outputs.logsumexp(-1) - (outputs * targets).sum(-1)
    if form in HINGE_POWERS:
        # With the row's own output lowered by the margin, the maximum also clips at 0.
        lowered = outputs - targets
        return (lowered.max(-1).values - (lowered * targets).sum(-1)) ** HINGE_POWERS[form]
    squared_error = (targets - outputs.sigmoid()).square().sum(-1)
    return squared_error if form == "l2_sigmoid" else squared_error / 2


def batch_loss(form: str, outputs: Tensor, targets: Tensor, class_weights: Tensor) -> Tensor:
    """`[..., rows, classes]` to `[...]`. A row whose target is all zeros does not count."""
    totals = (row_losses(form, outputs, targets).unsqueeze(-1) * targets).sum(-2)
    counts = targets.sum(-2)
    if form not in BATCH_LOSSES:
        return (class_weights * totals).sum(-1) / counts.sum(-1)
    class_errors = totals / counts.clamp(min=1)
    return (class_errors if form == "mfe" else class_errors.square()).sum(-1)


def one_hot(labels: Tensor, classes: int) -> Tensor:
    """`[...]` to `[..., classes]` float32. Unlike torch's own, it never waits for a GPU."""
    zeros = torch.zeros(*labels.shape, classes, device=labels.device)
    return zeros.scatter_(-1, labels.unsqueeze(-1), 1)


class CostSensitiveLoss(nn.Module):
    """Any of the eight forms, for a training loop of your own.

    `form` is `l2`, `l2_sigmoid`, `hinge`, `hinge2`, `hinge3`, `cross_entropy`, `mfe` or `msfe`.
    `class_counts` are the training rows of each class, in the order of the outputs. A row of class
    m weighs `1 + tau * (1 - n_m / max n)`, and the sum is divided by the number of rows. `mfe` and
    `msfe` average within each class of the batch instead, and take no `tau`.
    """

    class_weights: Tensor

    def __init__(
        self, form: str, class_counts: Sequence[int] | Ints | Tensor, tau: float = 0.0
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

    def forward(self, outputs: Tensor, labels: Tensor) -> Tensor:
        """Raw outputs `[rows, classes]` and class positions `[rows]`, to one number."""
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
        targets = one_hot(labels.long(), classes)
        return batch_loss(self.form, outputs, targets, self.class_weights.to(outputs.device))

    def extra_repr(self) -> str:
        return f"form={self.form}, tau={self.tau}"
