"""A balanced random forest: is a network worth it at all?"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from skewtune_trainables.api import EpochResult, Learner, Member, OneByOne
from skewtune_trainables.config import Config
from skewtune_trainables.cost import encoded_width, read_share
from skewtune_trainables.method import Method
from skewtune_trainables.predictor import Predictor
from skewtune_trainables.round.records import DataShape

ROWS_FOR_TRAIN_LOSS = 2000


class InStages:
    """Fits an ensemble with more trees each epoch."""

    def __init__(self, member: Member, estimator: Any, *settings: str) -> None:
        self._member = member
        own = {name: getattr(member.config, name) for name in settings}
        self._estimator = estimator.set_params(random_state=member.seed, **own)

    def train_epoch(self, epoch: int) -> EpochResult:
        config, data = self._member.config, self._member.data
        self._estimator.set_params(trees=math.ceil(config.trees * (epoch + 1) / config.epochs))
        self._estimator.fit(data.train_inputs, data.train_labels)
        rows = np.random.default_rng(data.seed).permutation(len(data.train_labels))
        rows = rows[:ROWS_FOR_TRAIN_LOSS]
        predictor = self.snapshot()
        train, scores = map(predictor.scores, (data.train_inputs[rows], data.validation_inputs))
        return EpochResult(
            -float(train[np.arange(len(train)), data.train_labels[rows]].mean()),
            -float(scores[np.arange(len(scores)), data.validation_labels].mean()),
            scores,
            getattr(self._estimator, "notes_", ()),
        )

    def snapshot(self) -> Predictor:
        from skewtune_trainables.trees import as_tree_predictor

        return as_tree_predictor(self._estimator)


def _learner(members: Sequence[Member], device: str) -> Learner:
    from skewtune_trainables.trees import BalancedForest

    return OneByOne(
        {m: InStages(m, BalancedForest(), "min_leaf", "feature_share") for m in members}
    )


def _seconds(config: Config, shape: DataShape) -> float:
    rows = min(shape.class_counts) * len(shape.class_counts)
    columns = encoded_width(config, shape) * config.feature_share * read_share(config, shape)
    growing = 2.5e-8 * columns * rows * math.log2(rows)
    return config.trees * (5e-4 + growing + 2e-7 * sum(shape.class_counts))


METHOD = Method(
    name="balanced_forest",
    summary="A random forest whose trees each see equally many rows of every class.",
    settings=("trees", "min_leaf", "feature_share", "ensemble", "decision"),
    # An epoch adds a quarter of the trees, so validation also picks their number.
    fixed={"epochs": 4, "encoding": "standard"},
    uses_gpu=False,
    packs=False,
    learner=_learner,
    seconds=_seconds,
)
