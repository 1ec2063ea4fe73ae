"""The class costs of Sadouk et al."""

from collections.abc import Sequence

import numpy as np

from skewtune_trainables.arrays import Floats, Ints


def cost_weights(class_counts: Ints, tau: float) -> Floats:
    """Class m weighs `1 + tau * (1 - n_m / max n)`."""
    return np.asarray(1 + tau * (1 - class_counts / class_counts.max()))


def balancing_tau(class_counts: Sequence[int]) -> float:
    """At this tau, the other classes' rows weigh on average as much as the largest class's.

    For two classes it is the imbalance ratio.
    """
    largest = max(class_counts)
    shortfall = sum(largest - count for count in class_counts)
    gained_per_tau = sum(count * (1 - count / largest) for count in class_counts)
    return shortfall / gained_per_tau if shortfall else 1.0
