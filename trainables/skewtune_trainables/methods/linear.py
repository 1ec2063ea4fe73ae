"""Regularised logistic regression, with the class costs of `cost_sensitive`."""

import warnings
from collections.abc import Sequence

import numpy as np

from skewtune_trainables import cost
from skewtune_trainables.api import (
    ROUND_SETTINGS,
    Config,
    DataShape,
    EpochResult,
    Learner,
    Member,
    Method,
    OneByOne,
    Setting,
)
from skewtune_trainables.losses.class_weights import cost_weights
from skewtune_trainables.methods.cost_sensitive import TAU
from skewtune_trainables.models.estimator import log_loss
from skewtune_trainables.models.networks.settings import NETWORK_SETTINGS
from skewtune_trainables.predictor import MlpPredictor

PENALTY = Setting(
    1.0,
    "The L2 penalty of `linear`: scikit-learn's 1 / C, for weights that average 1.",
    search={"low": 0.1, "high": 3000, "log": True},
    above=0,
    at_most=1e9,
)
MOST_STEPS = 200


class _Regression:
    def __init__(self, member: Member) -> None:
        self._member = member

    def train_epoch(self, epoch: int) -> EpochResult:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import LogisticRegression

        data = self._member.data
        weights = self._member.class_weights[data.train_labels]
        fitted = LogisticRegression(C=1 / self._member.config.penalty, max_iter=MOST_STEPS)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            fitted.fit(data.train_inputs, data.train_labels, weights / weights.mean())
        first = data.layout.classes - len(fitted.coef_)  # Of two classes, the first has no weights.
        layer = np.pad(fitted.coef_.T, ((0, 0), (first, 0))), np.pad(fitted.intercept_, (first, 0))
        self._predictor = MlpPredictor(*((np.ascontiguousarray(a, np.float32),) for a in layer))
        scores = self._predictor.scores(data.validation_inputs)
        train_loss = log_loss(self._predictor.scores(data.train_inputs), data.train_labels)
        return EpochResult(train_loss, log_loss(scores, data.validation_labels), scores)

    def snapshot(self) -> MlpPredictor:
        return self._predictor


def _learner(members: Sequence[Member], device: str) -> Learner:
    return OneByOne({member: _Regression(member) for member in members})


def _seconds(config: Config, shape: DataShape) -> float:
    read = cost.encoded_width(config, shape) * cost.read_share(config, shape)
    return 0.015 + sum(shape.class_counts) * (4e-8 * read + 1.5e-6 * len(shape.class_counts))


METHOD = Method(
    "linear",
    "Logistic regression with an L2 penalty and class costs.",
    {"tau": TAU, "penalty": PENALTY, "encoding": NETWORK_SETTINGS["encoding"], **ROUND_SETTINGS},
    class_weights=lambda config, counts: cost_weights(counts, config.tau),
    learner=_learner,
    seconds=_seconds,
    warm_start=True,
)
