"""A balanced random forest: is a network worth it at all?"""

from collections.abc import Sequence

from skewtune_trainables.learner import Learner, Member, OneByOne
from skewtune_trainables.method import Method


def _learner(members: Sequence[Member], device: str) -> Learner:
    from skewtune_trainables.trees import BalancedForest

    return OneByOne({member: BalancedForest(member) for member in members})


METHOD = Method(
    name="balanced_forest",
    summary="A random forest whose trees each see equally many rows of every class.",
    settings=("trees", "min_leaf", "feature_share", "ensemble", "decision"),
    # An epoch adds a quarter of the trees, which gives pruning a curve to read.
    fixed={"epochs": 4, "encoding": "standard"},
    uses_gpu=False,
    packs=False,
    learner=_learner,
)
