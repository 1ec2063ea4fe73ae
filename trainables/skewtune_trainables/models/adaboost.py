"""RUSBoost (Seiffert et al., 2010) and EasyEnsemble (Liu et al., 2009), from imbalanced-learn."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from skewtune_trainables.api import ROUND_SETTINGS, Config, DataShape, Member, Method, Setting
from skewtune_trainables.fitting import constraints, fit_once, fitted
from skewtune_trainables.trees import SHRINKAGE, TREES, Tree, TreePredictor, row_seconds

SUBSAMPLES = 10
DEPTH = Setting(
    1,
    "The depth of each of AdaBoost's trees.",
    search={"low": 1, "high": 6},
    at_least=1,
    at_most=100,
)
SETTINGS = {**ROUND_SETTINGS, "trees": TREES, "shrinkage": SHRINKAGE, "depth": DEPTH}


def _rusboost(member: Member) -> TreePredictor:
    from imblearn.ensemble import RUSBoostClassifier

    booster = _booster(RUSBoostClassifier, member, member.config.trees)
    return adaboost_trees([fitted(booster, member)])


def _easy_ensemble(member: Member) -> TreePredictor:
    """`trees` counts those of all boosters, so that it costs what the other ensembles do."""
    from imblearn.ensemble import EasyEnsembleClassifier
    from sklearn.ensemble import AdaBoostClassifier

    rounds = math.ceil(member.config.trees / SUBSAMPLES)
    booster = _booster(AdaBoostClassifier, member, rounds)
    ensemble = fitted(EasyEnsembleClassifier(SUBSAMPLES, booster), member)
    return adaboost_trees([pipeline[-1] for pipeline in ensemble.estimators_])


def _booster(kind: Any, member: Member, rounds: int) -> Any:
    from sklearn.tree import DecisionTreeClassifier

    config = member.config
    tree = DecisionTreeClassifier(max_depth=config.depth, monotonic_cst=constraints(member))
    return kind(tree, n_estimators=rounds, learning_rate=config.shrinkage)


def adaboost_trees(boosters: Sequence[Any]) -> TreePredictor:
    """By SAMME, a tree adds its weight to the logit of the class that it predicts."""
    trees, classes = [], len(boosters[0].classes_)
    for group, booster in enumerate(boosters):
        weights = booster.estimator_weights_ / booster.estimator_weights_.sum()
        # Boosting that stops early has more weights than trees.
        for tree, weight in zip(booster.estimators_, weights, strict=False):
            predicted = tree.classes_[tree.tree_.value[:, 0].argmax(1)]
            votes = (predicted[:, None] == booster.classes_) * weight * classes / (classes - 1) ** 2
            trees.append(Tree.of(tree, votes, group * classes))
    return TreePredictor.from_trees(trees, np.zeros((len(boosters), classes)), "logits")


def _seconds(config: Config, shape: DataShape) -> float:
    cells = min(shape.class_counts) * len(shape.class_counts) * min(shape.inputs, 1000)
    tree = 2e-3 + 5e-8 * config.depth * cells + 3e-7 * sum(shape.class_counts)
    return float(config.trees * tree)


RUSBOOST = Method(
    "rusboost",
    "AdaBoost, with each tree grown on a fresh balanced subsample (Seiffert et al.).",
    SETTINGS,
    learner=fit_once(_rusboost),
    holds_monotone=True,
    seconds=_seconds,
    row_seconds=row_seconds,
)
EASY_ENSEMBLE = Method(
    "easy_ensemble",
    "The mean of ten AdaBoost models, each on its own balanced subsample (Liu et al.).",
    SETTINGS,
    learner=fit_once(_easy_ensemble),
    holds_monotone=True,
    seconds=_seconds,
    row_seconds=row_seconds,
)
