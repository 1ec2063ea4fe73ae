"""A trained member: what it answers, how it is stored, and how it is found again."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from skewtune_trainables.arrays import Floats, Inputs, NamedArrays
from skewtune_trainables.own_code import load

PREDICTORS = {
    "estimator": "skewtune_trainables.models.estimator:EstimatorPredictor",
    "lightgbm": "skewtune_trainables.boosting:BoosterPredictor",
    "mlp": "skewtune_trainables.predictor:MlpPredictor",
    "module": "skewtune_trainables.nn.networks:ModulePredictor",
    "tree_arrays": "skewtune_trainables.tree_predictor:TreePredictor",
    "trees": "skewtune_trainables.trees_v1:SkopsTrees",
}
"""By `kind`. A stored model names only the kind, and a class is imported when it is needed."""


class ModelError(ValueError):
    """A stored model cannot be used. The message is meant for the user."""


@dataclass(frozen=True)
class Stored:
    """Equal predictors give equal contents, byte for byte."""

    settings: Mapping[str, Any] = field(default_factory=dict)
    """Goes into JSON."""
    arrays: NamedArrays = field(default_factory=dict)
    """Go into safetensors."""
    blob: bytes = b""
    """For a library's own format. Never a pickle."""


class Predictor(Protocol):
    kind: ClassVar[str]
    """A key of `PREDICTORS`, or the `module:name` of a user's own class."""

    def scores(self, inputs: Inputs) -> Floats:
        """`[rows, classes]`, higher for a likelier class. A model averages its folds' scores."""

    def store(self) -> Stored: ...

    @classmethod
    def restore(cls, stored: Stored) -> Self: ...


def restore_predictor(kind: str, stored: Stored) -> Predictor:
    predictor: type[Predictor] = load(kind if ":" in kind else PREDICTORS[kind])
    return predictor.restore(stored)


@dataclass(frozen=True, eq=False)
class MlpPredictor:
    """`x @ weight + bias` for each layer, with ReLU between them. It needs no torch."""

    kind: ClassVar[str] = "mlp"
    weights: tuple[Floats, ...]
    """Each `[in, out]`."""
    biases: tuple[Floats, ...]
    """Each `[out]`."""

    def scores(self, inputs: Inputs) -> Floats:
        outputs: Floats = inputs @ self.weights[0] + self.biases[0]
        for weight, bias in zip(self.weights[1:], self.biases[1:], strict=True):
            outputs = np.maximum(outputs, 0) @ weight + bias
        return outputs

    def store(self) -> Stored:
        weights = {f"weight{layer}": weight for layer, weight in enumerate(self.weights)}
        biases = {f"bias{layer}": bias for layer, bias in enumerate(self.biases)}
        return Stored({"layers": len(self.weights)}, weights | biases)

    @classmethod
    def restore(cls, stored: Stored) -> Self:
        layers = range(stored.settings["layers"])
        return cls(
            tuple(stored.arrays[f"weight{layer}"] for layer in layers),
            tuple(stored.arrays[f"bias{layer}"] for layer in layers),
        )
