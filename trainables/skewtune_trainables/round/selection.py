"""Which epoch of a config is kept, and what the config is worth. Pure functions of its curves."""

import numpy as np

from skewtune_trainables.arrays import Floats
from skewtune_trainables.round.records import Curves

TIE_BREAK = 1e-6


def merit_of(objective: Floats | float, recalls: Floats) -> Floats:
    """`[...]` and `[..., classes]`. G-mean is 0 until every class is found; mean recall is not."""
    return np.asarray(objective + TIE_BREAK * recalls.mean(-1))


def epoch_merit(curves: Curves, epoch: int) -> float:
    """Epochs count from 0."""
    return float(merit_of(curves.val_objective[epoch], np.array(curves.val_recall[epoch])))


def is_better(curves: Curves, epoch: int, kept: int) -> bool:
    """Whether an epoch replaces the one kept so far. Of equal merits, the lower loss wins."""
    new, old = ((epoch_merit(curves, each), -curves.val_loss[each]) for each in (epoch, kept))
    return new > old


def best_merit(curves: Curves) -> float:
    """The merit of the epoch that is kept."""
    return float(merit_of(np.array(curves.val_objective), np.array(curves.val_recall)).max())
