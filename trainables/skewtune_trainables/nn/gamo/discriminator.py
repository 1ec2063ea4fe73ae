"""The player that tells real rows from generated ones, given their class."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor
from torch.nn import functional

from skewtune_trainables.api import Member
from skewtune_trainables.nn.gamo.player import Player, dense_layer, packed
from skewtune_trainables.nn.gamo.rows import Rows, affine
from skewtune_trainables.nn.gamo.sizes import DISCRIMINATOR
from skewtune_trainables.seeds import derive_seed

LEAK = 0.1


class Discriminator(Player):
    def __init__(self, members: Sequence[Member], widths: Sequence[int], device: str) -> None:
        super().__init__(packed(map(_first_weights, members, widths), device))

    def __call__(self, rows: Rows, one_hot: Tensor) -> Tensor:
        """`[members, rows, 1]`: the log odds that each is a real row of its class."""
        of_rows, of_classes, bias, *above = self.weights
        hidden = affine(torch.baddbmm(bias, one_hot, of_classes), rows, of_rows)
        for weight, bias in zip(above[::2], above[1::2], strict=True):
            hidden = torch.baddbmm(bias, functional.leaky_relu_(hidden, LEAK), weight)
        return hidden


def _first_weights(member: Member, width: int) -> list[Tensor]:
    random = torch.Generator().manual_seed(derive_seed(member.seed, "discriminator"))
    layers = pairwise((width + member.data.layout.classes, *DISCRIMINATOR, 1))
    first, *others = (part for ends in layers for part in dense_layer(*ends, random))
    return [first[:width], first[width:], *others]
