"""Balanced Softmax (Ren et al., NeurIPS 2020)."""

import numpy as np

from skewtune_trainables.api import Method
from skewtune_trainables.nn.settings import FIXED_LOSS_SETTINGS, without

METHOD = Method(
    "balanced_softmax",
    "Adds the log class counts to the outputs in the cross-entropy, and predicts without them "
    "(Ren et al., 2020).",
    without(FIXED_LOSS_SETTINGS, "costs_from"),
    fixed={"loss": "cross_entropy"},
    logit_shift=lambda config, counts: np.log(counts / counts.sum()),
)
