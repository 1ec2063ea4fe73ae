"""What a search can maximise. The built-in objectives have the form of a user's."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from skewtune_trainables.arrays import Floats, Ints
from skewtune_trainables.decisions.metrics import metric_score
from skewtune_trainables.own_code import CodeError, blamed, load_function, located


@dataclass(frozen=True)
class Objective:
    title: str
    """As a sentence names it."""
    score: Callable[[Ints, Floats], float]
    """From labels `[rows]` and scores `[rows, classes]`. Larger is better."""


OBJECTIVES = {
    "gmean": Objective("G-mean", partial(metric_score, "gmean")),
    "balanced_accuracy": Objective("balanced accuracy", partial(metric_score, "balanced_accuracy")),
    "f1": Objective("F1", partial(metric_score, "f1")),
    "auc": Objective("AUC", partial(metric_score, "auc")),
    "average_precision": Objective("average precision", partial(metric_score, "average_precision")),
    "min_recall": Objective("lowest recall", partial(metric_score, "min_recall")),
}


def objective_title(name: str) -> str:
    """A user's `module:function` goes by its function, and is not imported."""
    return OBJECTIVES[name].title if name in OBJECTIVES else name.rpartition(":")[2]


def find_objective(name: str) -> Objective:
    if name in OBJECTIVES:
        return OBJECTIVES[name]
    function = load_function(name)

    def score(labels: Ints, scores: Floats) -> float:
        with blamed(name):
            value = np.asarray(function(labels.copy(), scores.copy()))
        if value.shape or value.dtype.kind not in "biuf":
            gave = f"an array of shape {value.shape}" if value.shape else repr(value.item())
            raise CodeError(f"{located(name)} should give one number, but gave {gave}.")
        if not np.isfinite(value):
            raise CodeError(f"{located(name)} should give a finite number, but gave NaN or inf.")
        return float(value)

    return Objective(objective_title(name), score)
