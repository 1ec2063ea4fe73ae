"""Gradient-boosted trees with class weights."""

from typing import Any

from skewtune_trainables.api import Config, DataShape, Method, Setting
from skewtune_trainables.cost import BOOSTED_TERMS
from skewtune_trainables.methods.balanced_forest import SETTINGS
from skewtune_trainables.models.estimator import estimator_learner

LEAVES = Setting(31, "The most leaves in a boosted tree.", at_least=2, at_most=100_000)
SHRINKAGE = Setting(0.1, "Learning rate of boosted trees.", above=0, at_most=1)


def _booster(config: Config) -> Any:
    from skewtune_trainables.trees import BoostedTrees

    keys = ("trees", "min_leaf", "feature_share", "leaves", "shrinkage")
    return BoostedTrees(**{key: config[key] for key in keys}, warm_start=True)


def _seconds(config: Config, shape: DataShape) -> float:
    classes, rows = len(shape.class_counts), sum(shape.class_counts)
    columns = min(shape.inputs, BOOSTED_TERMS) if shape.kind == "text" else shape.inputs
    leaves = min(config.leaves, 1 + rows / config.min_leaf)
    tree = 3e-4 + leaves * (6e-5 + 2e-6 * columns) + rows * (2e-7 + 4e-9 * columns)
    return float(config.trees * (classes if classes > 2 else 1) * tree)


METHOD = Method(
    "boosted_trees",
    "Gradient-boosted trees, with every class weighted to count alike.",
    {**SETTINGS, "leaves": LEAVES, "shrinkage": SHRINKAGE},
    # An epoch adds a quarter of the trees, so validation also picks their number.
    fixed={"epochs": 4, "encoding": "standard"},
    learner=estimator_learner(_booster, grows="trees"),
    seconds=_seconds,
)
