"""The player that turns noise and a class into a softmax over that class's training rows."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor
from torch.nn import functional

from skewtune_trainables.api import Member
from skewtune_trainables.nn.gamo.player import Player, dense_layer, packed
from skewtune_trainables.nn.gamo.sizes import NOISE, TRUNK, mixed_counts
from skewtune_trainables.seeds import derive_seed

PARTS_OF_A_LAYER = 4
"""In the trunk: weight and bias, then batch norm's scale and shift."""


class Generator(Player):
    """`by_class` keeps each class's head apart. Otherwise they lie side by side, as head 0."""

    def __init__(self, members: Sequence[Member], by_class: bool, device: str) -> None:
        super().__init__(packed((_first_weights(each, by_class) for each in members), device))

    def codes(self, noise: Tensor, one_hot: Tensor) -> Tensor:
        """The shared trunk: from `[members, samples, 100 and classes]` to 64 numbers a sample."""
        # Samples lie last, where a layer norm is each member's own batch norm.
        codes = torch.cat([noise, one_hot], -1).mT
        for start in range(0, PARTS_OF_A_LAYER * len(TRUNK), PARTS_OF_A_LAYER):
            weight, bias, scale, shift = self.weights[start : start + PARTS_OF_A_LAYER]
            codes = torch.baddbmm(bias, weight, codes).relu_()
            codes = torch.addcmul(shift, functional.layer_norm(codes, codes.shape[2:]), scale)
        return codes.mT

    def logits(self, head: int, codes: Tensor) -> Tensor:
        """`[members, samples, the head's rows]`."""
        start = PARTS_OF_A_LAYER * len(TRUNK) + 2 * head
        weight, bias = self.weights[start : start + 2]
        return torch.baddbmm(bias, codes, weight)


def _first_weights(member: Member, by_class: bool) -> list[Tensor]:
    random = torch.Generator().manual_seed(derive_seed(member.seed, "generator"))
    weights = []
    for before, after in pairwise((NOISE + member.data.layout.classes, *TRUNK)):
        weight, bias = dense_layer(before, after, random)
        weights += [weight.T, bias.T, torch.ones(after, 1), torch.zeros(after, 1)]
    rows = mixed_counts(member.data.class_counts.tolist())
    weight, bias = dense_layer(TRUNK[-1], sum(rows), random)
    if not by_class:
        return [*weights, weight, bias]
    for head in zip(weight.split(rows, 1), bias.split(rows, 1), strict=True):
        weights += head
    return weights
