"""What a round asks of anything that trains: networks in packs, GAMO, trees.

The round owns the epochs: it pools validation scores, picks the epoch to keep, and prunes. A
learner only trains. Its randomness comes from its members' seeds, so that a member gives the same
result whichever others it trains with, and when it is trained a second time.
"""

import math
from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from skewtune_trainables.arrays import Floats, Inputs, Ints
from skewtune_trainables.config import Config
from skewtune_trainables.predictor import Predictor
from skewtune_trainables.seeds import derive_seed


@dataclass(frozen=True)
class Layout:
    """The two ends of a network."""

    width: int
    classes: int
    image: tuple[int, int, int] | None = None
    """`(channels, height, width)`, where the rows are flattened images."""
    sparse: bool = False
    """Whether the rows hold terms, and so are too wide to fill out."""


@dataclass(frozen=True, eq=False)
class FoldData:
    """An inner fold, encoded as float32 by what its training rows taught, then resampled.

    Many members share it, so nothing may write to its arrays. Labels are int64.
    """

    train_inputs: Inputs
    train_labels: Ints
    validation_inputs: Inputs
    validation_labels: Ints
    layout: Layout
    epoch_rows: int
    """The training rows of the largest fold, so that all folds take the same number of steps."""
    seed: int
    """For the order of batches."""

    @property
    def class_counts(self) -> Ints:
        """Of the training rows."""
        return np.bincount(self.train_labels, minlength=self.layout.classes)

    def batch_shape(self, batch_size: int) -> tuple[int, int]:
        """`(steps, rows of a batch)`."""
        batch = min(batch_size, self.epoch_rows)
        return math.ceil(self.epoch_rows / batch), batch

    def batches(self, batch_size: int, epoch: int) -> Ints:
        """`[steps, batch]` shuffled training rows. The first ones fill up the last batch."""
        random = np.random.default_rng(derive_seed(self.seed, epoch))
        return np.resize(random.permutation(len(self.train_labels)), self.batch_shape(batch_size))


@dataclass(frozen=True, eq=False)
class Member:
    """One config on one fold."""

    config: Config
    data: FoldData
    seed: int
    class_weights: Floats
    """`[classes]`: the method's weights, or ones, times the config's `loss_scale`."""
    logit_shift: Floats
    """`[classes]`: zeros, unless the method says otherwise."""

    @property
    def shape(self) -> Hashable:
        """Equal for members that can share a pack. Their inputs may differ a little in width."""
        config = self.config
        batches = self.data.batch_shape(config.batch_size)
        inputs = "standard" if config.encoding in ("minmax", "pooled") else config.encoding
        return config.network, config.hidden, config.optimizer, inputs, batches

    def learning_rate(self, epoch: int) -> float:
        """Epochs count from 0."""
        if self.config.schedule == "cosine":
            return self.config.lr * (1 + math.cos(math.pi * epoch / self.config.epochs)) / 2
        return self.config.lr


@dataclass(frozen=True)
class EpochResult:
    """A value that is not finite marks the member's config as diverged."""

    train_loss: float
    val_loss: float
    val_scores: Floats
    """`[validation rows, classes]`, as a snapshot would give them."""
    notes: tuple[str, ...] = ()
    """Where the learner had to do something else than usual: one sentence each."""


class Learner(Protocol):
    """Trains some members in step. All folds of a config are dropped together."""

    def train_epoch(self, epoch: int) -> Mapping[Member, EpochResult]:
        """Train each member that is left. Epochs come in order, from 0."""

    def snapshot(self, member: Member) -> Predictor:
        """The member as it is now: a copy, on the CPU, which later training leaves alone."""

    def drop(self, members: Collection[Member]) -> None:
        """Stop training these. At least one member is left."""


class Solo(Protocol):
    """Trains one member."""

    def train_epoch(self, epoch: int) -> EpochResult: ...

    def snapshot(self) -> Predictor: ...


class OneByOne:
    """The `Learner` for what does not batch."""

    def __init__(self, solos: Mapping[Member, Solo]) -> None:
        self._solos = dict(solos)

    def train_epoch(self, epoch: int) -> Mapping[Member, EpochResult]:
        return {member: solo.train_epoch(epoch) for member, solo in self._solos.items()}

    def snapshot(self, member: Member) -> Predictor:
        return self._solos[member].snapshot()

    def drop(self, members: Collection[Member]) -> None:
        for member in members:
            del self._solos[member]
