"""A balanced random forest: is a network worth it at all?"""

import math
from collections.abc import Sequence

from skewtune_trainables.api import Learner, Member, OneByOne
from skewtune_trainables.config import Config
from skewtune_trainables.cost import encoded_width, read_share
from skewtune_trainables.method import Method
from skewtune_trainables.round.records import DataShape


def _learner(members: Sequence[Member], device: str) -> Learner:
    from skewtune_trainables.trees import BalancedForest

    return OneByOne({member: BalancedForest(member) for member in members})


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
