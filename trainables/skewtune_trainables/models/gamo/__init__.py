"""Generative adversarial minority oversampling (Mullick, Datta and Das, ICCV 2019).

A generator, a classifier and a discriminator play a game. Games are played in packs: the first axis
of every weight and batch is the member.
"""

import math
from collections.abc import Sequence

from skewtune_trainables import cost
from skewtune_trainables.api import Config, DataShape, Learner, Member, Method, Setting
from skewtune_trainables.encoders.widths import encoded_width, read_share
from skewtune_trainables.models.gamo import sizes
from skewtune_trainables.nn.networks import network_of
from skewtune_trainables.nn.settings import FIXED_LOSS_SETTINGS, without

GAMO_LOSS = Setting(
    "least_squares",
    "The loss of GAMO's three players: the squared error of their softmax or sigmoid, or its log "
    "loss.",
    among=("least_squares", "cross_entropy"),
)
_CLASSIFIER_SETTINGS = without(FIXED_LOSS_SETTINGS, "optimizer", "mixup", "costs_from")
"""Its generator does the mixing, and it has no class costs."""

# CPU seconds, as in `cost`, of one member in a pack of three.
_PACKED_STEP, _LONE_STEP, _CLASS_CALL = 2e-4, 2.5e-3, 9e-5
_MULTIPLY_ADD, _WEIGHT_UPDATE = 3.3e-11, 8e-10


def _learner(members: Sequence[Member], device: str) -> Learner:
    from skewtune_trainables.models.gamo.learner import GamoLearner, lone_games

    packs = network_of(members[0].config).dense_layers
    return GamoLearner(members, device) if packs else lone_games(members, device)


def _seconds(config: Config, shape: DataShape) -> float:
    counts, width = shape.class_counts, encoded_width(config, shape)
    batch = min(config.batch_size, sum(counts))
    samples, steps = sizes.samples_per_step(counts, batch), math.ceil(sum(counts) / batch)
    classifying = cost.network_seconds(config, shape, sum(counts) + steps * samples)
    if not samples:
        return classifying
    network, is_text = network_of(config), shape.kind == "text"
    read = round(width * read_share(config, shape))
    mixed = sizes.mixed_counts(counts)
    by_class = not is_text and (network.has_body or not sizes.is_masked(width, counts))
    calls = min(len(mixed), samples) if by_class else 0
    mixed_rows = sum(mixed) / len(mixed) if by_class else sum(mixed)

    # A layer has three products in its player's turn and two in the generator's, or if it is the
    # first one, two in each.
    first_layer = read * sizes.DISCRIMINATOR[0]
    products = (3 * batch + 5 * samples) * sizes.discriminator_weights(read, counts)
    products -= (batch + samples) * first_layer
    generating = 3 * (sizes.trunk_weights(counts) + mixed_rows * sizes.TRUNK[-1])
    fooling = 0 if network.has_body else 2 * cost.network_size(config, shape)[1]
    products += round(samples * (generating + 2 * mixed_rows * read + fooling))
    step = _LONE_STEP if is_text or not network.dense_layers else _PACKED_STEP
    step += calls * _CLASS_CALL + products * _MULTIPLY_ADD
    step += sizes.adversary_weights(width, counts) * _WEIGHT_UPDATE
    return float(classifying + config.epochs * steps * step)


METHOD = Method(
    "gamo",
    "Generative adversarial minority oversampling: while the classifier trains, a generator "
    "learns to mix rare rows that it finds hard (Mullick et al., 2019).",
    {**_CLASSIFIER_SETTINGS, "gamo_loss": GAMO_LOSS},
    fixed={"optimizer": "adam"},
    learner=_learner,
    extra_weights=sizes.adversary_weights,
    seconds=_seconds,
)
