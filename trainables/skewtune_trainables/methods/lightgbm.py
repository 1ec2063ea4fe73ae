"""LightGBM, with the class costs of `cost_sensitive`, stopped early on validation rows."""

from collections.abc import Sequence

from skewtune_trainables import cost
from skewtune_trainables.api import Config, DataShape, Learner, Member, Method, OneByOne, Setting
from skewtune_trainables.losses.class_weights import cost_weights
from skewtune_trainables.methods.boosted_trees import METHOD as BOOSTED_TREES
from skewtune_trainables.methods.cost_sensitive import TAU

SETTINGS = {
    "tau": TAU,
    **{key: each for key, each in BOOSTED_TREES.settings.items() if key != "trees"},
    "leaf_penalty": Setting(
        1.0,
        "The L2 penalty on the values of LightGBM's leaves.",
        search={"low": 0.1, "high": 50, "log": True},
        at_least=0,
        at_most=1e9,
    ),
    "row_share": Setting(
        1.0,
        "The share of the rows that each of LightGBM's trees is grown on.",
        search={"low": 0.5, "high": 1},
        above=0,
        at_most=1,
    ),
    "random_cuts": Setting(
        False,
        "Whether LightGBM tries one random cut of each input, as extremely randomised trees do.",
        search={"choices": [False, True]},
    ),
    "native_categories": Setting(
        True,
        "Whether LightGBM splits on sets of categories, or on one at a time.",
        search={"choices": [True, False]},
    ),
}


def _learner(members: Sequence[Member], device: str) -> Learner:
    from skewtune_trainables.boosting import Boosting

    return OneByOne({member: Boosting(member) for member in members})


def _seconds(config: Config, shape: DataShape) -> float:
    classes, rows = len(shape.class_counts), sum(shape.class_counts)
    read = shape.inputs * config.feature_share * cost.read_share(config, shape)
    tree = 1e-4 + config.leaves * (4e-6 + 2e-7 * read) + rows * (8e-8 + 1.5e-9 * read)
    return float(0.01 + cost.USUAL_TREES * (classes if classes > 2 else 1) * tree)


METHOD = Method(
    "lightgbm",
    "LightGBM's boosted trees, with class costs and early stopping.",
    SETTINGS,
    fixed={"epochs": 100, "encoding": "standard"},
    class_weights=lambda config, counts: cost_weights(counts, config.tau),
    learner=_learner,
    seconds=_seconds,
    patience=3,
    warm_start=True,
)
