"""Generative adversarial minority oversampling (Mullick, Datta and Das, ICCV 2019)."""

from collections.abc import Sequence

from skewtune_trainables.learner import Learner, Member
from skewtune_trainables.method import NETWORK_SETTINGS, Method


def _learner(members: Sequence[Member], device: str) -> Learner:
    from skewtune_trainables.gamo.learner import GamoLearner

    return GamoLearner(members, device)


METHOD = Method(
    name="gamo",
    summary="A generator mixes rare rows that the classifier finds hard, as both train.",
    settings=(*(key for key in NETWORK_SETTINGS if key != "optimizer"), "gamo_loss"),
    fixed={"optimizer": "adam"},
    learner=_learner,
)
