"""The two players that only training needs: the generator, in two parts, and the discriminator."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor
from torch.nn import functional

from skewtune_trainables.gamo.player import Player, dense_layer
from skewtune_trainables.seeds import derive_seed

NOISE = 100
TRUNK = (256, 64)
DISCRIMINATOR = (256, 128)
LEAK = 0.1


class Trunk(Player):
    """The part of the generator that all classes share."""

    def __init__(self, classes: int, seeds: Sequence[int], device: str) -> None:
        generators = _generators(seeds, "trunk")
        weights = []
        for before, after in pairwise((NOISE + classes, *TRUNK)):
            weight, bias = dense_layer(before, after, generators)
            weights += [weight, bias, torch.ones_like(bias), torch.zeros_like(bias)]
        super().__init__((weight.to(device) for weight in weights), len(seeds))

    def __call__(self, noise: Tensor, one_hot: Tensor) -> Tensor:
        """`[members, samples, 100]` and `[members, samples, classes]` to codes of 64 each."""
        codes = torch.cat([noise, one_hot], -1)
        for layer in range(len(TRUNK)):
            weight, bias, scale, shift = self.weights[4 * layer : 4 * layer + 4]
            codes = torch.baddbmm(bias, codes, weight).relu_()
            # Batch norm for each member: every unit is normalised over the samples.
            codes = functional.layer_norm(codes.mT, codes.shape[1:2]).mT
            codes = torch.addcmul(shift, codes, scale)
        return codes


class Heads(Player):
    """For each class to fill up, a softmax over its rows. The members share one fold."""

    def __init__(self, class_rows: Sequence[int], seeds: Sequence[int], device: str) -> None:
        self._class_rows = list(class_rows)
        layer = dense_layer(TRUNK[-1], sum(class_rows), _generators(seeds, "heads"))
        super().__init__((weight.to(device) for weight in layer), len(seeds))

    def __call__(self, codes: Tensor, drawn: Sequence[int]) -> dict[int, Tensor]:
        """From codes in order of class, `[members, drawn[head], its rows]` for each head in use."""
        weights, biases = (part.split(self._class_rows, -1) for part in self.weights)
        return {
            head: torch.baddbmm(biases[head], own, weights[head]).softmax(-1)
            for head, own in enumerate(codes.split(list(drawn), 1))
            if drawn[head]
        }


class Discriminator(Player):
    def __init__(self, width: int, classes: int, seeds: Sequence[int], device: str) -> None:
        generators = _generators(seeds, "discriminator")
        layers = pairwise((width + classes, *DISCRIMINATOR, 1))
        weights = [part for ends in layers for part in dense_layer(*ends, generators)]
        super().__init__((weight.to(device) for weight in weights), len(seeds))

    def __call__(self, rows: Tensor, one_hot: Tensor) -> Tensor:
        """`[members, rows]`: the log odds that each is a real row of its class."""
        rows = torch.cat([rows, one_hot], -1)
        for layer in range(len(DISCRIMINATOR) + 1):
            weight, bias = self.weights[2 * layer : 2 * layer + 2]
            rows = torch.baddbmm(bias, functional.leaky_relu_(rows, LEAK) if layer else rows, weight)
        return rows.squeeze(-1)


def _generators(seeds: Sequence[int], purpose: str) -> list[torch.Generator]:
    return [torch.Generator().manual_seed(derive_seed(seed, purpose)) for seed in seeds]
