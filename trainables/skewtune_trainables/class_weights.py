"""The class costs of Sadouk, Gadi and Essoufi."""

import numpy as np

from skewtune_trainables.arrays import Floats, Ints


def cost_weights(class_counts: Ints, tau: float) -> Floats:
    """Class m weighs `1 + tau * (1 - n_m / max n)`."""
    return np.asarray(1 + tau * (1 - class_counts / class_counts.max()))
