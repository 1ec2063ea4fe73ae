"""What goes into a round of training, and what comes out."""

from dataclasses import dataclass
from typing import Literal

from skewtune_trainables.arrays import Floats, Ints
from skewtune_trainables.config import Config
from skewtune_trainables.decisions.metrics import Objective

TrialState = Literal["complete", "pruned", "diverged"]


@dataclass(frozen=True)
class Fold:
    """Positions in the data set. Every class has rows on both sides."""

    train: Ints
    validation: Ints


@dataclass(frozen=True)
class Trial:
    number: int
    config: Config
    seed: int


@dataclass(frozen=True)
class RoundTask:
    """Configs of one search, which train on each inner fold and are pruned as one group."""

    method: str
    trials: tuple[Trial, ...]
    folds: tuple[Fold, ...]
    test_rows: Ints
    """The best config scores these. Their labels are never read."""
    classes: int
    objective: Objective
    pruning: bool
    seed: int
    """For what the round's configs share, such as the order of batches."""
    keep_model: bool


@dataclass(frozen=True)
class Curves:
    """One entry per epoch, over the pooled validation rows. Every value is finite."""

    train_loss: list[float]
    val_loss: list[float]
    val_objective: list[float]
    val_gmean: list[float]
    val_recall: list[list[float]]
    """`[epochs][classes]`."""


@dataclass(frozen=True)
class TrialOutcome:
    number: int
    state: TrialState
    curves: Curves
    best_epoch: int | None
    """The epoch that is kept, counted from 1. None if it diverged."""
    merit: float | None
    """What configs are ranked by: the objective, with ties broken. None if it diverged."""


@dataclass(frozen=True)
class RoundWinner:
    """The complete trial of highest merit; of equals, the first."""

    number: int
    validation: dict[str, float]
    """Every objective, on the pooled validation rows at the kept epoch."""
    test_scores: Floats
    """`[test rows, classes]` float32, from the very model that is stored."""
    model: bytes | None
    """`Model.to_bytes()`, if the task asked for it."""


@dataclass(frozen=True)
class RoundOutcome:
    trials: tuple[TrialOutcome, ...]
    winner: RoundWinner | None
    notes: tuple[str, ...]
    """Where the method had to do something else than usual: one sentence each."""
    seconds: float


@dataclass(frozen=True)
class DataShape:
    """What the cost of training depends on."""

    kind: Literal["table", "text", "image"]
    class_counts: tuple[int, ...]
    """Of one training fold."""
    inputs: int
    """Columns, pixels or terms."""
