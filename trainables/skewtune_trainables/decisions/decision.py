"""From a model's scores to probabilities and a prediction. The ONNX graph is recorded from it."""

from dataclasses import dataclass

import numpy as np

from skewtune_trainables.arrays import Floats, Ints
from skewtune_trainables.decisions.calibration import Calibration, log_softmax, log_sum_exp


@dataclass(frozen=True)
class OperatingPoint:
    """One of three rules on log probabilities. With none, the likeliest class is predicted."""

    threshold: float | None = None
    """The log odds above which the positive class is flagged. Other rows get the likeliest rest."""
    costs: tuple[tuple[float, ...], ...] = ()
    """`[true class][prediction]`. The prediction has the least expected cost."""
    offsets: tuple[float, ...] = ()
    shortfall: str | None = None
    """If the objective's floor was out of reach, a sentence on the best that could be had."""
    is_bayes: bool = False
    """Whether it is Bayes' rule on the probabilities, and was not placed by counting rows."""

    def margins(self, log_probabilities: Floats, positive: int, classes: int) -> Floats:
        """`[rows, classes]`, whose argmax is the prediction."""
        if self.costs:
            gains: Floats = np.exp(log_probabilities) @ -np.array(self.costs)
            return gains
        if self.threshold is None:
            shifted: Floats = log_probabilities + np.array(self.offsets or (0.0,))
            return shifted
        is_positive = np.arange(classes) == positive
        rival = log_probabilities[:, np.flatnonzero(~is_positive)].max(1, keepdims=True)
        flagging = positive_odds(log_probabilities, positive, classes) - self.threshold
        return np.where(is_positive, flagging, log_probabilities - rival)


@dataclass(frozen=True)
class Decision:
    calibration: Calibration
    positive: int
    prevalence: float
    """The positive class's share of the rows that it was fitted on."""
    point: OperatingPoint | None = None
    """None where the highest score is the prediction."""

    def log_probabilities(self, scores: Floats, prevalence: float | None = None) -> Floats:
        """`prevalence` is the positive class's share where the rows come from."""
        calibrated = self.calibration.log_probabilities(scores)
        if prevalence is None:
            return calibrated
        shift = np.log(prevalence / (1 - prevalence) * (1 - self.prevalence) / self.prevalence)
        return log_softmax(calibrated + shift * (np.arange(scores.shape[1]) == self.positive))

    @property
    def follows_prevalence(self) -> bool:
        return bool(self.point and self.point.is_bayes)

    def margins(self, scores: Floats, prevalence: float | None = None) -> Floats:
        if self.point is None:
            return scores
        classes = len(self.calibration.biases)
        logs = self.log_probabilities(scores, prevalence if self.follows_prevalence else None)
        return self.point.margins(logs, self.positive, classes)

    def predict(self, scores: Floats, prevalence: float | None = None) -> Ints:
        return np.asarray(self.margins(scores, prevalence).argmax(1))


def positive_odds(log_probabilities: Floats, positive: int, classes: int) -> Floats:
    """`[rows, 1]` log odds against the rest."""
    rest = log_probabilities[:, np.flatnonzero(np.arange(classes) != positive)]
    return log_probabilities[:, np.array([positive])] - log_sum_exp(rest)
