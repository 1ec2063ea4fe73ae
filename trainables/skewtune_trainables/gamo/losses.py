"""GAMO's two loss variants. `squared` is `[members, 1]`: 1 for least squares, 0 for log loss."""

import torch
from torch import Tensor
from torch.nn import functional


def class_loss(outputs: Tensor, targets: Tensor, squared: Tensor) -> Tensor:
    """From `[members, rows, classes]` outputs and targets for their softmax, `[members, rows]`."""
    logs = outputs.log_softmax(-1)
    squares = functional.mse_loss(logs.exp(), targets, reduction="none")
    return torch.lerp(logs * -targets, squares, squared[..., None]).sum(-1)


def realness_loss(log_odds: Tensor, targets: Tensor, squared: Tensor) -> Tensor:
    """From the discriminator's `[members, rows]` outputs and their targets, `[members, rows]`."""
    logs = functional.binary_cross_entropy_with_logits(log_odds, targets, reduction="none")
    squares = functional.mse_loss(log_odds.sigmoid(), targets, reduction="none")
    return torch.lerp(logs, squares, squared)
