"""What the scheduler and the engine tell each other."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from skewtune_trainables.arrays import Ints
from skewtune_trainables.features import Features
from skewtune_trainables.round.records import Curves, RoundOutcome, RoundTask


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


@dataclass(frozen=True)
class Job:
    attempt: str
    dataset: str
    task: RoundTask
    needs: Needs
    module_folder: str | None
    """Where a user's own network is imported from."""
    description: dict[str, Any]
    """Plain values that say what the round trains, for Ray's dashboard and logs."""


@dataclass(frozen=True)
class Capacity:
    workers: int
    """Rounds that can run at once."""
    window: int
    """Jobs that the engine wants to hold, running or waiting."""


@dataclass(frozen=True)
class Progressed:
    attempt: str
    curves: Mapping[int, Curves]
    share: float


@dataclass(frozen=True)
class Done:
    attempt: str
    outcome: RoundOutcome
    device: str

    @property
    def metrics(self) -> dict[str, float]:
        """The winner's validation scores."""
        return self.outcome.winner.validation if self.outcome.winner else {}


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


Report = Capacity | Progressed | Done | Failed | Lost | Broken


class Engine(Protocol):
    def send(self, message: Rows | Job) -> None: ...

    def receive(self, timeout: float) -> Report | None: ...

    def close(self) -> None: ...
