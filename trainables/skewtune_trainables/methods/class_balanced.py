"""Class weights by the effective number of samples (Cui et al., CVPR 2019)."""

import numpy as np

from skewtune_trainables.api import Config, Method, Setting
from skewtune_trainables.arrays import Floats, Ints
from skewtune_trainables.nn.settings import NETWORK_SETTINGS

BETA = Setting(
    0.999,
    "How strongly classes are weighted by their size. 0 is no weighting, and values near 1 come "
    "close to inverse frequency.",
    search={"choices": [0.9, 0.99, 0.999, 0.9999]},
    at_least=0,
    at_most=1 - 1e-9,
)


def _weights(config: Config, counts: Ints) -> Floats:
    """They sum to the number of classes, as in the paper."""
    weights = (1 - config.beta) / (1 - config.beta**counts)
    return np.asarray(weights / weights.mean())


METHOD = Method(
    "class_balanced",
    "Weighs class `m` by `(1 - beta) / (1 - beta^n_m)` in the loss (Cui et al., 2019).",
    {**NETWORK_SETTINGS, "beta": BETA},
    class_weights=_weights,
)
