"""Regularised logistic regression, with the class costs of `cost_sensitive`."""

import warnings
from typing import Any

import numpy as np

from skewtune_trainables.api import ROUND_SETTINGS, Config, DataShape, Member, Method, Setting
from skewtune_trainables.arrays import Floats
from skewtune_trainables.encoders.widths import encoded_width, read_share
from skewtune_trainables.fitting import fit_once, row_weights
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
    weights = row_weights(member)
    if data.layout.monotone:
        return _fit_monotone(member, weights / weights.mean())
    fitted = LogisticRegression(C=1 / member.config.penalty, max_iter=MOST_STEPS)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        fitted.fit(data.train_inputs, data.train_labels, weights / weights.mean())
    return _predictor(fitted.coef_, fitted.intercept_, data.layout.classes)


def _fit_monotone(member: Member, weights: Floats) -> MlpPredictor:
    """The same loss for two classes, with bounds, which scikit-learn does not take."""
    from scipy.optimize import Bounds, minimize
    from scipy.special import expit

    data, penalty = member.data, member.config.penalty
    inputs, labels, signs = data.train_inputs, data.train_labels, np.append(data.layout.monotone, 0)

    def loss(params: Floats) -> tuple[float, Floats]:
        slopes = params[:-1]
        odds = (inputs @ slopes.astype(np.float32)).astype(np.float64) + params[-1]
        errors = weights * (expit(odds) - labels)
        value = weights @ (np.logaddexp(0, odds) - labels * odds) + penalty * slopes @ slopes / 2
        gradient = np.append(errors.astype(np.float32) @ inputs + penalty * slopes, errors.sum())
        return value / len(labels), gradient / len(labels)

    bounds = Bounds(np.where(signs > 0, 0, -np.inf), np.where(signs < 0, 0, np.inf))
    options: Any = {"maxiter": MOST_STEPS}
    best = minimize(loss, np.zeros(len(signs)), jac=True, bounds=bounds, options=options).x
    return _predictor(best[None, :-1], best[-1:], classes=2)


def _predictor(slopes: Floats, biases: Floats, classes: int) -> MlpPredictor:
    first = classes - len(slopes)  # Of two classes, the first has no weights.
    layer = np.pad(slopes.T, ((0, 0), (first, 0))), np.pad(biases, (first, 0))
    weight, bias = (np.ascontiguousarray(each, np.float32) for each in layer)
    return MlpPredictor((weight,), (bias,))


def _seconds(config: Config, shape: DataShape) -> float:
    read = encoded_width(config, shape) * read_share(config, shape)
    return 0.015 + sum(shape.class_counts) * (4e-8 * read + 1.5e-6 * len(shape.class_counts))


METHOD = Method(
    "linear",
    "scikit-learn's logistic regression, with the class costs of `cost_sensitive`.",
    {"tau": TAU, "penalty": PENALTY, "encoding": NETWORK_SETTINGS["encoding"], **ROUND_SETTINGS},
    class_weights=class_costs,
    learner=fit_once(_fit),
    holds_monotone=True,
    seconds=_seconds,
    warm_start=True,
)
