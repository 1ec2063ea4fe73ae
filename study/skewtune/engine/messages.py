"""What the scheduler and an engine tell each other."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

from skewtune.store.search import Search
from skewtune_trainables.arrays import Ints
from skewtune_trainables.own_code import Code
from skewtune_trainables.round.records import Artifacts, LiveRound, Round, RoundRecord
from skewtune_trainables.rows import Features

TRIAL_LINE = "Tune trial "
"""How the lines of the engine's log begin that give a round's params and metrics."""


@dataclass(frozen=True)
class Rows:
    """Sent once per data set, before its first job."""

    dataset: str
    features: Features
    labels: Ints


@dataclass(frozen=True)
class Needs:
    cpu: float
    threads: int
    gpu: float
    gpu_optional: bool
    """Whether to do without where the cluster has none."""
    torch: bool = True
    """Its import takes seconds, which a first model under a time limit should not wait for."""


@dataclass(frozen=True)
class Job:
    """A round, and what it takes to run it."""

    attempt: str
    search: Search
    round: Round
    needs: Needs
    code: Code

    @property
    def dataset(self) -> str:
        return self.search.dataset

    @property
    def description(self) -> dict[str, Any]:
        """Plain values that say what the round trains, for Ray's dashboard and logs."""
        trials = {str(trial.number): trial.params for trial in self.round.trials}
        return {**self.search._asdict(), "trials": trials}


@dataclass(frozen=True)
class Capacity:
    workers: int
    """Rounds that can run at once."""
    window: int
    """Jobs that the engine wants to hold, running or waiting."""


@dataclass(frozen=True)
class Started:
    """A worker has taken the job."""

    attempt: str


@dataclass(frozen=True)
class Progressed:
    attempt: str
    live: LiveRound = field(repr=False)


@dataclass(frozen=True)
class Done:
    """Tune formats every result for its debug log, on or not, so the repr is short."""

    attempt: str
    record: RoundRecord = field(repr=False)
    artifacts: Artifacts | None = field(repr=False)

    @property
    def metrics(self) -> dict[str, float]:
        """The winner's validation scores."""
        best = self.record.best_trial
        return self.record.validation | ({"objective": best.score or 0.0} if best else {})


@dataclass(frozen=True)
class Failed:
    """Training raised, and would do so again."""

    attempt: str
    cause: str
    traceback: str = ""


@dataclass(frozen=True)
class Lost:
    """The worker died."""

    attempt: str
    cause: str
    with_node: bool = False
    """If its whole node went, the round is seldom to blame."""


@dataclass(frozen=True)
class Broken:
    """The engine cannot go on."""

    cause: str


Report = Capacity | Started | Progressed | Done | Failed | Lost | Broken


class Engine(Protocol):
    def send(self, message: Rows | Job) -> None: ...

    def receive(self, timeout: float) -> Report | None: ...

    def while_busy(self, listener: Callable[[Started | Progressed], None]) -> None:
        """If `receive` itself trains, and so outlasts its timeout, it calls this meanwhile."""

    def close(self) -> None: ...
