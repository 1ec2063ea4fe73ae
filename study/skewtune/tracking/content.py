"""What the runs hold: names, tags, params, curves and scores. Nothing here needs MLflow."""

import hashlib
import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel

from skewtune.results.entry import Entry
from skewtune.results.figures import SAVED_OVER, subgroup_figures, subgroup_record
from skewtune.results.scores import HeldOutScore, Metrics, Saving, Subgroup
from skewtune.store.manifest import DatasetPlan, Manifest, MethodPlan
from skewtune.tracking.metric_keys import LONGEST_KEY, class_keys, objective_key, param_key
from skewtune.tracking.provenance import LONGEST_TAG, provenance_tags, sweep_tags, swept_params
from skewtune_spaces import Choices, Range
from skewtune_trainables.round.records import Curves, RoundRecord, TrialRecord

USER = "skewtune"
ROLE = "role"
"""`method` for a parent run, `config` for a child, `superseded` for an earlier winner's parent."""
PARENT = "mlflow.parentRunId"
METHOD_ID = "skewtune.family"
"""A digest of the data set's and the method's name, which a search filter could not quote."""
KEY = "skewtune.key"
ATTEMPT = "skewtune.attempt"
PROGRESS = "progress"
"""Its round's epoch and time left, for as long as a config's run is running."""
CONFIG, CONFUSION, SUBGROUPS = "config.json", "confusion_matrix.json", "subgroups.json"
METRICS = Metrics.model_fields.keys() - {"objective"}
TEST_METRICS = {
    *METRICS,
    *("mcc", "log_loss", "brier", "accuracy", "ece", "flagged"),
    *("many_shot", "medium_shot", "few_shot"),
}
LOSSES = ("train_loss", "val_loss")
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#882255", "#999933")
"""For the methods. MLflow would pick at random, and often twice the same."""

MOST_SETTINGS_IN_NAME = 3
MOST_SUBGROUPS_AS_METRICS = 50
"""The table holds them all."""
LONGEST_NAME = 230
LONGEST_PARAM = 6000

RunState = Literal["RUNNING", "FINISHED", "FAILED"]


class Point(NamedTuple):
    key: str
    value: float
    step: int
    """The epoch, from 1. A score has 0."""


@dataclass(frozen=True)
class RunContent:
    """A whole run, or what is to be added to one."""

    name: str = ""
    started_ms: int = 0
    tags: dict[str, str] = field(default_factory=dict)
    params: dict[str, str] = field(default_factory=dict)
    points: list[Point] = field(default_factory=list)
    state: RunState = "RUNNING"
    seconds: float = 0
    """Of training. Time in the queue, and between two runs of the study, is no part of it."""
    files: dict[str, bytes] = field(default_factory=dict)

    @property
    def ended(self) -> bool:
        return self.state != "RUNNING"

    @property
    def ended_ms(self) -> int | None:
        return self.started_ms + round(1000 * self.seconds) if self.ended else None

    @property
    def epochs(self) -> int:
        return max((point.step for point in self.points), default=0)


class SyncReport(BaseModel):
    """What was written. All counts are 0 where MLflow was up to date."""

    tracking_uri: str = ""
    """With no credentials."""
    experiment: str = ""
    configs: int = 0
    """Child runs."""
    methods: int = 0
    """Parent runs."""
    models: int = 0
    reports: int = 0
    deleted: int = 0
    """Runs that no record stands behind, and parents of an earlier winner."""
    warning: str | None = None

    def warn(self, warning: str) -> None:
        if warning not in (self.warning or ""):
            self.warning = f"{self.warning}\n{warning}" if self.warning else warning


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


def as_params(params: Mapping[str, Any]) -> dict[str, str]:
    return {
        param_key(key): (value if isinstance(value, str) else json.dumps(value))[:LONGEST_PARAM]
        for key, value in params.items()
    }


