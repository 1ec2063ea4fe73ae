"""What one training fold gives a game: real batches, the generator's draws, and rows to mix."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from skewtune_trainables.arrays import Ints
from skewtune_trainables.gamo.adversaries import NOISE
from skewtune_trainables.gamo.classifiers import Classifier
from skewtune_trainables.learner import FoldData
from skewtune_trainables.seeds import derive_seed
from skewtune_trainables.tensors import SCORED_AT_ONCE, to_tensor

MOST_MIXED_ROWS = 2048
FEWEST_SAMPLES = 8
"""Batch norm needs a few."""

BALANCED = "A training fold's classes are all of one size, so GAMO had nothing to generate."
LARGE_CLASS = (
    f"A class to fill up has more than {MOST_MIXED_ROWS:,} training rows, so GAMO's generator "
    "mixed that many of them, picked at random."
)


def missing_share(data: FoldData) -> float:
    """The rows that would make all classes as large as the largest, per training row."""
    counts = data.class_counts
    return float(counts.max() * len(counts) / counts.sum() - 1)


def samples_per_step(data: FoldData, batch_size: int) -> int:
    """A batch, or half of one where few rows are missing. Their weight in the loss is exact."""
    share, batch = missing_share(data), data.batch_shape(batch_size)[1]
    if share == 0:
        return 0
    return max(FEWEST_SAMPLES, batch if share > 0.5 else math.ceil(batch / 2))


@dataclass(frozen=True)
class Draws:
    """An epoch's random choices. The first axis is the step."""

    real_rows: Ints
    """`[steps, batch]` positions in the training fold."""
    drawn: Ints
    """`[steps, heads]` samples of each class to fill up."""
    labels: Ints
    """`[steps, batch + samples]`: of the real rows, then of the samples in order of class."""
    noise: Tensor
    """`[steps, samples, 100]`."""


class Supply:
    def __init__(self, data: FoldData, batch_size: int, device: str) -> None:
        self.data, self._batch_size, self._device = data, batch_size, device
        missing = data.class_counts.max() - data.class_counts
        self._rare = np.flatnonzero(missing)
        self._chances = missing[self._rare] / max(missing.sum(), 1)
        random = np.random.default_rng(derive_seed(data.seed, "mixed rows"))
        self.mixed_rows = [
            np.sort(random.permutation(np.flatnonzero(data.train_labels == m))[:MOST_MIXED_ROWS])
            for m in self._rare
        ]
        """For each head, the training rows that it mixes."""
        self._dense = None if data.layout.sparse else to_tensor(data.train_inputs, device)
        self._features: dict[int, Tensor] = {}
        self._uses = [0] * len(self._rare)

    @property
    def notes(self) -> tuple[str, ...]:
        if not len(self._rare):
            return (BALANCED,)
        return (LARGE_CLASS,) if self.data.class_counts[self._rare].max() > MOST_MIXED_ROWS else ()

    def draw(self, epoch: int) -> Draws:
        real_rows = self.data.batches(self._batch_size, epoch)
        steps, samples = len(real_rows), samples_per_step(self.data, self._batch_size)
        random = np.random.default_rng(derive_seed(self.data.seed, "generator", epoch))
        drawn = np.zeros((steps, 0), np.int64)
        if samples:
            drawn = random.multinomial(samples, self._chances, steps)
        generated = np.tile(self._rare, steps).repeat(drawn.ravel()).reshape(steps, samples)
        noise = random.standard_normal((steps, samples, NOISE), np.float32)
        labels = np.hstack([self.data.train_labels[real_rows], generated])
        return Draws(real_rows, drawn, labels, torch.from_numpy(noise))

    def rows(self, positions: Ints) -> Tensor:
        """`[positions, width]`. Sparse rows are made dense a batch at a time."""
        if self._dense is None:
            return to_tensor(self.data.train_inputs[positions], self._device).to_dense()
        return self._dense[torch.from_numpy(positions).to(self._device, non_blocking=True)]

    def mix(self, shares: dict[int, Tensor], classifier: Classifier) -> Tensor:
        """What `Heads` gave, as `[members, samples, feature width]` convex mixes."""
        mixes = []
        for head, own in shares.items():
            if head not in self._features or self._stale(head, classifier):
                self._features[head], self._uses[head] = self._mixed_features(head, classifier), 0
            self._uses[head] += own.shape[1]
            features = self._features[head]
            if features.is_sparse:
                mixed = torch.sparse.mm(features, own.flatten(0, 1).T)
                mixes.append(mixed.T.unflatten(0, own.shape[:2]))
            else:
                mixes.append(own @ features)
        return torch.cat(mixes, 1)

    def _stale(self, head: int, classifier: Classifier) -> bool:
        """Learnt features are computed anew at the cost of about one image for each sample."""
        return classifier.learns_features and self._uses[head] >= len(self.mixed_rows[head])

    @torch.no_grad()
    def _mixed_features(self, head: int, classifier: Classifier) -> Tensor:
        """`[rows, feature width]`, or its transpose if sparse."""
        positions = self.mixed_rows[head]
        if self._dense is None:
            return to_tensor(self.data.train_inputs[positions], self._device).T.coalesce()
        chunks = self.rows(positions).split(SCORED_AT_ONCE)
        return torch.cat([classifier.features(chunk[None])[0] for chunk in chunks])

    def forget_features(self) -> None:
        self._features.clear()
