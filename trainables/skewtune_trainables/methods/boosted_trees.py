"""Gradient-boosted trees with class weights."""

from collections.abc import Sequence

from skewtune_trainables.learner import Learner, Member, OneByOne
from skewtune_trainables.method import Method


def _learner(members: Sequence[Member], device: str) -> Learner:
    from skewtune_trainables.trees import BoostedTrees

    return OneByOne({member: BoostedTrees(member) for member in members})


METHOD = Method(
    name="boosted_trees",
    summary="Gradient-boosted trees, with every class weighted to count alike.",
    settings=("trees", "min_leaf", "feature_share", "leaves", "shrinkage", "ensemble", "decision"),
    # An epoch adds a quarter of the trees, which gives pruning a curve to read.
    fixed={"epochs": 4, "encoding": "standard"},
    uses_gpu=False,
    packs=False,
    learner=_learner,
)
