"""What the runs hold: names, tags, params and curves. Nothing here needs MLflow."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

from skewtune.store.manifest import DatasetPlan, MethodPlan
from skewtune.store.records import RoundRecord, TrialRecord
from skewtune.tracking.metric_keys import class_keys
from skewtune_spaces import Choices, Range
from skewtune_trainables.decisions.metrics import Objective
from skewtune_trainables.round.records import Curves

RunState = Literal["RUNNING", "FINISHED", "FAILED", "KILLED"]

ROLE = "role"
"""`method` for a parent run, `config` for a child."""
PARENT = "mlflow.parentRunId"
FAMILY = "skewtune.family"
"""A digest of the data set's and the method's name, which a search filter could not quote."""
KEY = "skewtune.key"
ATTEMPT = "skewtune.attempt"

LONGEST_NAME = 250
MOST_SETTINGS_IN_NAME = 3
LONGEST_PARAM = 6000


class Point(NamedTuple):
    key: str
    value: float
    timestamp: int
    step: int


@dataclass(frozen=True)
class RunContent:
    name: str
    started_ms: int
    tags: dict[str, str]
    params: dict[str, str] = field(default_factory=dict)
    points: list[Point] = field(default_factory=list)
    state: RunState = "RUNNING"
    ended_ms: int | None = None


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


def family_digest(dataset: str, method: str) -> str:
    return digest(dataset, method)


def child_key(fold: str, number: int) -> str:
    return f"{fold}/{number}"


def as_params(params: Mapping[str, Any]) -> dict[str, str]:
    return {
        key: (value if isinstance(value, str) else json.dumps(value))[:LONGEST_PARAM]
        for key, value in params.items()
    }


@dataclass(frozen=True)
class Describer:
    """Describes the runs of one method on one data set."""

    dataset: DatasetPlan
    method: MethodPlan
    objective: Objective

    @cached_property
    def family(self) -> str:
        return family_digest(self.dataset.name, self.method.name)

    @cached_property
    def class_keys(self) -> list[str]:
        return class_keys(self.dataset.data_schema.classes)

    def parent(self, started_ms: int) -> RunContent:
        name = f"{self.method.name} on {self.dataset.name}"
        return RunContent(name[:LONGEST_NAME], started_ms, self._tags("method"))

    def child(
        self, fold: str, number: int, params: Mapping[str, Any], attempt: str, started_ms: int
    ) -> RunContent:
        """As it starts, with no curves."""
        searched = [key for key in self._searched if key in params][:MOST_SETTINGS_IN_NAME]
        settings = [f"{key}={_brief(params[key])}" for key in searched]
        name = " ".join([self.method.name, fold, f"#{number}", *settings])
        tags = {
            **self._tags("config"),
            "fold": fold,
            "trial": str(number),
            KEY: child_key(fold, number),
            ATTEMPT: attempt,
        }
        return RunContent(name[:LONGEST_NAME], started_ms, tags, as_params(params))

    def ended_child(
        self, fold: str, record: RoundRecord, trial: TrialRecord, epochs_sent: int = 0
    ) -> RunContent:
        start = self.child(fold, trial.number, trial.params, record.attempt, record.started_ms)
        points = self.curves(trial.curves, record.started_ms, epochs_sent)
        if trial.best_epoch:
            best = {
                "best_epoch": trial.best_epoch,
                f"best_val_{self.objective}": trial.curves.val_objective[trial.best_epoch - 1],
            }
            points += [Point(key, value, record.ended_ms, 0) for key, value in best.items()]
        return RunContent(
            start.name,
            start.started_ms,
            {**start.tags, "state": trial.state},
            start.params,
            points,
            "FAILED" if trial.state == "diverged" else "FINISHED",
            record.ended_ms,
        )

    def curves(self, curves: Curves, started_ms: int, epochs_sent: int = 0) -> list[Point]:
        """The timestamp is part of a point's identity, so one that is sent twice counts once."""
        series = {
            "train_loss": curves.train_loss,
            "val_loss": curves.val_loss,
            "val_gmean": curves.val_gmean,
            f"val_{self.objective}": curves.val_objective,
        }
        for label, key in enumerate(self.class_keys):
            series[f"val_recall/{key}"] = [recalls[label] for recalls in curves.val_recall]
        return [
            Point(key, value, started_ms + epoch, epoch)
            for key, values in series.items()
            for epoch, value in enumerate(values[epochs_sent:], epochs_sent + 1)
        ]

    @cached_property
    def _searched(self) -> list[str]:
        domains = self.method.space.domains()
        return [key for key, domain in domains.items() if isinstance(domain, Choices | Range)]

    def _tags(self, role: str) -> dict[str, str]:
        return {
            ROLE: role,
            "dataset": self.dataset.name,
            "method": self.method.name,
            FAMILY: self.family,
        }


def _brief(value: object) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value).replace(" ", "")
