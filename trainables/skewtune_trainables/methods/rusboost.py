"""RUSBoost (Seiffert et al., 2010), as imbalanced-learn has it."""

from typing import Any

from skewtune_trainables.api import ROUND_SETTINGS, Config, DataShape, Method, Setting
from skewtune_trainables.methods.balanced_forest import TREES
from skewtune_trainables.methods.boosted_trees import SHRINKAGE
from skewtune_trainables.models.estimator import estimator_learner

DEPTH = Setting(1, "Of AdaBoost's trees.", search={"low": 1, "high": 6}, at_least=1, at_most=100)


def _booster(config: Config) -> Any:
    from imblearn.ensemble import RUSBoostClassifier
    from sklearn.tree import DecisionTreeClassifier

    tree = DecisionTreeClassifier(max_depth=config.depth)
    return RUSBoostClassifier(tree, n_estimators=config.trees, learning_rate=config.shrinkage)


def seconds(config: Config, shape: DataShape) -> float:
    cells = min(shape.class_counts) * len(shape.class_counts) * min(shape.inputs, 1000)
    return float(
        config.trees * (2e-3 + 5e-8 * config.depth * cells + 3e-7 * sum(shape.class_counts))
    )


METHOD = Method(
    "rusboost",
    "AdaBoost, with each tree grown on a fresh balanced subsample.",
    {**ROUND_SETTINGS, "trees": TREES, "shrinkage": SHRINKAGE, "depth": DEPTH},
    learner=estimator_learner(_booster),
    seconds=seconds,
)
