"""The trainer of families that a library fits: the round only scores what comes out."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from skewtune_trainables.api import Config, EpochResult, Learner, Member, OneByOne
from skewtune_trainables.arrays import Floats, Inputs, Ints
from skewtune_trainables.own_code import describe, is_out_of_memory
from skewtune_trainables.predictor import Predictor

ROWS_FOR_TRAIN_LOSS = 2000

Fit = Callable[[Member], Predictor]


def fit_once(
    fit: Fit, who: Callable[[Config], str] = lambda config: "The fit"
) -> Callable[[Sequence[Member], str], Learner]:
    """A `learner`. As in scikit-learn's own searches, a fit that raises fails its config alone."""
    return lambda members, device: OneByOne({m: _Fitting(m, fit, who(m.config)) for m in members})


class _Fitting:
    def __init__(self, member: Member, fit: Fit, who: str) -> None:
        self._member, self._fit, self._who = member, fit, who

    def train_epoch(self, epoch: int) -> EpochResult:
        try:
            self._predictor = self._fit(self._member)
            return validated(self._member, self._predictor)
        except Exception as error:
            if is_out_of_memory(error):
                raise
            data, cause = self._member.data, f"{self._who} failed: {describe(error)}"
            nothing = np.zeros((len(data.validation), data.layout.classes))
            return EpochResult(math.nan, math.nan, nothing, (cause,))

    def snapshot(self) -> Predictor:
        return self._predictor


def validated(member: Member, predictor: Predictor, *notes: str) -> EpochResult:
    train, validation = member.data.train, member.data.validation
    train = train[
        np.random.default_rng(member.data.seed).permutation(len(train))[:ROWS_FOR_TRAIN_LOSS]
    ]
    scores = predictor.scores(validation.features)
    train_loss = log_loss(predictor.scores(train.features), train.labels)
    return EpochResult(train_loss, log_loss(scores, validation.labels), scores, notes)


def log_loss(scores: Floats, labels: Ints, weights: Floats | None = None) -> float:
    losses = np.logaddexp.reduce(scores, 1) - scores[np.arange(len(labels)), labels]
    return float(np.average(losses, weights=weights))


def fitted(estimator: Any, member: Member, **fit_params: Any) -> Any:
    """A scikit-learn classifier, seeded and fitted to the member's training rows."""
    params, train = estimator.get_params(), member.data.train
    unseeded = [key for key in params if key.endswith("random_state") and params[key] is None]
    estimator.set_params(**dict.fromkeys(unseeded, member.seed))
    estimator.fit(as_taken(estimator, train.features), train.labels.copy(), **fit_params)
    return estimator


def as_taken(estimator: Any, inputs: Inputs) -> Inputs:
    """A copy, since many configs share the rows, and dense unless the estimator takes sparse."""
    if isinstance(inputs, np.ndarray):
        return inputs.copy()
    from scipy import sparse
    from sklearn.utils import get_tags

    if not (hasattr(estimator, "__sklearn_tags__") and get_tags(estimator).input_tags.sparse):
        return inputs.toarray()
    indices, pointers = sparse.safely_cast_index_arrays(inputs)
    return sparse.csr_array((inputs.data, indices, pointers), inputs.shape, copy=True)
