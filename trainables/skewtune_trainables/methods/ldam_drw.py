"""LDAM with deferred re-weighting, as Cao et al. (NeurIPS 2019) train it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from skewtune_trainables.api import Config, Learner, Member, Method, OneByOne, Setting
from skewtune_trainables.arrays import Floats, Ints
from skewtune_trainables.methods.class_balanced import BETA
from skewtune_trainables.methods.ldam import ldam
from skewtune_trainables.nn.networks import COSINE_SCALE
from skewtune_trainables.nn.settings import FIXED_LOSS_SETTINGS

SETTINGS = {
    **FIXED_LOSS_SETTINGS,
    "costs_from": replace(FIXED_LOSS_SETTINGS["costs_from"], default=0.8),
    "beta": replace(BETA, default=0.9999, search=None),
    "max_margin": Setting(0.5, "The rarest class's margin, as a cosine.", at_least=0, at_most=2),
    "logit_scale": Setting(
        30.0, "The factor that turns cosines into logits.", above=0, at_most=1000
    ),
}


def _margins(config: Config, counts: Ints) -> Floats:
    """In logits."""
    return np.asarray(config.logit_scale * config.max_margin * (counts.min() / counts) ** 0.25)


def _weights(config: Config, counts: Ints) -> Floats:
    """The mean row weighs 1, so that steps keep their size when the weights begin."""
    weights = 1 / (1 - config.beta**counts)
    return np.asarray(weights / np.average(weights, weights=counts))


def _learner(members: Sequence[Member], device: str) -> Learner:
    from skewtune_trainables.nn.looped import SoloNetwork

    def with_cosines(member: Member) -> Member:
        config = Config(member.config | {COSINE_SCALE: member.config.logit_scale})
        return replace(member, config=config)

    return OneByOne({member: SoloNetwork(with_cosines(member), device) for member in members})


METHOD = Method(
    "ldam_drw",
    "Trains a cosine classifier with the margins of `ldam`, and adds the weights of "
    "`class_balanced` in the last epochs (Cao et al., 2019).",
    SETTINGS,
    class_weights=_weights,
    loss=lambda config, counts: partial(ldam, margins=_margins(config, counts)),
    learner=_learner,
    reads_batches=True,
)
