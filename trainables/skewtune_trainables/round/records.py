"""A `Round` goes in, and its `RoundRecord` comes out, which is stored as it is."""

import math
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from skewtune_trainables.arrays import Floats, Ints
from skewtune_trainables.decisions.metrics import break_ties
from skewtune_trainables.decisions.objectives import Objective

RECORD_VERSION = 2
STAND_IN_ROWS = 32

TrialState = Literal["running", "complete", "pruned", "diverged"]
"""All trials of a round are `running` until it has ended. Such a record is never stored."""


@dataclass(frozen=True)
class Fold:
    """Positions in the data set. Every class has training rows, and validation rows in some fold.

    A search's last fold may have no validation rows. It is then the refit, which alone predicts.
    """

    train: Ints
    validation: Ints

    @property
    def is_refit(self) -> bool:
        return not len(self.validation)

    @property
    def scored(self) -> Ints:
        """What a learner scores. A refit has stand-ins, so that no learner meets an empty array."""
        return self.train[:STAND_IN_ROWS] if self.is_refit else self.validation


@dataclass(frozen=True)
class Trial:
    number: int
    """From 0, within its search."""
    params: dict[str, Any]
    seed: int


@dataclass(frozen=True)
class Round:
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
    seconds: float = math.inf
    """After this long, each config ends with the epochs that it has, and with one at least."""
    sent_at: float = math.inf
    """The `time.time()` from which those seconds count, if that is before it starts."""
    subsample: int | None = None
    """The most rows of one class that a model trains on."""
    earlier: tuple[Floats, ...] = ()
    """For some configs of the search's earlier waves, the best standing up to each epoch."""
    to_beat: float = -math.inf
    """The best standing of those waves. A winner that is no better leaves no artifacts."""
    to_place: float = math.inf
    """But one that is above this standing leaves its out-of-fold scores."""
    probes: int | None = None
    """The most rows that its winner's alignment may score, where time is short."""
    threads: int = 1
    """So many of its models may train at once. The result is the same."""


@dataclass(frozen=True)
class Curves:
    """One entry per epoch, over the pooled validation rows. Every value is finite."""

    train_loss: list[float]
    val_loss: list[float]
    val_objective: list[float]
    val_gmean: list[float]
    val_recall: list[list[float]]
    """`[epochs][classes]`."""
    sign: int = 1
    """-1 where less of the objective is better."""
    val_log_loss: list[float] = field(default_factory=list)
    """Once calibrated. Where there is any, it ranks in place of the objective."""
    own: dict[str, list[float | None]] = field(default_factory=dict)
    """A loop's own numbers, each the mean of the folds that gave it. None where none did."""
    last_stage: int = 0
    """The epoch, from 0, in which a deferred recipe sets in. Once it has, no earlier one counts."""

    def standing(self, epochs: int | slice) -> Floats:
        """What epochs and configs are ranked by: the objective, with ties broken."""
        if self.val_log_loss:
            return -np.array(self.val_log_loss[epochs])
        values = self.sign * np.array(self.val_objective[epochs])
        return break_ties(values, np.array(self.val_recall[epochs]))

    @property
    def best(self) -> float:
        first = self.last_stage if len(self.val_loss) > self.last_stage else 0
        return float(self.standing(slice(first, None)).max())


@dataclass(frozen=True)
class TrialRecord:
    number: int
    params: dict[str, Any]
    state: TrialState
    best_epoch: int | None
    """From 1. None if it diverged, or fits in one go: then its curves hold one point."""
    curves: Curves

    @property
    def score(self) -> float | None:
        """The validation objective of what was kept. None if it diverged."""
        kept = (self.best_epoch or 1) - 1
        return None if self.state == "diverged" else self.curves.val_objective[kept]

    @property
    def standing(self) -> float | None:
        """What the search ranks it by."""
        return None if self.state == "diverged" else self.curves.best


@dataclass(frozen=True)
class Restart:
    cause: str
    epoch: int
    """The round went on after this one. 0 if it had no checkpoint."""

    def __str__(self) -> str:
        place = f"went on after epoch {self.epoch}" if self.epoch else "began again"
        return f"{place}, because {self.cause}"


@dataclass(frozen=True, kw_only=True)
class RoundRecord:
    format_version: int = RECORD_VERSION
    attempt: str
    """Differs each time that a round is started."""
    started_ms: int
    ended_ms: int = 0
    """When its worker trained it. Time spent waiting for one is left out."""
    seconds: float = 0.0
    """Without imports, and without the work that a restart lost."""
    device: str = "cpu"
    trials: tuple[TrialRecord, ...]
    winner: int | None = None
    """The number of its best complete trial; of equals, the first."""
    validation: dict[str, float] = field(default_factory=dict)
    """The winner's metrics, on the pooled validation rows at the kept epoch. With its `objective`
    where that is of more rows than its curves are."""
    notes: tuple[str, ...] = ()
    """Where the method had to do something else than usual: one sentence each."""
    restarts: tuple[Restart, ...] = ()
    checksums: dict[str, str] = field(default_factory=dict)
    """The SHA-256 of each file that is stored beside it, by suffix."""

    @property
    def first(self) -> int:
        return self.trials[0].number

    @property
    def end(self) -> int:
        return self.trials[-1].number + 1

    @property
    def best_trial(self) -> TrialRecord | None:
        return None if self.winner is None else self.trials[self.winner - self.first]


@dataclass(frozen=True)
class Artifacts:
    """What a round's winner leaves beside the record. Scores are `[rows, classes]` float32."""

    test_scores: Floats
    """From the very model that is stored."""
    out_of_fold: Floats
    """Of each inner fold's validation rows in turn, from that fold's model, offsets included.

    They are on the scale of the stored model.
    """
    model: bytes | None
    """The model's file, if the round asked for it."""
    untuned: Floats | None = None
    """Out-of-fold scores of a search's first config, at an epoch that no label chose."""

    @classmethod
    def of_runner_up(cls, out_of_fold: Floats) -> "Artifacts":
        return cls(out_of_fold[:0], out_of_fold, None)
