"""Any scikit-learn classifier as a `Learner`. The built-in trees take a user's path."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from skewtune_trainables.api import (
    ROUND_SETTINGS,
    Config,
    EpochResult,
    Learner,
    Member,
    Method,
    OneByOne,
    Setting,
)
from skewtune_trainables.arrays import Floats, Inputs, Ints
from skewtune_trainables.own_code import (
    CodeError,
    blamed,
    describe,
    is_out_of_memory,
    load_function,
    located,
)
from skewtune_trainables.predictor import ModelError, Predictor, Stored

ROWS_FOR_TRAIN_LOSS = 2000
LEAST_PROBABILITY = 1e-12

Keep = Callable[[Any, Member], Predictor]


def as_trees(estimator: Any, member: Member) -> Predictor:
    from skewtune_trainables.trees import as_tree_predictor

    return as_tree_predictor(estimator)


def estimator_learner(
    make: Callable[[Config], Any], keep: Keep = as_trees, grows: str | None = None
) -> Callable[[Sequence[Member], str], Learner]:
    """`grows` names a parameter that each epoch raises by an equal part, with a warm start."""
    return lambda members, device: OneByOne({m: _Fit(m, make, keep, grows) for m in members})


class _Fit:
    """As in scikit-learn's own searches, a fit that raises fails its config, not the search."""

    def __init__(
        self, member: Member, make: Callable[[Config], Any], keep: Keep, grows: str | None
    ) -> None:
        self._member, self._keep, self._grows = member, keep, grows
        self._estimator = make(member.config)
        params = self._estimator.get_params()
        unseeded = [k for k, v in params.items() if k.endswith("random_state") and v is None]
        self._estimator.set_params(**dict.fromkeys(unseeded, member.seed))
        self._full_size = params.get(grows)

    def train_epoch(self, epoch: int) -> EpochResult:
        config, data, estimator = self._member.config, self._member.data, self._estimator
        if self._grows:
            size = math.ceil(self._full_size * (epoch + 1) / config.epochs)
            estimator.set_params(**{self._grows: size})
        sample = np.random.default_rng(data.seed).permutation(len(data.train_labels))
        sample = sample[:ROWS_FOR_TRAIN_LOSS]
        try:
            estimator.fit(_as_taken(estimator, data.train_inputs), data.train_labels.copy())
            self._predictor = self._keep(estimator, self._member)
            scores = self._predictor.scores(data.validation_inputs)
            on_sample = self._predictor.scores(data.train_inputs[sample])
        except Exception as error:
            if is_out_of_memory(error):
                raise
            who = located(config.estimator) if "estimator" in config else type(estimator).__name__
            nothing = np.zeros((len(data.validation_labels), data.layout.classes))
            return EpochResult(math.nan, math.nan, nothing, (f"{who} failed: {describe(error)}",))
        losses = (
            log_loss(on_sample, data.train_labels[sample]),
            log_loss(scores, data.validation_labels),
        )
        return EpochResult(*losses, scores, getattr(estimator, "notes_", ()))

    def snapshot(self) -> Predictor:
        return self._predictor


def log_loss(scores: Floats, labels: Ints) -> float:
    return float((np.logaddexp.reduce(scores, 1) - scores[np.arange(len(labels)), labels]).mean())


def _as_taken(estimator: Any, inputs: Inputs) -> Inputs:
    """A copy, since many configs share the rows, and dense unless the estimator takes sparse."""
    if isinstance(inputs, np.ndarray):
        return inputs.copy()
    from scipy import sparse
    from sklearn.utils import get_tags

    if not (hasattr(estimator, "__sklearn_tags__") and get_tags(estimator).input_tags.sparse):
        return inputs.toarray()
    indices, pointers = sparse.safely_cast_index_arrays(inputs)
    return sparse.csr_array((inputs.data, indices, pointers), inputs.shape, copy=True)


@dataclass(frozen=True, eq=False)
class EstimatorPredictor:
    """A user's fitted classifier. skops stores it, which unlike a pickle names what it imports."""

    kind: ClassVar[str] = "estimator"
    code: str
    estimator: Any
    classes: int

    def scores(self, inputs: Inputs) -> Floats:
        """Its decision function, else its log probabilities, else 1 for its prediction."""
        estimator, rows = self.estimator, _as_taken(self.estimator, inputs)
        if hasattr(estimator, "decision_function"):
            scores = np.asarray(estimator.decision_function(rows))
            if scores.ndim == 1:
                scores = np.column_stack([np.zeros_like(scores), scores])
        elif hasattr(estimator, "predict_proba"):
            scores = np.log(np.clip(estimator.predict_proba(rows), LEAST_PROBABILITY, None))
        else:
            scores = np.equal.outer(estimator.predict(rows), np.arange(self.classes))
        if scores.shape != (wanted := (inputs.shape[0], self.classes)):
            raise CodeError(f"its scores should have the shape {wanted}, not {scores.shape}.")
        if np.isnan(scores).any():
            raise CodeError("its scores hold NaN.")
        return scores.astype(np.float32)

    def store(self) -> Stored:
        import skops.io
        from sklearn import __version__

        with blamed(self.code, "cannot be stored without a pickle"):
            blob = skops.io.dumps(self.estimator)
        settings = {"code": self.code, "classes": self.classes, "scikit-learn": __version__}
        return Stored(settings, blob=blob)

    @classmethod
    def restore(cls, stored: Stored) -> Self:
        import skops.io

        code, trained_with = stored.settings["code"], stored.settings["scikit-learn"]
        try:
            named = skops.io.get_untrusted_types(data=stored.blob)
            estimator = skops.io.loads(stored.blob, trusted=named)
        except Exception as error:
            raise ModelError(
                f"The fitted '{code}' cannot be loaded. It needs scikit-learn {trained_with}, and "
                f"each of its classes and functions importable by name. {describe(error)}"
            ) from error
        return cls(code, estimator, stored.settings["classes"])


def new_estimator(name: str) -> Any:
    """What a user's class or function gives."""
    from sklearn.base import clone

    make = load_function(name)
    with blamed(name):
        estimator = make()
    lacking = [each for each in ("fit", "predict", "get_params") if not hasattr(estimator, each)]
    if lacking:
        raise CodeError(
            f"{located(name)} should give a scikit-learn classifier, but gave a "
            f"{type(estimator).__name__}, which has no {lacking[0]}()."
        )
    with blamed(name):
        return clone(estimator)


def _own_estimator(config: Config) -> Any:
    params = {key: value for key, value in config.items() if key not in OWN_ESTIMATOR.settings}
    estimator = new_estimator(config.estimator)
    with blamed(config.estimator):
        estimator.set_params(**params)
    return estimator


def _as_it_is(estimator: Any, member: Member) -> Predictor:
    return EstimatorPredictor(member.config.estimator, estimator, member.data.layout.classes)


OWN_ESTIMATOR = Method(
    "estimator",
    "A scikit-learn classifier of your own.",
    {"estimator": Setting("", "A `module:name` that gives it.", code=True), **ROUND_SETTINGS},
    learner=estimator_learner(_own_estimator, _as_it_is),
)
