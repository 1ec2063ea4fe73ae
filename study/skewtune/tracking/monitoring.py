"""Evaluations in MLflow: a run for each period, below a run whose metrics are their curves."""

import re
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime
from typing import TYPE_CHECKING, Any

from skewtune.common.errors import InputError
from skewtune.export.evaluating import Evaluation
from skewtune.tracking.connection import (
    check_address,
    failure,
    is_server,
    mlflow_settings,
    server_client,
)
from skewtune.tracking.metric_keys import class_keys
from skewtune_trainables.decisions.metrics import METRICS

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run

PARENT = "mlflow.parentRunId"
MOST_COLUMNS = 50
LONGEST_PERIOD = 100
FEWEST_DAYS_OF_A_MONTH = 15


def period_name(span: tuple[str, str] | None) -> str:
    """The month, if the rows span at least half of one, and else their first day."""
    if span is None:
        raise InputError("--period: the rows have no time, so name their period, such as 2025-03.")
    with suppress(ValueError):
        first, last = (datetime.strptime(each[:10], "%Y-%m-%d").date() for each in span)
        is_month = first.replace(day=1) == last.replace(day=1)
        is_month &= (last - first).days >= FEWEST_DAYS_OF_A_MONTH
        return first.isoformat()[: 7 if is_month else 10]
    return span[0]


def log_evaluation(evaluation: Evaluation, tracking_uri: str, period: str | None = None) -> str:
    """It replaces an earlier one of the same model and period. Returns where it is, in words."""
    period = period_name(evaluation.period) if period is None else period.strip()
    if not 0 < len(period) <= LONGEST_PERIOD:
        raise InputError(f"--period: give 1 to {LONGEST_PERIOD} characters, such as 2025-03.")
    check_address(tracking_uri)
    name = f"{evaluation.study}-monitoring"
    try:
        with mlflow_settings():
            _Monitor(_client(tracking_uri), name, evaluation.model).log(evaluation, period)
    except ModuleNotFoundError:
        raise  # A light install has no MLflow, and the command says what to install.
    except Exception as error:
        raise failure(tracking_uri, error) from None
    return f"Logged as the period {period}, in MLflow's experiment {name}."


def _client(tracking_uri: str) -> "MlflowClient":
    from mlflow import MlflowClient

    from skewtune.tracking.database import open_database

    if is_server(tracking_uri):
        return server_client(tracking_uri)
    uri, _ = open_database(tracking_uri)
    return MlflowClient(uri, registry_uri=uri)


