"""What the runs hold: names, tags, params, curves and scores. Nothing here needs MLflow."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from skewtune.comparison import score_method
from skewtune.comparison.model import HeldOutScore, Metrics
from skewtune.results.entry import Entry
from skewtune.store.manifest import DatasetPlan, MethodPlan
from skewtune.store.records import LiveRound, RoundRecord
from skewtune.tracking.metric_keys import class_keys
from skewtune_spaces import Choices, Range
from skewtune_trainables.round.records import Curves

USER = "skewtune"
ROLE = "role"
"""`method` for a parent run, `config` for a child."""
PARENT = "mlflow.parentRunId"
METHOD_ID = "skewtune.family"
"""A digest of the data set's and the method's name, which a search filter could not quote."""
KEY = "skewtune.key"
ATTEMPT = "skewtune.attempt"
CONFIG, CONFUSION = "config.json", "confusion_matrix.json"

MOST_SETTINGS_IN_NAME = 3
LONGEST_NAME = 250
LONGEST_PARAM = 6000
LONGEST_ERROR = 2000


class Point(NamedTuple):
    key: str
    value: float
    timestamp: int
    """Part of a point's identity, so one that is sent twice counts once."""
    step: int
    """The epoch, from 1. A score has 0."""


@dataclass(frozen=True)
class RunContent:
    name: str
    started_ms: int
    tags: dict[str, str]
    params: dict[str, str] = field(default_factory=dict)
    points: list[Point] = field(default_factory=list)
    state: Literal["RUNNING", "FINISHED", "FAILED"] = "RUNNING"
    ended_ms: int | None = None
    files: dict[str, str] = field(default_factory=dict)


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


def as_params(params: Mapping[str, Any]) -> dict[str, str]:
    return {
        key: (value if isinstance(value, str) else json.dumps(value))[:LONGEST_PARAM]
        for key, value in params.items()
    }


class MethodContent:
    """Of the runs of one method on one data set."""

    def __init__(self, dataset: DatasetPlan, method: MethodPlan, objective: str) -> None:
        self.dataset, self.method, self._objective = dataset, method, objective
        self.id = digest(dataset.name, method.name)
        classes = dataset.data_schema.classes
        self._classes = dict(zip(class_keys(classes), classes, strict=True))
        domains = method.space.domains()
        self._searched = [key for key in domains if isinstance(domains[key], Choices | Range)]
        self._tags = {
            "dataset": dataset.name,
            "method": method.name,
            "mlflow.user": USER,
            METHOD_ID: self.id,
        }

    def parent(self, started_ms: int) -> RunContent:
        """As it starts."""
        name = f"{self.method.name} on {self.dataset.name}"
        return RunContent(name[:LONGEST_NAME], started_ms, {**self._tags, ROLE: "method"})

    def result(self, entry: Entry) -> RunContent:
        """What a parent gets when its method has ended."""
        if entry.error or not entry.winner:
            return RunContent("", 0, {"error": (entry.error or "")[:LONGEST_ERROR]})
        record, trial = entry.winner
        scores = {f"best_val_{name}": value for name, value in record.validation.items()}
        scores["best_epoch"] = trial.best_epoch or 0
        tags = {
            "fold": entry.exported_search.fold,
            "trial": str(trial.number),
            "evaluation": self.dataset.evaluation,
            **{f"class/{key}": name for key, name in self._classes.items() if key != name},
        }
        files = {CONFIG: json.dumps(trial.params, indent=2)}
        if test := _test_score(entry):
            scores |= self._test_scores(test)
            files[CONFUSION] = self._confusion_table(test)
            tags["mlflow.loggedArtifacts"] = json.dumps([{"path": CONFUSION, "type": "table"}])
        points = self._curves(trial.curves, record.started_ms)
        points += [Point(key, value, record.ended_ms, 0) for key, value in scores.items()]
        return RunContent("", 0, tags, as_params(trial.params), points, files=files)

    def running_children(self, fold: str, live: LiveRound) -> list[RunContent]:
        return [
            self._child(fold, live, number, live.params[number], curves)
            for number, curves in live.curves.items()
        ]

    def ended_children(self, fold: str, record: RoundRecord) -> list[RunContent]:
        children = []
        for trial in record.trials:
            child = self._child(fold, record, trial.number, trial.params, trial.curves)
            child.tags["state"] = trial.state
            if trial.best_epoch and trial.score is not None:
                best = {"best_epoch": trial.best_epoch, f"best_val_{self._objective}": trial.score}
                child.points.extend(Point(*score, record.ended_ms, 0) for score in best.items())
            failed = trial.state == "diverged"
            children.append(
                replace(child, state="FAILED" if failed else "FINISHED", ended_ms=record.ended_ms)
            )
        return children

    def _child(
        self,
        fold: str,
        round_: LiveRound | RoundRecord,
        number: int,
        params: Mapping[str, Any],
        curves: Curves,
    ) -> RunContent:
        searched = [key for key in self._searched if key in params][:MOST_SETTINGS_IN_NAME]
        settings = [f"{key}={_brief(params[key])}" for key in searched]
        name = " ".join([self.method.name, fold, f"#{number}", *settings])
        tags = {
            **self._tags,
            ROLE: "config",
            "fold": fold,
            "trial": str(number),
            KEY: f"{fold}/{number}",
            ATTEMPT: round_.attempt,
        }
        points = self._curves(curves, round_.started_ms)
        return RunContent(name[:LONGEST_NAME], round_.started_ms, tags, as_params(params), points)

    def _curves(self, curves: Curves, started_ms: int) -> list[Point]:
        series = {
            "train_loss": curves.train_loss,
            "val_loss": curves.val_loss,
            "val_gmean": curves.val_gmean,
            f"val_{self._objective}": curves.val_objective,
        }
        for label, key in enumerate(self._classes):
            series[f"val_recall/{key}"] = [recalls[label] for recalls in curves.val_recall]
        return [
            Point(key, value, started_ms + epoch, epoch)
            for key, values in series.items()
            for epoch, value in enumerate(values, 1)
        ]

    def _test_scores(self, test: HeldOutScore) -> dict[str, float]:
        scores = test.model_dump(include=Metrics.model_fields.keys() - {"objective"})
        intervals = {"gmean": test.gmean_interval, self._objective: test.objective_interval}
        for name, interval in intervals.items():
            scores[f"{name}_low"], scores[f"{name}_high"] = interval
        scores |= {f"recall/{key}": test.recall[name] for key, name in self._classes.items()}
        return {f"test_{name}": value for name, value in scores.items()}

    def _confusion_table(self, test: HeldOutScore) -> str:
        classes = self._classes.values()
        columns = ["true class", *(f"predicted {name}" for name in classes)]
        rows = [[name, *row] for name, row in zip(classes, test.confusion, strict=True)]
        return json.dumps({"columns": columns, "data": rows}, indent=2)


def _test_score(entry: Entry) -> HeldOutScore | None:
    if entry.dataset.evaluation == "none":
        return None
    settings = entry.directory.manifest.settings
    splits = entry.directory.splits(entry.dataset.name)
    return score_method(
        splits.labels,
        splits.groups,
        entry.dataset.data_schema.classes,
        entry.predictions(),
        settings.objective,
        settings.seed,
    )


def _brief(value: object) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value).replace(" ", "")
