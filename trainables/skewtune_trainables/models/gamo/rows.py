"""A step's rows: what a training fold supplies, and mixes of sparse rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from skewtune_trainables.api import FoldData
from skewtune_trainables.arrays import Ints
from skewtune_trainables.learner import weights_within_classes
from skewtune_trainables.models.gamo.sizes import MOST_MIXED_ROWS, NOISE, samples_per_step
from skewtune_trainables.nn.tensors import to_tensor
from skewtune_trainables.seeds import derive_seed

BALANCED = "A training fold's classes are all of one size, so GAMO had nothing to generate."
LARGE_CLASS = (
    f"A minority class has more than {MOST_MIXED_ROWS:,} training rows, so GAMO's generator used "
    "a random sample of that size."
)


@dataclass(frozen=True)
class Draws:
    """The random choices of some steps. The first axis is the step."""

    real_rows: Tensor
    """`[steps, batch]` positions in the training fold."""
    drawn: list[list[int]]
    """`[steps][classes to fill up]`: how many samples."""
    labels: Tensor
    """`[steps, batch + samples]`: of the real rows, then of the samples in order of class."""
    noise: Tensor
    """`[steps, samples, 100]`."""
    weights: Tensor | None = None
    """`[steps, batch]` of the real rows, if they have weights."""


class Supply:
    def __init__(self, data: FoldData, batch_size: int, device: str) -> None:
        self.data, self._batch_size, self._device = data, batch_size, device
        counts = data.class_counts
        self.batch = data.batch_shape(batch_size)[1]
        self.samples = samples_per_step(counts.tolist(), self.batch)
        missing = counts.max() - counts
        self._rare = np.flatnonzero(missing)
        self._chances = missing[self._rare] / max(missing.sum(), 1)
        random = np.random.default_rng(derive_seed(data.seed, "mixed rows"))
        self.mixed_rows: list[Ints] = [
            np.sort(random.permutation(np.flatnonzero(data.train_labels == m))[:MOST_MIXED_ROWS])
            for m in self._rare
        ]
        """For each class to fill up, the training rows that the generator mixes."""
        self._dense = None if data.layout.sparse else to_tensor(data.train_inputs, device)
        self.weights = weights_within_classes(data.train)
        """The game sets the classes' shares itself."""
        self.notes: tuple[str, ...] = ()
        if not self.samples:
            self.notes = (BALANCED,)
        elif counts[self._rare].max() > MOST_MIXED_ROWS:
            self.notes = (LARGE_CLASS,)

    @cached_property
    def mixed_inputs(self) -> list[Tensor]:
        """`mixed_rows` as `[rows, width]` each, in one copy for all games on this fold."""
        return [self.rows(positions) for positions in self.mixed_rows]

    def draw(self, epoch: int, steps_at_once: int) -> Iterator[Draws]:
        """The epoch in parts, which do not change what is drawn."""
        real_rows = self.data.batches(self._batch_size, epoch)
        steps = len(real_rows)
        random = np.random.default_rng(derive_seed(self.data.seed, "generator", epoch))
        drawn = np.zeros((steps, 0), np.int64)
        if self.samples:
            drawn = random.multinomial(self.samples, self._chances, steps)
        generated = np.tile(self._rare, steps).repeat(drawn.ravel()).reshape(steps, self.samples)
        labels = np.hstack([self.data.train_labels[real_rows], generated])
        positions = torch.from_numpy(real_rows).to("cpu" if self._dense is None else self._device)
        classes = torch.from_numpy(labels).to(self._device)
        weights = None
        if self.weights is not None:
            weights = to_tensor(self.weights[real_rows].astype(np.float32), self._device)
        for start in range(0, steps, steps_at_once):
            part = slice(start, start + steps_at_once)
            noise = random.standard_normal((len(drawn[part]), self.samples, NOISE), np.float32)
            on_device = torch.from_numpy(noise).to(self._device, non_blocking=True)
            own = None if weights is None else weights[part]
            yield Draws(positions[part], drawn[part].tolist(), classes[part], on_device, own)

    def rows(self, positions: Tensor | Ints) -> Tensor:
        """`[positions, width]`. Sparse rows stay sparse."""
        if self._dense is None:
            return to_tensor(self.data.train_inputs[np.asarray(positions)], self._device)
        return self._dense.index_select(0, torch.as_tensor(positions, device=self._device))


@dataclass(frozen=True)
class Rows:
    """What a player reads."""

    values: Tensor
    """`[members, rows, width + 1 + classes]`: the rows, a 1, and their one-hot class."""
    width: int
    basis: Callable[[], Tensor] | None = None
    """If so, the rows are shares of these sparse `[width, terms]` rows, in a pack of one.

    They are not multiplied out, so that a layer reads only the weights of their terms.
    """

    def filled_out(self, rows: Tensor) -> Tensor:
        """`[members, rows, width]` of these rows, as a plain network takes them."""
        return torch.sparse.mm(self.basis().T, rows[0].T).T[None] if self.basis else rows


def stacked(matrices: Sequence[Tensor], width: int = 0, fill: float = 0) -> Tensor:
    """`[members, rows, width or more]`. Folds differ a little, so smaller ones are padded."""
    height = max(len(each) for each in matrices)
    width = max(width, *(each.shape[1] for each in matrices))
    return torch.stack(
        [
            each
            if each.shape == (height, width)
            else functional.pad(each, (0, width - each.shape[1], 0, height - len(each)), value=fill)
            for each in matrices
        ]
    )