class _Monitor:
    """The runs of one model. What replaces a run is written first, so a cut loses nothing."""

    def __init__(self, client: "MlflowClient", experiment: str, model: str) -> None:
        self._client, self._model = client, model
        found = client.get_experiment_by_name(experiment)
        self._id = found.experiment_id if found else client.create_experiment(experiment)
        if found and found.lifecycle_stage != "active":
            client.restore_experiment(self._id)

    def log(self, evaluation: Evaluation, period: str) -> None:
        tags = {"period": period, "promise": evaluation.promise or "no labels"}
        tags["mlflow.note.content"] = _code_block(evaluation.summary)
        points = {(key, 0): value for key, value in _metrics(evaluation)}
        written = self._write(self._create(period, tags), points, [period])
        periods, curves = {period: written}, []
        for run in self._runs():
            if (own := run.data.tags.get("period")) is None:
                curves.append(run.info.run_id)
            elif periods.setdefault(own, run).info.run_id != run.info.run_id:
                self._client.delete_run(run.info.run_id)
        curve = self._draw(dict(sorted(periods.items(), key=lambda p: _order(p[0]))), curves)
        for run in periods.values():
            if run.data.tags.get(PARENT) != curve:
                self._client.set_tag(run.info.run_id, PARENT, curve)
        for outdated in set(curves) - {curve}:
            self._client.delete_run(outdated)

    def _draw(self, periods: dict[str, "Run"], curves: list[str]) -> str:
        """MLflow cannot take a point back, so a curve whose points change is made anew."""
        points = {
            (key, step): value
            for step, run in enumerate(periods.values(), 1)
            for key, value in run.data.metrics.items()
        }
        drawn = self._points(curves[0]) if curves else {}
        if curves and drawn.items() <= points.items():
            curve, points = curves[0], {at: v for at, v in points.items() if at not in drawn}
        else:
            curve = self._create(f"model {self._model}", {})
        steps = "\n".join(f"step {step}: {name}" for step, name in enumerate(periods, 1))
        self._client.set_tag(curve, "mlflow.note.content", _code_block(steps))
        self._write(curve, points, ["", *periods])
        return curve

    def _runs(self) -> Iterator["Run"]:
        """Newest first."""
        condition, token = f"tags.model = '{self._model}'", None
        while True:
            page = self._client.search_runs([self._id], condition, page_token=token)
            yield from page
            if not (token := page.token):
                return

    def _points(self, run_id: str) -> dict[tuple[str, int], float]:
        keys = self._client.get_run(run_id).data.metrics
        histories = (self._client.get_metric_history(run_id, key) for key in keys)
        return {(each.key, each.step): each.value for history in histories for each in history}

    def _create(self, name: str, tags: dict[str, str]) -> str:
        run = self._client.create_run(self._id, tags={"model": self._model, **tags}, run_name=name)
        return str(run.info.run_id)

    def _write(
        self, run_id: str, points: dict[tuple[str, int], float], by_step: list[str]
    ) -> "Run":
        from mlflow.entities import Metric

        times = list(map(_milliseconds, by_step))
        metrics = [Metric(key, value, times[step], step) for (key, step), value in points.items()]
        self._client.log_batch(run_id, metrics, synchronous=True)
        self._client.set_terminated(run_id)
        return self._client.get_run(run_id)


def _metrics(evaluation: Evaluation) -> Iterator[tuple[str, float]]:
    figures: dict[str, Any] = {
        "rows": evaluation.rows,
        "flagged_share": evaluation.flagged_share,
        "positive_share": evaluation.positive_share,
        "expected_objective": evaluation.expected_objective,
        "broken": evaluation.promise and evaluation.promise == "broken",
    }
    if test := evaluation.test:
        figures |= test.model_dump(include={"objective", "mcc", "log_loss", "brier", *METRICS})
        figures["objective_low"], figures["objective_high"] = test.objective_interval
        figures["recall"] = test.recall[evaluation.positive]
        figures["precision"] = test.precision[evaluation.positive]
    if evaluation.baseline:
        figures["baseline_objective"] = evaluation.baseline.test.objective
    if drift := evaluation.drift:
        figures["drifted_columns"] = sum(each.drifted for each in drift)
        keys = class_keys(columns := sorted(each.column for each in drift))
        key_of = dict(zip(columns, keys, strict=True))
        figures |= {f"drift/{key_of[each.column]}": each.score for each in drift[:MOST_COLUMNS]}
    return ((key, float(value)) for key, value in figures.items() if value is not None)


def _order(period: str) -> list[tuple[int, str]]:
    """Week 10 follows week 9."""
    return [(int(number or -1), text) for number, text in re.findall(r"([0-9]+)|([^0-9]+)", period)]


def _milliseconds(period: str) -> int:
    """Its start if it is a date, so that MLflow's time axis is the calendar. Else now."""
    with suppress(ValueError):
        day = date.fromisoformat(f"{period}-01"[:10])
        return max(round(1000 * datetime(day.year, day.month, day.day, tzinfo=UTC).timestamp()), 0)
    return round(1000 * time.time())


def _code_block(text: str) -> str:
    """MLflow shows a note as Markdown, and this holds users' names."""
    return "\n".join(f"    {line}" for line in text[:4000].splitlines())
