"""Classifier re-training (Kang et al., ICLR 2020)."""

from collections.abc import Sequence

from skewtune_trainables.api import Config, Learner, Member, Method, OneByOne, Setting
from skewtune_trainables.nn.settings import NETWORK_SETTINGS, without
from skewtune_trainables.recipe import epoch_at

RETRAIN_FROM = Setting(
    0.8,
    "At this share of the epochs, `crt` freezes the network and trains a new last layer.",
    above=0,
    at_most=1,
)


def _second_stage(config: Config) -> int:
    """Of two epochs or more, each stage gets one at least."""
    return max(epoch_at(config.retrain_from, config.epochs), int(config.epochs > 1))


def _learner(members: Sequence[Member], device: str) -> Learner:
    from skewtune_trainables.nn.retraining import RetrainedNetwork

    return OneByOne({m: RetrainedNetwork(m, device, _second_stage(m.config)) for m in members})


METHOD = Method(
    "crt",
    "Trains plainly, then freezes the network and trains a new last layer on balanced batches "
    "(Kang et al., 2020). Both stages fit within `epochs`, and each runs the whole `schedule`.",
    {**without(NETWORK_SETTINGS, "costs_from"), "retrain_from": RETRAIN_FROM},
    learner=_learner,
    reads_batches=True,
    last_stage=_second_stage,
)
