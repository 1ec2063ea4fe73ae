"""The player that turns noise and a class into a convex mix of that class's training rows.

The two generators give the same samples, and differ in the data on which they are quick.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from skewtune_trainables.api import Member
from skewtune_trainables.nn.gamo.players import Player, dense_layer, packed
from skewtune_trainables.nn.gamo.rows import Rows, SparseMixes, Supply, stacked
from skewtune_trainables.nn.gamo.sizes import NOISE, TRUNK, mixed_counts
from skewtune_trainables.nn.tensors import SCORED_AT_ONCE
from skewtune_trainables.seeds import derive_seed

PARTS_OF_A_LAYER = 4
"""In the trunk: weight and bias, then batch norm's scale and shift."""
TRUNK_PARTS = PARTS_OF_A_LAYER * len(TRUNK)
MOST_MASKED_PRODUCTS = 2**17
"""For one sample. Past this, other classes' rows cost more than a call for each class does."""
SPARSE_SLOWDOWN = 4
"""Of a sparse product against a dense one, for each multiplication."""


def mixes_by_class(member: Member) -> bool:
    """If so, a pack's members must share one fold."""
    layout, rows = member.data.layout, sum(mixed_counts(member.data.class_counts.tolist()))
    if layout.sparse or not rows:
        return False
    products = rows * (layout.width + TRUNK[-1])
    return member.config.network == "cnn" or products > MOST_MASKED_PRODUCTS


class MaskedGenerator(Player):
    """All classes and folds in one product, with the rows of other classes masked out."""

    def __init__(self, members: Sequence[Member], supplies: Sequence[Supply], device: str) -> None:
        """A supply for each member."""
        super().__init__(packed(map(_first_weights, members), device))
        pairs = [(supply, np.concatenate(supply.mixed_rows)) for supply in supplies]
        labels = [torch.from_numpy(supply.data.train_labels[own])[None] for supply, own in pairs]
        self._labels = stacked(labels, fill=-1).to(device)
        rows = [supply.rows(own) for supply, own in pairs]
        self._rows = rows[0].coalesce() if rows[0].is_sparse else stacked(rows)

    def __call__(self, noise: Tensor, labels: Tensor, one_hot: Tensor, drawn: list[int]) -> Rows:
        """`[members, samples, width]`, from `[members, samples]` classes."""
        weight, bias = self.weights[TRUNK_PARTS:]
        logits = torch.baddbmm(bias, _codes(self.weights, noise, one_hot), weight)
        shares = logits.masked_fill(labels[..., None] != self._labels, -torch.inf).softmax(-1)
        if not self._rows.is_sparse:
            return torch.bmm(shares, self._rows)
        samples = SparseMixes(shares, self._rows)
        terms, dense_terms = len(self._rows.values()), labels.shape[1] * self._rows.shape[1]
        return samples if SPARSE_SLOWDOWN * terms < dense_terms else samples.to_dense()

    def keep(self, positions: list[int]) -> None:
        super().keep(positions)
        self._labels, self._rows = self._labels[positions], self._rows[positions]


class ClassGenerator(Player):
    """A class at a time, on one fold. It mixes what `body` makes of the rows, if there is one."""

    def __init__(
        self, members: Sequence[Member], supply: Supply, body: nn.Module | None, device: str
    ) -> None:
        *trunk, weight, bias = packed(map(_first_weights, members), device)
        rows = [len(own) for own in supply.mixed_rows]
        heads = zip(weight.split(rows, 2), bias.split(rows, 2), strict=True)
        super().__init__([*trunk, *(part.contiguous() for head in heads for part in head)])
        self._inputs, self._body = supply.mixed_inputs, body
        self._features: dict[int, Tensor] = {}
        self._uses: dict[int, int] = {}

    def __call__(self, noise: Tensor, labels: Tensor, one_hot: Tensor, drawn: list[int]) -> Rows:
        """`[members, samples, feature width]`, of which `drawn` are of each class in turn."""
        weights, biases = self.weights[TRUNK_PARTS::2], self.weights[TRUNK_PARTS + 1 :: 2]
        mixes = [
            torch.baddbmm(biases[head], codes, weights[head]).softmax(-1)
            @ self._features_for(head, drawn[head])
            for head, codes in enumerate(_codes(self.weights, noise, one_hot).split(drawn, 1))
            if drawn[head]
        ]
        return torch.cat(mixes, 1)

    @torch.no_grad()
    def _features_for(self, head: int, samples: int) -> Tensor:
        """`[rows, feature width]`. Learnt ones are renewed at the cost of one image a sample."""
        inputs = self._inputs[head]
        if self._body is None:
            return inputs
        if head not in self._features or self._uses[head] >= len(inputs):
            features = [self._body(chunk) for chunk in inputs.split(SCORED_AT_ONCE)]
            self._features[head], self._uses[head] = torch.cat(features), 0
        self._uses[head] += samples
        return self._features[head]


def _codes(weights: Sequence[Tensor], noise: Tensor, one_hot: Tensor) -> Tensor:
    """The shared trunk: from `[members, samples, 100 and classes]` to 64 numbers a sample."""
    # Samples lie last, where a layer norm is each member's own batch norm.
    codes = torch.cat([noise, one_hot], -1).mT
    for start in range(0, TRUNK_PARTS, PARTS_OF_A_LAYER):
        weight, bias, scale, shift = weights[start : start + PARTS_OF_A_LAYER]
        codes = torch.baddbmm(bias, weight, codes).relu_()
        codes = torch.addcmul(shift, functional.layer_norm(codes, codes.shape[2:]), scale)
    return codes.mT


def _first_weights(member: Member) -> list[Tensor]:
    """The trunk's, then all classes' heads side by side."""
    random = torch.Generator().manual_seed(derive_seed(member.seed, "generator"))
    weights = []
    for before, after in pairwise((NOISE + member.data.layout.classes, *TRUNK)):
        weight, bias = dense_layer(before, after, random)
        weights += [weight.T, bias.T, torch.ones(after, 1), torch.zeros(after, 1)]
    rows = sum(mixed_counts(member.data.class_counts.tolist()))
    return [*weights, *dense_layer(TRUNK[-1], rows, random)]
