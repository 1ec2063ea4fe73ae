"""Every loss by name. They use only the methods of tensors, so that importing needs no torch."""

from skewtune_trainables.losses import sadouk, wang
from skewtune_trainables.losses.loss import Loss, RowLoss, checked_loss, own_loss

__all__ = ["BATCH_LOSSES", "LOSSES", "Loss", "RowLoss", "checked_loss", "own_loss"]

LOSSES = {loss.name: loss for loss in (*sadouk.LOSSES, *wang.LOSSES)}
BATCH_LOSSES = tuple(name for name, loss in LOSSES.items() if loss.of_class_means)
"""These take no class weights."""
