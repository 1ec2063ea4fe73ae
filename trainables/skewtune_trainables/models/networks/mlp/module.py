"""One MLP as a plain module: for sparse rows, and as the reference for packs."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from skewtune_trainables.nn.tensors import first_weights


class Mlp(nn.Module):
    """Weights are `[in, out]`, so that a sparse row reads only the weights of its own terms."""

    def __init__(self, widths: tuple[int, ...], init: str, seed: int) -> None:
        super().__init__()
        self.weights = nn.ParameterList(torch.empty(shape) for shape in pairwise(widths))
        self.biases = nn.ParameterList(torch.empty(width) for width in widths[1:])
        generator = torch.Generator().manual_seed(seed)
        for weight, bias in zip(self.weights, self.biases, strict=True):
            first_weights(weight, bias, len(weight), init, generator)

    def forward(self, rows: Tensor) -> Tensor:
        for layer, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            rows = torch.addmm(bias, rows.relu() if layer else rows, weight)
        return rows
