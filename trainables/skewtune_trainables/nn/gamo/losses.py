"""GAMO's two loss variants, and their gradients, which autograd would take longer to find.

`squared` is `[members, 1, 1]`: 1 for least squares, 0 for log loss.
"""

import torch
from torch import Tensor


def class_loss(outputs: Tensor, targets: Tensor, squared: Tensor) -> Tensor:
    """From `[members, rows, classes]` outputs and targets for their softmax, `[members, rows]`."""
    logs = outputs.detach().log_softmax(-1)
    return torch.lerp(logs * -targets, (logs.exp() - targets).square(), squared).sum(-1)


def class_gradient(outputs: Tensor, targets: Tensor, squared: Tensor) -> Tensor:
    """Of `class_loss`, by the outputs."""
    chances = outputs.detach().softmax(-1)
    by_logs = torch.lerp(-targets, 2 * chances * (chances - targets), squared)
    return by_logs.addcmul_(chances, by_logs.sum(-1, keepdim=True), value=-1)


def realness_gradient(log_odds: Tensor, targets: Tensor | float, squared: Tensor) -> Tensor:
    """Of the loss between `sigmoid(log_odds)` and the targets, by the `[members, rows, 1]` odds."""
    chances = log_odds.detach().sigmoid()
    errors = chances - targets
    return torch.lerp(errors, 2 * errors * chances * (1 - chances), squared)
