"""Logit adjustment: the loss accounts for the class shares, so the network need not learn them."""

import numpy as np

from skewtune_trainables.method import NETWORK_SETTINGS, Method

METHOD = Method(
    name="logit_adjusted",
    summary="Adds the log class shares to the outputs in training, and predicts without them.",
    settings=(*NETWORK_SETTINGS, "adjustment"),
    fixed={"loss": "cross_entropy"},
    logit_shift=lambda config, counts: config.adjustment * np.log(counts / counts.sum()),
)
