"""The MLPs of a pack, with their backward pass written out. A step allocates nothing.

A layer's inputs end in a column of ones, so that its bias is the last row of its weights. The
network's outputs have their rows last in memory, where sums over a few classes are far quicker.
"""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import torch
from torch import Tensor

from skewtune_trainables.models.networks.mlp.blocks import Blocks
from skewtune_trainables.models.networks.mlp.launchers import Work
from skewtune_trainables.models.networks.mlp.products import Product, takes_onednn

relu_backward = torch.ops.aten.threshold_backward.grad_input


def weight_blocks(members: int, widths: Sequence[int], device: str) -> Blocks:
    """The longer side of each layer lies last, which multiplies faster."""
    shapes = [(members, *sorted((fan_in + 1, fan_out))) for fan_in, fan_out in pairwise(widths)]
    return Blocks(shapes, device)


def by_layer(weights: Blocks, widths: Sequence[int]) -> list[Tensor]:
    """`[M, in + 1, out]` each."""
    pairs = zip(weights.blocks, widths[:-1], strict=True)
    return [block if block.shape[1] == fan_in + 1 else block.mT for block, fan_in in pairs]


class Forward:
    """Fill the first of `inputs`, call it, and read the last of `outputs`."""

    def __init__(self, weights: Sequence[Tensor], batch: int) -> None:
        self.weights = weights
        self.inputs = [layer.new_ones(len(layer), batch, layer.shape[1]) for layer in weights]
        """`[M, B, in + 1]` each."""
        *hidden, last = weights
        self.outputs = [layer.new_zeros(len(layer), batch, layer.shape[2]) for layer in hidden]
        """`[M, B, out]` each, before any ReLU."""
        self.outputs.append(last.new_zeros(len(last), last.shape[2], batch).mT)
        self._calls: list[Work] = []
        for depth, factors in enumerate(zip(self.inputs, weights, self.outputs, strict=True)):
            self._calls.append(Product(*factors).write)
            if depth < len(hidden):
                above = self.inputs[depth + 1][..., :-1]
                self._calls.append(partial(torch.clamp_min, self.outputs[depth], 0, out=above))

    def __call__(self) -> None:
        for call in self._calls:
            call()


class Backward:
    """It puts the loss's gradient by each of a pass's `outputs` in their place, given the last."""

    def __init__(self, forward: Forward, gradients: Sequence[Tensor]) -> None:
        errors = forward.outputs
        self.gradients = [
            Product(inputs.mT, own, gradient)
            for inputs, own, gradient in zip(forward.inputs, errors, gradients, strict=True)
        ]
        """By each layer's weights, once this has been called."""
        self._calls: list[Work] = []
        for depth in range(len(errors) - 1, 0, -1):
            above, below, weights = errors[depth], errors[depth - 1], forward.weights[depth]
            if takes_onednn(above, weights.shape[1]):
                carried = below.new_zeros(*below.shape[:2], weights.shape[1])
            else:
                carried, weights = below, weights[:, :-1]
            units = slice(below.shape[2])
            activations = forward.inputs[depth][..., units]
            self._calls += [
                Product(above, weights.mT, carried).write,
                partial(relu_backward, carried[..., units], activations, 0, grad_input=below),
            ]

    def __call__(self) -> None:
        for call in self._calls:
            call()
