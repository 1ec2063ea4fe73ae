"""A user's code. Stored studies hold its digests, so it must not change."""

import numpy as np
import optuna
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MaxAbsScaler
from torch import nn
from torch.nn import functional

from skewtune import NETWORK_SETTINGS, Method, Setting

POWER = Setting(0.5, "1 is inverse frequency.", search={"low": 0.25, "high": 1}, at_least=0)


def double_the_rarest(inputs, labels, config, seed):
    rarest = np.flatnonzero(labels == np.bincount(labels).argmin())
    rows = np.concatenate([np.arange(len(labels)), rarest])
    return inputs[rows], labels[rows]


METHOD = Method(
    "power_weighted",
    "Doubles the rarest class, and weighs class m by a power of max n / n_m.",
    {**NETWORK_SETTINGS, "power": POWER},
    class_weights=lambda config, counts: (counts.max() / counts) ** config.power,
    resample=double_the_rarest,
)


def poly(outputs, targets, epsilon=1.0):
    cross_entropy = functional.cross_entropy(outputs, targets, reduction="none")
    return cross_entropy + epsilon * (1 - (-cross_entropy).exp())


def profit(labels, scores):
    flagged = scores.argmax(1) == 1
    return (3 * (flagged & (labels == 1)) - flagged).mean()


def make_sampler(seed):
    return optuna.samplers.RandomSampler(seed=seed)


def make_logistic():
    return Pipeline([("scale", MaxAbsScaler()), ("clf", LogisticRegression())])


def make_network(input_shape, classes):
    return nn.Sequential(nn.Linear(input_shape[0], 4), nn.Tanh(), nn.Linear(4, classes))
