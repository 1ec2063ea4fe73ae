"""The multi-layer perceptron.

Many small ones train as one batched network, a pack, so that they pay each call's overhead once.
In shapes, `M` is the members of a pack, `B` the rows of a batch and `C` the classes.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, ClassVar, Self

import numpy as np

from skewtune_trainables.api import (
    Config,
    Layout,
    Learner,
    Member,
    Network,
    OneByOne,
    Setting,
    Size,
)
from skewtune_trainables.arrays import Floats, Inputs
from skewtune_trainables.encoders.widths import TERMS_PER_ROW
from skewtune_trainables.predictor import Stored, row_products
from skewtune_trainables.recipe import needs_loop

HIDDEN = Setting(
    (128, 64),
    "The width of each hidden layer of an MLP. `[]` gives a linear model.",
    at_least=1,
    at_most=100_000,
)
LEAST_LENGTH = 1e-12
"""As in torch's `normalize`."""
ACTIVATIONS: dict[str, Callable[[Any], Any]] = {
    "relu": lambda x: np.maximum(x, 0),
    "selu": lambda x: 1.050701 * np.maximum(x, 0) + 1.7580993 * (np.exp(np.minimum(x, 0)) - 1),
}


@dataclass(frozen=True, eq=False)
class MlpPredictor:
    """`x @ weight + bias` for each layer, with an activation between them. It needs no torch."""

    kind: ClassVar[str] = "mlp"
    weights: tuple[Floats, ...]
    """Each `[in, out]`."""
    biases: tuple[Floats, ...]
    """Each `[out]`."""
    normalises: bool = False
    """Whether the last layer's inputs are scaled to length 1, as for a cosine classifier."""
    activation: str = "relu"

    def scores(self, inputs: Inputs) -> Floats:
        rows: Any = inputs
        for weight, bias in zip(self.weights[:-1], self.biases[:-1], strict=True):
            rows = ACTIVATIONS[self.activation](row_products(rows, weight) + bias)
        outputs: Floats = row_products(rows, self.weights[-1])
        if self.normalises:
            squares = row_products(rows * rows, np.ones_like(self.weights[-1][:, :1]))
            outputs = outputs / np.maximum(np.sqrt(squares), LEAST_LENGTH)
        return outputs + self.biases[-1]

    onnx = scores

    def in_float64(self) -> Self:
        return replace(self, weights=tuple(weight.astype(np.float64) for weight in self.weights))

    def store(self) -> Stored:
        weights = {f"weight{layer}": weight for layer, weight in enumerate(self.weights)}
        biases = {f"bias{layer}": bias for layer, bias in enumerate(self.biases)}
        settings: dict[str, Any] = {"layers": len(self.weights)}
        settings |= {"normalises": True} if self.normalises else {}
        settings |= {} if self.activation == "relu" else {"activation": self.activation}
        return Stored(settings, weights | biases)

    @classmethod
    def restore(cls, stored: Stored) -> Self:
        layers = range(stored.settings["layers"])
        return cls(
            tuple(stored.arrays[f"weight{layer}"] for layer in layers),
            tuple(stored.arrays[f"bias{layer}"] for layer in layers),
            stored.settings.get("normalises", False),
            stored.settings.get("activation", "relu"),
        )


def _build(config: Config, layout: Layout, seed: int) -> Any:
    from skewtune_trainables.models.networks.mlp.module import Mlp

    return Mlp((layout.width, *config.hidden, layout.classes), config.init, seed)


def _size(config: Config, layout: Layout) -> Size:
    first, *others = (a * b for a, b in pairwise((layout.width, *config.hidden, layout.classes)))
    read = min(1, 4 * TERMS_PER_ROW / layout.width) if layout.sparse else 1
    return Size(first + sum(others), first * read + sum(others))


def _packed(members: Sequence[Member], device: str) -> Learner:
    from skewtune_trainables.models.networks.mlp.learner import PackedLearner
    from skewtune_trainables.nn.looped import SoloNetwork

    if needs_loop(members[0].config):
        return OneByOne({member: SoloNetwork(member, device) for member in members})
    return PackedLearner(members, device)


def _predictor(module: Any) -> MlpPredictor:
    *hidden, last = module.layers
    return as_predictor([(layer.weight, layer.bias) for layer in hidden], last)


def as_predictor(hidden: Sequence[tuple[Any, Any]], head: Any) -> MlpPredictor:
    """From each hidden layer's `[in, out]` weight and its bias, and any classifier."""
    from torch import nn

    from skewtune_trainables.nn.heads import Cosine
    from skewtune_trainables.nn.tensors import to_array

    if is_cosine := isinstance(head, Cosine):
        last = head.directions, head.weight.new_zeros(head.weight.shape[1])
    else:
        last = head.weight.T if isinstance(head, nn.Linear) else head.weight, head.bias
    weights, biases = (tuple(map(to_array, each)) for each in zip(*hidden, last, strict=True))
    return MlpPredictor(weights, biases, is_cosine)


MLP = Network(
    "mlp",
    "Dense ReLU layers of the widths in `hidden`. Images are flattened.",
    _build,
    _size,
    settings={"hidden": HIDDEN},
    reads_init=True,
    to_shrink="fewer 'hidden' units",
    dense_layers=lambda config: config.hidden,
    packed=_packed,
    predictor=_predictor,
)
