"""EasyEnsemble (Liu, Wu and Zhou, 2009), as imbalanced-learn has it."""

import math
from typing import Any

from skewtune_trainables.api import Config, Method
from skewtune_trainables.methods import rusboost
from skewtune_trainables.models.estimator import estimator_learner

SUBSAMPLES = 10


def _ensemble(config: Config) -> Any:
    """`trees` counts those of all boosters, so that it costs what the other ensembles do."""
    from imblearn.ensemble import EasyEnsembleClassifier
    from sklearn.ensemble import AdaBoostClassifier
    from sklearn.tree import DecisionTreeClassifier

    tree, rounds = (
        DecisionTreeClassifier(max_depth=config.depth),
        math.ceil(config.trees / SUBSAMPLES),
    )
    booster = AdaBoostClassifier(tree, n_estimators=rounds, learning_rate=config.shrinkage)
    return EasyEnsembleClassifier(SUBSAMPLES, booster)


METHOD = Method(
    "easy_ensemble",
    "The mean of ten AdaBoost models, each on its own balanced subsample.",
    rusboost.METHOD.settings,
    learner=estimator_learner(_ensemble),
    seconds=rusboost.seconds,
)
