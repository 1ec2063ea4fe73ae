"""Logit adjustment: the loss accounts for the class shares, so the network need not learn them."""

import numpy as np

from skewtune_trainables.api import Method, Setting
from skewtune_trainables.nn.settings import FIXED_LOSS_SETTINGS, without

ADJUSTMENT = Setting(
    1.0,
    "The factor by which `logit_adjusted` multiplies the log class shares.",
    at_least=0,
    at_most=1e9,
)

METHOD = Method(
    "logit_adjusted",
    "Adds `adjustment` times the log class shares to the outputs in the cross-entropy, and "
    "predicts without them.",
    {**without(FIXED_LOSS_SETTINGS, "costs_from"), "adjustment": ADJUSTMENT},
    fixed={"loss": "cross_entropy"},
    logit_shift=lambda config, counts: config.adjustment * np.log(counts / counts.sum()),
)
