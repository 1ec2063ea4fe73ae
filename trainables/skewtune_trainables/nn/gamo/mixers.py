"""From the generator's codes to samples: convex mixes of their own class's training rows.

The mixers give the same samples, and differ in the data on which they are quick.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from skewtune_trainables.api import Member
from skewtune_trainables.nn.gamo.classifiers import Classifier
from skewtune_trainables.nn.gamo.generator import Generator
from skewtune_trainables.nn.gamo.player import stacked
from skewtune_trainables.nn.gamo.rows import Rows, SparseMixes
from skewtune_trainables.nn.gamo.sizes import TRUNK, mixed_counts
from skewtune_trainables.nn.gamo.supply import Supply
from skewtune_trainables.nn.tensors import SCORED_AT_ONCE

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


class MaskedMixer:
    """All classes and folds in one product, with the rows of other classes masked out."""

    def __init__(self, supplies: Sequence[Supply], width: int, device: str) -> None:
        """A supply for each member."""
        positions = [np.concatenate(supply.mixed_rows) for supply in supplies]
        pairs = list(zip(supplies, positions, strict=True))
        labels = [torch.from_numpy(supply.data.train_labels[own])[None] for supply, own in pairs]
        self._labels = stacked(labels, fill=-1).to(device)
        rows = [supply.rows(own) for supply, own in pairs]
        self._rows = rows[0].coalesce() if rows[0].is_sparse else widened(stacked(rows), width)

    def __call__(self, generator: Generator, codes: Tensor, labels: Tensor) -> Rows:
        """From `[members, samples, 64]` codes and `[members, samples]` classes."""
        foreign = labels[..., None] != self._labels
        logits = generator.logits(0, codes)[..., : foreign.shape[2]]
        shares = logits.masked_fill(foreign, -torch.inf).softmax(-1)
        if not self._rows.is_sparse:
            return torch.bmm(shares, self._rows)
        samples = SparseMixes(shares, self._rows)
        terms, dense_terms = len(self._rows.values()), labels.shape[1] * self._rows.shape[1]
        return samples if SPARSE_SLOWDOWN * terms < dense_terms else samples.to_dense()


class ClassMixer:
    """A class at a time. It mixes the classifier's features, which for the CNN keep changing."""

    def __init__(self, supply: Supply, classifier: Classifier) -> None:
        self._supply, self._classifier = supply, classifier
        self._features: dict[int, Tensor] = {}
        self._uses: dict[int, int] = {}

    def __call__(self, generator: Generator, codes: Tensor, drawn: list[int]) -> Tensor:
        """From `[members, samples, 64]` codes, of which `drawn` are of each class in turn."""
        mixes = [
            generator.logits(head, own).softmax(-1) @ self._features_for(head, drawn[head])
            for head, own in enumerate(codes.split(drawn, 1))
            if drawn[head]
        ]
        return torch.cat(mixes, 1)

    @torch.no_grad()
    def _features_for(self, head: int, samples: int) -> Tensor:
        """`[rows, feature width]`. Learnt ones are renewed at the cost of one image a sample."""
        inputs = self._supply.mixed_inputs[head]
        if not self._classifier.learns_features:
            return inputs
        if head not in self._features or self._uses[head] >= len(inputs):
            chunks = inputs.split(SCORED_AT_ONCE)
            features = [self._classifier.features(chunk[None])[0] for chunk in chunks]
            self._features[head], self._uses[head] = torch.cat(features), 0
        self._uses[head] += samples
        return self._features[head]


def widened(rows: Tensor, width: int) -> Tensor:
    """With columns of zeros, up to the width of the pack's weights."""
    return torch.nn.functional.pad(rows, (0, width - rows.shape[-1]))
