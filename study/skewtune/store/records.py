"""What is kept of each finished round, and of the study's progress."""

from collections.abc import Iterable
from typing import Any, Literal

from pydantic import BaseModel

from skewtune.store.files import FORMAT_VERSION
from skewtune_trainables.round.records import Curves, TrialState

State = Literal["queued", "running", "finished", "failed", "stopped"]


class TrialRecord(BaseModel, frozen=True):
    number: int
    """From 0, within its search."""
    params: dict[str, Any]
    state: TrialState
    best_epoch: int | None
    """From 1. None if it diverged, or fits in one go and so has no learning curve."""
    merit: float | None
    curves: Curves

    @property
    def score(self) -> float | None:
        """The validation objective of what was kept. None if it diverged."""
        kept = (self.best_epoch or 1) - 1
        return None if self.state == "diverged" else self.curves.val_objective[kept]


class RoundRecord(BaseModel, frozen=True):
    format_version: int = FORMAT_VERSION
    attempt: str
    """Differs each time that a round is started."""
    started_ms: int
    ended_ms: int
    seconds: float
    device: str
    trials: tuple[TrialRecord, ...]
    winner: int | None
    """The number of its best complete trial."""
    validation: dict[str, float]
    """The winner's scores."""
    notes: tuple[str, ...]

    @property
    def first(self) -> int:
        return self.trials[0].number

    @property
    def end(self) -> int:
        return self.trials[-1].number + 1

    @property
    def best_trial(self) -> TrialRecord | None:
        return None if self.winner is None else self.trials[self.winner - self.first]


class LiveRound(BaseModel, frozen=True):
    """A round that still trains. It is never stored."""

    attempt: str
    started_ms: int
    params: dict[int, dict[str, Any]]
    curves: dict[int, Curves]
    """By trial number: the start of what the round's record will hold."""


class Status(BaseModel, frozen=True):
    format_version: int = FORMAT_VERSION
    state: State = "queued"
    trials_done: int = 0
    trials_total: int = 0
    seconds_left: float | None = None
    failures: dict[str, dict[str, str]] = {}
    """The cause, by data set and method."""
    counted_trials: dict[str, int] = {}
    """By data set, where the time limit came first: the trials that all its searches finished."""
    settled_trials: int = 0
    """Beaten rounds among this many trials have lost their scores and models."""
    error: str | None = None
    """Why the study as a whole failed."""


def best_round(rounds: Iterable[RoundRecord]) -> tuple[RoundRecord, TrialRecord] | None:
    """The winner of highest merit; of equals, the earliest."""
    winners = [(record, trial) for record in rounds if (trial := record.best_trial)]
    return max(winners, key=lambda pair: (pair[1].merit, -pair[1].number), default=None)
