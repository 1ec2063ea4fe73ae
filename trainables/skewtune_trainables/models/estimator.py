"""A user's own scikit-learn classifier."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from skewtune_trainables.api import ROUND_SETTINGS, Member, Method, Setting
from skewtune_trainables.arrays import Floats, Inputs
from skewtune_trainables.fitting import as_taken, fit_once, fitted
from skewtune_trainables.own_code import CodeError, blamed, describe, load_function, located
from skewtune_trainables.predictor import ModelError, Stored

LEAST_PROBABILITY = 1e-12
LEAST_LEAD = 1e-4


@dataclass(frozen=True, eq=False)
class EstimatorPredictor:
    """A user's fitted classifier. skops stores it, which unlike a pickle names what it imports."""

    kind: ClassVar[str] = "estimator"
    name: str
    estimator: Any
    classes: int
    offset: float | None = None
    """Where its `predict` is not the class of its highest score. Of two classes, this moves the
    second's score so that its own threshold lies at 0."""

    def scores(self, inputs: Inputs) -> Floats:
        """Its decision function, else its log probabilities, else 1 for its prediction."""
        estimator, rows = self.estimator, as_taken(self.estimator, inputs)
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
        scores = scores.astype(np.float32)
        if self.offset is not None:
            scores[:, -1] += self.offset
            own = np.arange(len(scores)), np.asarray(estimator.predict(rows), np.int64)
            ahead = np.nextafter(scores.max(1) + LEAST_LEAD, np.inf)
            scores[own] = np.where(scores.argmax(1) == own[1], scores[own], ahead)
        return scores

    def with_own_rule(self, inputs: Inputs) -> Self:
        """So that the highest score is what it predicts, as under a threshold of its own."""
        scores = self.scores(inputs)
        predicted = np.asarray(self.estimator.predict(as_taken(self.estimator, inputs)))
        if np.array_equal(predicted, scores.argmax(1)):
            return self
        if self.classes > 2:
            return replace(self, offset=0.0)
        margins, below = np.sort(scores[:, 1] - scores[:, 0]), int((predicted == 0).sum())
        return replace(self, offset=-float(margins[max(below - 1, 0) : below + 1].mean()))

    def store(self) -> Stored:
        import skops.io
        from sklearn import __version__

        with blamed(self.name, "cannot be stored without a pickle"):
            blob = skops.io.dumps(self.estimator)
        settings = {"code": self.name, "classes": self.classes, "scikit-learn": __version__}
        return Stored(settings | {"offset": self.offset}, blob=blob)

    @staticmethod
    def code(stored: Stored) -> str:
        return str(stored.settings["code"]) or "estimator"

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
        return cls(code, estimator, stored.settings["classes"], stored.settings.get("offset"))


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


def has_threshold(name: str) -> bool:
    """Whether it is or holds one of scikit-learn's threshold classifiers."""
    return any(key.endswith("response_method") for key in new_estimator(name).get_params())


def _fit(member: Member) -> EstimatorPredictor:
    config = member.config
    params = {key: value for key, value in config.items() if key not in OWN_ESTIMATOR.settings}
    estimator = fitted(new_estimator(config.estimator).set_params(**params), member)
    predictor = EstimatorPredictor(config.estimator, estimator, member.data.layout.classes)
    return predictor.with_own_rule(member.data.validation_inputs)


OWN_ESTIMATOR = Method(
    "estimator",
    "A scikit-learn classifier of your own.",
    {"estimator": Setting("", "A `module:name` that gives it.", code=True), **ROUND_SETTINGS},
    parameters=lambda name: new_estimator(name).get_params(),
    learner=fit_once(_fit, lambda config: located(config.estimator)),
)
