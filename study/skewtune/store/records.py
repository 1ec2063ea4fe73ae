"""A study's progress, and the best of a search's rounds."""

from collections.abc import Iterable
from typing import Literal

from pydantic import BaseModel

from skewtune.store.files import FORMAT_VERSION, STUDY_VERSION
from skewtune_trainables.round.records import RoundRecord, TrialRecord

State = Literal["queued", "running", "finished", "failed", "stopped"]


class Status(BaseModel, frozen=True):
    format_version: int = STUDY_VERSION
    state: State = "queued"
    trials_done: int = 0
    trials_total: int = 0
    seconds_left: float | None = None
    failures: dict[str, dict[str, str]] = {}
    """The cause, by data set and method."""
    equal_trials: dict[str, int] = {}
    """By data set, where only so many trials count: those that all searches had at a time limit."""
    out_of_time: bool = False
    """The time limit came first. Each search then counts with the rounds that it has."""
    settled_trials: int = 0
    """Beaten rounds among this many trials have lost their scores and models."""
    error: str | None = None
    """Why the study as a whole failed."""


class ColumnImportance(BaseModel, frozen=True):
    column: str
    drop: float
    """Of the AUC, when the column is shuffled."""
    interval: tuple[float, float]
    gives_answer_away: bool


class Importance(BaseModel, frozen=True):
    format_version: int = FORMAT_VERSION
    attempt: str
    """Of the round whose winner it is about."""
    auc: float
    columns: tuple[ColumnImportance, ...]
    """Largest drop first."""


def best_round(rounds: Iterable[RoundRecord]) -> tuple[RoundRecord, TrialRecord] | None:
    """The winner of best score; of equals, the earliest."""
    winners = [(record, trial) for record in rounds if (trial := record.best_trial)]
    return max(winners, key=lambda pair: (pair[1].curves.best, -pair[1].number), default=None)
