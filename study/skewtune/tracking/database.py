"""An MLflow store that is a database, with no server in between.

Child runs are written as rows, a round to a transaction. MLflow's own calls would build an object
for every point of a curve, which can cost as much as the training did.
"""

import secrets
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import sqlalchemy
from mlflow.store.db.utils import create_sqlalchemy_engine
from mlflow.store.tracking.dbmodels.models import (
    SqlExperiment,
    SqlLatestMetric,
    SqlLoggedModel,
    SqlMetric,
    SqlParam,
    SqlRun,
    SqlTag,
)
from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore
from mlflow.utils.mlflow_tags import MLFLOW_RUN_NAME
from sqlalchemy import bindparam

from skewtune.tracking.content import RunContent
from skewtune.tracking.experiment import ARTIFACTS, USER, Experiment
from skewtune.tracking.sqlite_file import create_if_missing

Rows = dict[Any, list[dict[str, Any]]]
"""By MLflow's model of a table."""


class DatabaseExperiment(Experiment):
    """Its artifacts lie in the study directory."""

    def __init__(self, tracking_uri: str, name: str, directory: Path) -> None:
        root = (directory / ARTIFACTS).as_uri()
        url = sqlalchemy.make_url(tracking_uri)
        if url.get_backend_name() == "sqlite" and url.database:
            create_if_missing(Path(url.database))
        store = _Store(tracking_uri, root)  # type: ignore[no-untyped-call]
        self._engine = store.engine
        super().__init__(store, tracking_uri, name, root)
        if self.artifact_root != root and self.artifact_root.endswith(f"/{ARTIFACTS}"):
            self._move_artifact_root(root)

    def close(self) -> None:
        self._engine.dispose()

    def add(self, runs: Sequence[RunContent]) -> list[str]:
        self.checkpoint()
        by_id = {_new_run_id(): run for run in runs}
        run_rows = [self._run_row(run_id, run) for run_id, run in by_id.items()]
        with self._engine.begin() as connection:
            _insert(connection, {SqlRun: run_rows, **_content_rows(by_id)})
        return list(by_id)

    def extend(self, runs: Mapping[str, RunContent]) -> None:
        self.checkpoint()
        rows = _content_rows(runs)
        with self._engine.begin() as connection:
            _delete_replaced(connection, rows)
            _insert(connection, rows)
            for run_id, run in runs.items():
                if run.state != "RUNNING":
                    ending = {"status": run.state, "end_time": run.ended_ms}
                    update = sqlalchemy.update(SqlRun).where(SqlRun.run_uuid == run_id)
                    connection.execute(update, ending)

    def _run_row(self, run_id: str, run: RunContent) -> dict[str, Any]:
        return {
            "run_uuid": run_id,
            "experiment_id": int(self.id),
            "name": run.name,
            "user_id": USER,
            "status": run.state,
            "start_time": run.started_ms,
            "end_time": run.ended_ms,
            "artifact_uri": f"{self.artifact_root}/{run_id}/artifacts",
            "source_type": "UNKNOWN",
            "source_name": "",
            "source_version": "",
            "entry_point_name": "",
        }

    def _move_artifact_root(self, root: str) -> None:
        """MLflow stores absolute paths, and has no call that changes them."""
        columns: list[Any] = [
            SqlExperiment.artifact_location,
            SqlRun.artifact_uri,
            SqlLoggedModel.artifact_location,
        ]
        with self._engine.begin() as connection:
            for column in columns:
                model = column.class_
                connection.execute(
                    sqlalchemy.update(model)
                    .where(model.experiment_id == int(self.id))
                    .values({column: sqlalchemy.func.replace(column, self.artifact_root, root)})
                )
        self.artifact_root = root


class _Store(SqlAlchemyStore):
    @classmethod
    def _get_or_create_engine(cls, db_uri: str) -> sqlalchemy.Engine:
        """MLflow would share its connections with the caller's, and try a dead host for minutes."""
        engine: sqlalchemy.Engine = create_sqlalchemy_engine(db_uri)
        return engine


def _new_run_id() -> str:
    """Ids that rise with time keep inserts at the end of each index, however large it is."""
    return f"{time.time_ns() // 1000:014x}{secrets.token_hex(9)}"


def _content_rows(runs: Mapping[str, RunContent]) -> Rows:
    rows: Rows = {SqlTag: [], SqlParam: [], SqlMetric: [], SqlLatestMetric: []}
    for run_id, run in runs.items():
        tags = {**run.tags, MLFLOW_RUN_NAME: run.name}
        for model, pairs in ((SqlTag, tags), (SqlParam, run.params)):
            rows[model] += [{"run_uuid": run_id, "key": k, "value": v} for k, v in pairs.items()]
        points = [
            {
                "run_uuid": run_id,
                "key": key,
                "value": value,
                "timestamp": timestamp,
                "step": step,
                "is_nan": False,
            }
            for key, value, timestamp, step in run.points
        ]
        rows[SqlMetric] += points
        rows[SqlLatestMetric] += {point["key"]: point for point in points}.values()
    return rows


def _insert(connection: sqlalchemy.Connection, rows: Rows) -> None:
    for model, values in rows.items():
        if values:
            connection.execute(model.__table__.insert(), values)


def _delete_replaced(connection: sqlalchemy.Connection, rows: Rows) -> None:
    for model, values in rows.items():
        if values:
            names = ["run_uuid", "key", "step"] if model is SqlMetric else ["run_uuid", "key"]
            same = [model.__table__.c[name] == bindparam(name) for name in names]
            connection.execute(model.__table__.delete().where(*same), values)
