"""Gradient-boosted trees with class weights."""

from collections.abc import Sequence

from skewtune_trainables.api import Learner, Member, OneByOne
from skewtune_trainables.config import Config
from skewtune_trainables.cost import BOOSTED_TERMS
from skewtune_trainables.method import Method
from skewtune_trainables.methods.balanced_forest import InStages
from skewtune_trainables.round.records import DataShape


def _learner(members: Sequence[Member], device: str) -> Learner:
    from skewtune_trainables.trees import BoostedTrees

    settings = "min_leaf", "feature_share", "leaves", "shrinkage"
    return OneByOne({m: InStages(m, BoostedTrees(warm_start=True), *settings) for m in members})


def _seconds(config: Config, shape: DataShape) -> float:
    classes, rows = len(shape.class_counts), sum(shape.class_counts)
    columns = min(shape.inputs, BOOSTED_TERMS) if shape.kind == "text" else shape.inputs
    leaves = min(config.leaves, 1 + rows / config.min_leaf)
    tree = 3e-4 + leaves * (6e-5 + 2e-6 * columns) + rows * (2e-7 + 4e-9 * columns)
    return config.trees * (classes if classes > 2 else 1) * tree


METHOD = Method(
    name="boosted_trees",
    summary="Gradient-boosted trees, with every class weighted to count alike.",
    settings=("trees", "min_leaf", "feature_share", "leaves", "shrinkage", "ensemble", "decision"),
    # An epoch adds a quarter of the trees, so validation also picks their number.
    fixed={"epochs": 4, "encoding": "standard"},
    uses_gpu=False,
    packs=False,
    learner=_learner,
    seconds=_seconds,
)
