"""Regularised logistic regression, with the class costs of `cost_sensitive`."""

import warnings

import numpy as np

from skewtune_trainables.api import ROUND_SETTINGS, Config, DataShape, Member, Method, Setting
from skewtune_trainables.encoders.widths import encoded_width, read_share
from skewtune_trainables.fitting import fit_once
from skewtune_trainables.models.networks.mlp import MlpPredictor
from skewtune_trainables.nn.settings import NETWORK_SETTINGS
from skewtune_trainables.tau import TAU, class_costs

PENALTY = Setting(
    1.0,
    "The L2 penalty of `linear`: scikit-learn's 1 / C, for weights that average 1.",
    search={"low": 0.1, "high": 3000, "log": True},
    above=0,
    at_most=1e9,
)
MOST_STEPS = 200


def _fit(member: Member) -> MlpPredictor:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    data = member.data
    weights = member.class_weights[data.train_labels]
    fitted = LogisticRegression(C=1 / member.config.penalty, max_iter=MOST_STEPS)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        fitted.fit(data.train_inputs, data.train_labels, weights / weights.mean())
    first = data.layout.classes - len(fitted.coef_)  # Of two classes, the first has no weights.
    layer = np.pad(fitted.coef_.T, ((0, 0), (first, 0))), np.pad(fitted.intercept_, (first, 0))
    return MlpPredictor(*((np.ascontiguousarray(each, np.float32),) for each in layer))


def _seconds(config: Config, shape: DataShape) -> float:
    read = encoded_width(config, shape) * read_share(config, shape)
    return 0.015 + sum(shape.class_counts) * (4e-8 * read + 1.5e-6 * len(shape.class_counts))


METHOD = Method(
    "linear",
    "Logistic regression with an L2 penalty and class costs.",
    {"tau": TAU, "penalty": PENALTY, "encoding": NETWORK_SETTINGS["encoding"], **ROUND_SETTINGS},
    class_weights=class_costs,
    learner=fit_once(_fit),
    seconds=_seconds,
    warm_start=True,
)
