"""A balanced random forest: is a network worth it at all?"""

import math
from typing import Any

from skewtune_trainables.api import ROUND_SETTINGS, Config, DataShape, Method, Setting
from skewtune_trainables.cost import encoded_width, read_share
from skewtune_trainables.models.estimator import estimator_learner

TREES = Setting(100, "Trees in a forest, or boosting rounds.", at_least=1, at_most=100_000)
LOW_FIDELITY_TREES = 16
SETTINGS = {
    **ROUND_SETTINGS,
    "trees": TREES,
    "min_leaf": Setting(1, "The fewest rows in a leaf.", at_least=1, at_most=100_000),
    "feature_share": Setting(
        0.5, "The share of the inputs that a split may look at.", above=0, at_most=1
    ),
}


def _forest(config: Config) -> Any:
    from skewtune_trainables.trees import BalancedForest

    return BalancedForest(config.trees, config.min_leaf, config.feature_share)


def _seconds(config: Config, shape: DataShape) -> float:
    rows = min(shape.class_counts) * len(shape.class_counts)
    columns = encoded_width(config, shape) * config.feature_share * read_share(config, shape)
    growing = 4e-9 * columns * rows * math.log2(rows) ** 2
    return float(config.trees * (5e-4 + growing + 2e-7 * sum(shape.class_counts)))


METHOD = Method(
    "balanced_forest",
    "A random forest whose trees each see equally many rows of every class.",
    SETTINGS,
    fixed={"encoding": "standard"},
    learner=estimator_learner(_forest),
    seconds=_seconds,
    low_fidelity=lambda config: {"trees": min(config.trees, LOW_FIDELITY_TREES)},
)
