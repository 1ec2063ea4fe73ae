"""Extremely randomised trees (Geurts, Ernst and Wehenkel, 2006), with class costs."""

import math

from skewtune_trainables.api import ROUND_SETTINGS, Config, DataShape, Member, Method
from skewtune_trainables.encoders.widths import encoded_width, read_share
from skewtune_trainables.fitting import constraints, fit_once, fitted, row_weights
from skewtune_trainables.tau import TAU, class_costs
from skewtune_trainables.trees import (
    FEATURE_SHARE,
    MIN_LEAF,
    TREES,
    Tree,
    TreePredictor,
    row_seconds,
)

SETTINGS = {"trees": TREES, "min_leaf": MIN_LEAF, "feature_share": FEATURE_SHARE}


def _fit(member: Member) -> TreePredictor:
    from sklearn.ensemble import ExtraTreesClassifier

    config = member.config
    forest = ExtraTreesClassifier(
        config.trees,
        min_samples_leaf=config.min_leaf,
        max_features=float(config.feature_share),
        monotonic_cst=constraints(member),
    )
    grown = fitted(forest, member, row_weights(member)).estimators_
    return TreePredictor.forest([Tree.of(tree, tree.tree_.value[:, 0]) for tree in grown])


def _seconds(config: Config, shape: DataShape) -> float:
    rows = sum(shape.class_counts)
    columns = encoded_width(config, shape) * config.feature_share * read_share(config, shape)
    return float(config.trees * (1e-3 + rows * math.log2(rows) * (4e-8 + 8e-9 * columns)))


METHOD = Method(
    "extra_trees",
    "scikit-learn's extremely randomised trees, with the class costs of `cost_sensitive`.",
    {"tau": TAU, **ROUND_SETTINGS, **SETTINGS},
    fixed={"encoding": "standard"},
    class_weights=class_costs,
    learner=fit_once(_fit),
    holds_monotone=True,
    seconds=_seconds,
    row_seconds=row_seconds,
    low_fidelity=lambda config: {"trees": min(config.trees, 16)},
)
