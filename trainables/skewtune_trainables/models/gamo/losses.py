"""The two variants' losses and their gradients. Outputs are `[members, classes, rows]`.

`squared` is `[members, 1, 1]`: 1 for least squares, 0 for log loss.
"""

import torch
from torch import Tensor

from skewtune_trainables.models.gamo.tape import Tape


def class_loss(outputs: Tensor, targets: Tensor, squared: Tensor) -> Tensor:
    """`[members, rows]`, from targets for the outputs' softmax."""
    logs = outputs.log_softmax(-2)
    return torch.lerp(logs * -targets, (logs.exp() - targets).square(), squared).sum(-2)


def class_errors(
    tape: Tape, outputs: Tensor, targets: Tensor, total: int, squared: Tensor, weights: Tensor
) -> Tensor:
    """The gradient of the rows' weighted `class_loss`. Each row's targets add up to `total`."""
    chances = tape.new(torch.softmax, outputs, 1)
    misses = torch.empty_like(chances)
    tape.run(torch.addcmul, targets, chances, squared * (total - 1) - total, out=misses)
    errors = torch.empty_like(chances)
    tape.run(torch._softmax_backward_data, misses, chances, 1, chances.dtype, grad_input=errors)
    tape.run(errors.mul_, -2 * squared * weights)
    tape.run(errors.addcmul_, misses, (squared - 1) * weights)
    return errors


def realness_errors(
    tape: Tape, log_odds: Tensor, targets: Tensor, squared: Tensor, weights: Tensor
) -> Tensor:
    """The gradient of the rows' weighted loss between `sigmoid(log_odds)` and the targets."""
    chances = tape.new(torch.sigmoid, log_odds)
    errors: Tensor = tape.new(torch.addcmul, chances, chances, chances, value=-1)
    tape.run(torch.addcmul, (1 - squared) * weights, errors, 2 * squared * weights, out=errors)
    tape.run(chances.sub_, targets)
    tape.run(errors.mul_, chances)
    return errors
