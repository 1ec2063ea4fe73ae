"""Generative adversarial minority oversampling (Mullick, Datta and Das, ICCV 2019)."""

import math
from collections.abc import Sequence

from skewtune_trainables.api import Config, DataShape, Learner, Member, Method, Setting
from skewtune_trainables.nn import cost
from skewtune_trainables.nn.gamo import sizes
from skewtune_trainables.nn.settings import FIXED_LOSS_SETTINGS

GAMO_LOSS = Setting(
    "least_squares", "GAMO's loss variant.", among=("least_squares", "cross_entropy")
)
_CLASSIFIER_SETTINGS = {
    key: each for key, each in FIXED_LOSS_SETTINGS.items() if key != "optimizer"
}


def _learner(members: Sequence[Member], device: str) -> Learner:
    from skewtune_trainables.nn.gamo.learner import GamoLearner

    return GamoLearner(members, device)


def _seconds(config: Config, shape: DataShape) -> float:
    counts, width = shape.class_counts, cost.encoded_width(config, shape)
    batch = min(config.batch_size, sum(counts))
    samples = sizes.samples_per_step(counts, batch)
    judging = sizes.discriminator_weights(round(width * cost.read_share(config, shape)), counts)
    products = (3 * batch + 5 * samples) * judging + 3 * samples * sizes.generator_weights(counts)
    updates = sizes.adversary_weights(width, counts)
    step = 6e-4 + products * cost.MULTIPLY_ADD + updates * cost.WEIGHT_UPDATE["adam"]
    steps = math.ceil(sum(counts) / batch)
    classifying = cost.network_seconds(config, shape, sum(counts) + steps * samples)
    return float(classifying + config.epochs * steps * step)


METHOD = Method(
    "gamo",
    "A generator mixes rare rows that the classifier finds hard, as both train.",
    {**_CLASSIFIER_SETTINGS, "gamo_loss": GAMO_LOSS},
    fixed={"optimizer": "adam"},
    learner=_learner,
    extra_weights=sizes.adversary_weights,
    seconds=_seconds,
)
