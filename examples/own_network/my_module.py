"""A network of your own, for `network: my_module:make_network`."""

import math

from torch import Tensor, nn


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.block = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.GELU())

    def forward(self, rows: Tensor) -> Tensor:
        return rows + self.block(rows)


def make_network(input_shape: tuple[int, ...], classes: int) -> nn.Module:
    """Takes `[rows, *input_shape]`, and gives raw outputs `[rows, classes]`.

    `input_shape` is `(encoded columns,)`, or for images `(channels, height, width)`.
    """
    return nn.Sequential(
        nn.Flatten(), nn.Linear(math.prod(input_shape), 32), Residual(32), nn.Linear(32, classes)
    )
