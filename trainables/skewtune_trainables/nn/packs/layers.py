"""The MLPs of a pack, with their backward pass written out. A step allocates nothing.

A layer's inputs end in a column of ones, so that its bias is the last row of its weights.
"""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor

from skewtune_trainables.nn.packs.optimizers import Blocks

relu_backward = torch.ops.aten.threshold_backward.grad_input


def weight_blocks(members: int, widths: Sequence[int], device: str) -> Blocks:
    """The longer side of each layer lies last, which multiplies faster."""
    shapes = [(members, *sorted((fan_in + 1, fan_out))) for fan_in, fan_out in pairwise(widths)]
    return Blocks(shapes, device)


class Layer:
    def __init__(self, stored: Tensor, sink: Tensor, fan_in: int, fan_out: int, batch: int) -> None:
        self._sink = sink
        self.inputs = stored.new_ones(len(stored), batch, fan_in + 1)
        self.activations = self.inputs[..., :-1]
        """`[M, B, in]`."""
        self.outputs, self.errors = stored.new_zeros(2, len(stored), batch, fan_out)
        """`[M, B, out]`: before any ReLU, and the loss's gradient by them."""
        transposed = fan_in + 1 > fan_out
        self.weights = stored.mT if transposed else stored
        """`[M, in + 1, out]`."""
        self.weights_back = self.weights[:, :-1].mT
        self._factors = (
            (self.errors.mT, self.inputs) if transposed else (self.inputs.mT, self.errors)
        )

    def add_gradient(self, scale: float) -> None:
        self._sink.baddbmm_(*self._factors, alpha=scale)


class Layers:
    """Fill `inputs`, call `forward`, fill `errors`, call `backward`, and add each's gradient."""

    def __init__(self, weights: Blocks, sink: Blocks, widths: Sequence[int], batch: int) -> None:
        parts = zip(weights.blocks, sink.blocks, pairwise(widths), strict=True)
        self.layers = [Layer(stored, own, *ends, batch) for stored, own, ends in parts]
        self.inputs, self.errors = self.layers[0].inputs, self.layers[-1].errors
        self._neighbours = list(pairwise(self.layers))

    def forward(self, outputs: Tensor) -> None:
        """Write `[M, B, C]`."""
        for layer, above in self._neighbours:
            torch.bmm(layer.inputs, layer.weights, out=layer.outputs)
            torch.clamp_min(layer.outputs, 0, out=above.activations)
        last = self.layers[-1]
        torch.bmm(last.inputs, last.weights, out=outputs)

    def backward(self) -> None:
        for layer, above in reversed(self._neighbours):
            torch.bmm(above.errors, above.weights_back, out=layer.errors)
            relu_backward(layer.errors, layer.outputs, 0, grad_input=layer.errors)

    def scores(self, rows: Tensor) -> Tensor:
        """`[M, any number of rows, in]` to `[M, rows, C]`."""
        for depth, layer in enumerate(self.layers):
            weight, bias = layer.weights[:, :-1], layer.weights[:, -1:]
            rows = torch.baddbmm(bias, rows.relu_() if depth else rows, weight)
        return rows