class MethodContent:
    """Of the runs of one method on one data set."""

    def __init__(self, manifest: Manifest, dataset: DatasetPlan, method: MethodPlan) -> None:
        self.dataset, self.method = dataset, method
        self.id = digest(dataset.name, method.name)
        self.name = f"{method.name} on {dataset.name}"[:LONGEST_NAME]
        self.colour = COLOURS[dataset.methods.index(method) % len(COLOURS)]
        self._objective = objective_key(manifest.settings.objective)
        classes = dataset.data_schema.classes
        self._classes = dict(zip(class_keys(classes), classes, strict=True))
        domains = method.space.domains()
        self._searched = [key for key in domains if isinstance(domains[key], Choices | Range)]
        self.common_params = {
            param_key(key): "NaN"
            for other in dataset.methods
            for key, domain in other.space.domains().items()
            if _is_searched_number(domain)
        }
        self.common_params |= as_params(swept_params(manifest, dataset, method))
        """NaN marks a setting that a run lacks. MLflow would plot it at the largest value."""
        self.provenance = provenance_tags(manifest, dataset) | sweep_tags(dataset, method)
        self._tags = {
            **self.provenance,
            "dataset": dataset.name,
            "method": method.name,
            "mlflow.user": USER,
            METHOD_ID: self.id,
        }

    def parent(self, started_ms: int) -> RunContent:
        """As it starts."""
        return RunContent(self.name, started_ms, {**self._tags, ROLE: "method"})

    def ended_parent(self, entry: Entry, started_ms: int) -> RunContent:
        seconds = sum(record.seconds for rounds in entry.rounds.values() for record in rounds)
        run = replace(self.parent(started_ms), seconds=seconds)
        run.tags.update(state=entry.state, trials=str(entry.trials))
        if entry.error or not entry.winner:
            run.tags["error"] = (entry.error or "")[:LONGEST_TAG]
            return replace(run, state="FAILED")
        record, trial = entry.winner
        run.tags.update(
            {f"class/{key}": name for key, name in self._classes.items() if key != name},
            fold=entry.exported_search.fold,
            trial=str(trial.number),
            evaluation=self.dataset.evaluation,
        )
        if self.dataset.subsample:
            run.tags["subsample"] = str(self.dataset.subsample)
        if weight := self.dataset.data_schema.roles.weight:
            run.tags["weighted_by"] = weight
        run.tags[ATTEMPT] = record.attempt
        run.files[CONFIG] = json.dumps(trial.params, indent=2).encode()
        scores = {f"best_val_{k}": v for k, v in record.validation.items() if k in METRICS}
        if "objective" in record.validation:
            scores[f"best_val_{self._objective}"] = record.validation["objective"]
        if test := entry.test_score():
            scores |= self._test_scores(test)
        keys = {name: name for name in TEST_METRICS} | {"objective": self._objective}
        scores |= {f"test_{keys[n]}_sd": s.sd for n, s in entry.by_repeat().items() if n in keys}
        if test and test.confusion:
            run.files[CONFUSION] = self._confusion_table(test)
        if subgroups := entry.by_subgroup().scores:
            positive = entry.objective.classes[entry.objective.positive]
            scores |= _subgroup_scores(subgroups, positive)
            records = [subgroup_record(each, positive) for each in subgroups]
            run.files[SUBGROUPS] = _table(list(records[0]), [list(r.values()) for r in records])
            worse_off = (f"{each.column}: {each.value}" for each in subgroups if each.worse_off)
            run.tags["worse_off"] = "; ".join(worse_off)[:LONGEST_TAG] or "none"
        if tables := [{"path": name, "type": "table"} for name in run.files if name != CONFIG]:
            run.tags["mlflow.loggedArtifacts"] = json.dumps(tables)
        params = self.common_params | as_params(trial.params)
        return replace(run, params=params, points=self._points(trial, scores), state="FINISHED")

    def children(self, fold: str, round_: RoundRecord, progress: str = "") -> list[RunContent]:
        """A running trial with one point has no curve yet, and may be one that fits in one go."""
        shown = (t for t in round_.trials if t.state != "running" or len(t.curves.val_loss) > 1)
        runs = [self._child(fold, round_, trial) for trial in shown]
        news = {PROGRESS: progress, "restarts": "; ".join(map(str, round_.restarts))}
        for run in runs:
            run.tags.update({key: text[-LONGEST_TAG:] for key, text in news.items() if text})
        return runs

    def _child(self, fold: str, round_: RoundRecord, trial: TrialRecord) -> RunContent:
        searched = [key for key in self._searched if key in trial.params][:MOST_SETTINGS_IN_NAME]
        settings = [f"{key}={_brief(trial.params[key])}" for key in searched]
        name = " ".join([self.name, fold, f"#{trial.number}", *settings])[:LONGEST_NAME]
        tags = {**self._tags, ROLE: "config", "fold": fold, "trial": str(trial.number)}
        tags |= {KEY: f"{fold}/{trial.number}", ATTEMPT: round_.attempt}
        run = RunContent(
            name, round_.started_ms, tags, self.common_params | as_params(trial.params)
        )
        if trial.state == "running":
            return replace(run, points=self._curves(trial.curves))
        run.tags["state"] = trial.state
        state: RunState = "FAILED" if trial.state == "diverged" else "FINISHED"
        return replace(run, points=self._points(trial, {}), state=state, seconds=round_.seconds)

    def _points(self, trial: TrialRecord, scores: dict[str, float]) -> list[Point]:
        """Its curves and its scores. What fits in one go has no curve."""
        curves = self._curves(trial.curves)
        if trial.score is None:
            return curves
        kept = [p for p in curves if p.step == (trial.best_epoch or 1) and p.key not in LOSSES]
        scores = {f"best_{point.key}": point.value for point in kept} | scores
        if trial.best_epoch:
            scores["best_epoch"] = trial.best_epoch
        points = [Point(key, value, 0) for key, value in scores.items() if math.isfinite(value)]
        return curves + points if trial.best_epoch else points

    def _curves(self, curves: Curves) -> list[Point]:
        series = {
            "train_loss": curves.train_loss,
            "val_loss": curves.val_loss,
            "val_gmean": curves.val_gmean,
            f"val_{self._objective}": curves.val_objective,
        }
        for label, key in enumerate(self._classes):
            series[f"val_recall/{key}"] = [recalls[label] for recalls in curves.val_recall]
        for name, values in curves.own.items():
            key = param_key(name[:LONGEST_KEY])
            is_taken = key in series or key.startswith(("best_", "test_"))
            series[f"own/{key}" if is_taken else key] = [
                math.nan if x is None else x for x in values
            ]
        return [
            Point(key, value, epoch)
            for key, values in series.items()
            for epoch, value in enumerate(values, 1)
            if math.isfinite(value)
        ]

    def _test_scores(self, test: HeldOutScore) -> dict[str, float]:
        scores = test.model_dump(include=TEST_METRICS, exclude_none=True)
        scores[self._objective] = test.objective
        intervals = {"gmean": test.gmean_interval, self._objective: test.objective_interval}
        if floor := test.floor:
            scores[f"held_{floor.rate}"] = floor.value
            intervals[f"held_{floor.rate}"] = floor.interval
        for name, interval in intervals.items():
            scores[f"{name}_low"], scores[f"{name}_high"] = interval
        for name in ("none", "all") if test.savings else ():
            scores |= saving_scores(name, (test.savings or {})[name])
        for rate in ("recall", "precision"):
            values = getattr(test, rate)
            scores |= {f"{rate}/{key}": values[name] for key, name in self._classes.items()}
        return {f"test_{name}": value for name, value in scores.items()}

    def _confusion_table(self, test: HeldOutScore) -> bytes:
        classes = self._classes.values()
        columns = ["true class", *(f"predicted {name}" for name in classes)]
        counts: Sequence[Sequence[float]] = test.confusion
        rows = [[name, *row] for name, row in zip(classes, counts, strict=True)]
        return _table(columns, rows)


def _table(columns: list[str], rows: list[list[Any]]) -> bytes:
    return json.dumps({"columns": columns, "data": rows}, indent=2).encode()


def saving_scores(name: str, saved: Saving) -> dict[str, float]:
    key, (low, high) = SAVED_OVER + name, saved.total_interval
    return {key: saved.total, f"{key}_low": low, f"{key}_high": high}


def _subgroup_scores(subgroups: Sequence[Subgroup], positive: str) -> dict[str, float]:
    shown = subgroups[:MOST_SUBGROUPS_AS_METRICS]
    keys = class_keys([f"{each.column}/{each.value}" for each in shown])
    return {
        f"test_subgroup/{key}/{name}": found[0]
        for key, each in zip(keys, shown, strict=True)
        for name, found in subgroup_figures(each, positive).items()
        if found
    }


def _is_searched_number(domain: object) -> bool:
    if isinstance(domain, Choices):
        return all(type(choice) in (int, float) for choice in domain.choices)
    return isinstance(domain, Range)


def _brief(value: object) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value).replace(" ", "")
