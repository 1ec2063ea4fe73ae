"""The MLPs of a pack, with their backward pass written out. A step allocates nothing."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor

from skewtune_trainables.nn.packs.optimizers import Blocks


def weight_blocks(members: int, widths: Sequence[int], device: str) -> Blocks:
    """Each layer's weights and biases. The longer side lies last, which multiplies faster."""
    shapes = []
    for fan_in, fan_out in pairwise(widths):
        shapes += [(members, *sorted((fan_in, fan_out))), (members, 1, fan_out)]
    return Blocks(shapes, device)


class Layer:
    def __init__(
        self, inputs: Tensor, blocks: Sequence[Tensor], sinks: Sequence[Tensor], ones: Tensor
    ) -> None:
        stored, self.bias = blocks
        self._weight_sink, self._bias_sink = sinks
        self._ones = ones
        self.inputs = inputs
        """`[M, B, in]`."""
        self.errors = inputs.new_zeros(*inputs.shape[:2], self.bias.shape[2])
        """`[M, B, out]`: the loss's gradient by this layer's outputs."""
        transposed = inputs.shape[2] > self.bias.shape[2]
        self.weight = stored.mT if transposed else stored
        """`[M, in, out]`."""
        self.weight_back = self.weight.mT
        self._factors = (self.errors.mT, inputs) if transposed else (inputs.mT, self.errors)

    def add_gradients(self, scale: float) -> None:
        self._weight_sink.baddbmm_(*self._factors, alpha=scale)
        self._bias_sink.baddbmm_(self._ones, self.errors, alpha=scale)


class Layers:
    """Fill `inputs`, call `forward`, fill `errors`, call `backward`."""

    def __init__(self, weights: Blocks, sink: Blocks, widths: Sequence[int], batch: int) -> None:
        members = len(weights.blocks[0])
        ones = weights.flat.new_ones(members, 1, batch)
        self.layers = [
            Layer(
                ones.new_zeros(members, batch, width),
                weights.blocks[2 * depth : 2 * depth + 2],
                sink.blocks[2 * depth : 2 * depth + 2],
                ones,
            )
            for depth, width in enumerate(widths[:-1])
        ]
        self.inputs, self.errors = self.layers[0].inputs, self.layers[-1].errors
        self._neighbours = list(pairwise(self.layers))

    def forward(self, outputs: Tensor) -> None:
        """Write `[M, B, C]`."""
        for layer, above in self._neighbours:
            torch.baddbmm(layer.bias, layer.inputs, layer.weight, out=above.inputs).relu_()
        last = self.layers[-1]
        torch.baddbmm(last.bias, last.inputs, last.weight, out=outputs)

    def backward(self, scale: float) -> None:
        """Add each gradient, times `scale`, to the sink. It overwrites the hidden activations."""
        for layer, above in reversed(self._neighbours):
            torch.bmm(above.errors, above.weight_back, out=layer.errors)
            above.add_gradients(scale)
            layer.errors.mul_(above.inputs.sign_())  # ReLU's slope.
        self.layers[0].add_gradients(scale)

    def scores(self, rows: Tensor) -> Tensor:
        """`[M, any number of rows, in]` to `[M, rows, C]`."""
        for depth, layer in enumerate(self.layers):
            rows = torch.baddbmm(layer.bias, rows.relu_() if depth else rows, layer.weight)
        return rows
