"""An MLflow store that is a database, with no server in between."""

import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import sqlalchemy
from filelock import FileLock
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

from skewtune.store.files import PARTIAL_SUFFIX
from skewtune.tracking.content import RunContent
from skewtune.tracking.experiment import ARTIFACTS, USER, Experiment


class DatabaseExperiment(Experiment):
    """Its artifacts lie in the study directory."""

    def __init__(self, tracking_uri: str, name: str, directory: Path) -> None:
        root = (directory / ARTIFACTS).as_uri()
        store = _open(tracking_uri, root)
        self._engine = store.engine
        super().__init__(store, tracking_uri, name, root)
        if self.artifact_root != root and self.artifact_root.endswith(f"/{ARTIFACTS}"):
            self._move_artifact_root(root)

    def close(self) -> None:
        self._engine.dispose()

    def add(self, runs: Sequence[RunContent]) -> list[str]:
        """Writes the rows that MLflow's calls would, in one transaction.

        Those calls build an object for every point of a curve, which can cost as much as training.
        """
        self.checkpoint()
        run_ids = [uuid.uuid4().hex for _ in runs]
        rows: dict[Any, list[dict[str, Any]]] = {
            model: [] for model in (SqlRun, SqlTag, SqlParam, SqlMetric, SqlLatestMetric)
        }
        for run_id, run in zip(run_ids, runs, strict=True):
            rows[SqlRun].append(
                {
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
            )
            tags = {**run.tags, MLFLOW_RUN_NAME: run.name}
            for model, pairs in ((SqlTag, tags), (SqlParam, run.params)):
                rows[model] += [
                    {"run_uuid": run_id, "key": k, "value": v} for k, v in pairs.items()
                ]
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
        with self._engine.begin() as connection:
            for model, values in rows.items():
                if values:
                    connection.execute(model.__table__.insert(), values)
        return run_ids

    def _move_artifact_root(self, root: str) -> None:
        """MLflow stores absolute paths, and has no call that changes them."""
        with self._engine.begin() as connection:
            for column in (
                SqlExperiment.artifact_location,
                SqlRun.artifact_uri,
                SqlLoggedModel.artifact_location,
            ):
                model = column.class_
                connection.execute(
                    sqlalchemy.update(model)
                    .where(model.experiment_id == int(self.id))
                    .values({column: sqlalchemy.func.replace(column, self.artifact_root, root)})
                )
        self.artifact_root = root


def _open(uri: str, artifact_root: str) -> SqlAlchemyStore:
    url = sqlalchemy.make_url(uri)
    if url.get_backend_name() == "sqlite" and url.database:
        _create_sqlite(Path(url.database), artifact_root)
    # MLflow would go on trying a dead database for minutes.
    with sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool).connect() as connection:
        sqlalchemy.inspect(connection).has_table("runs")
    return SqlAlchemyStore(uri, artifact_root)


def _create_sqlite(path: Path, artifact_root: str) -> None:
    """Under another name first: MLflow cannot finish a schema that was left half made."""
    if path.exists():
        return
    partial = path.with_name(path.name + PARTIAL_SUFFIX)
    with FileLock(path.with_name(f".{path.name}.lock")):
        if not path.exists():
            for leftover in (partial, partial.with_name(f"{partial.name}-journal")):
                leftover.unlink(missing_ok=True)
            url = sqlalchemy.URL.create("sqlite", database=str(partial))
            SqlAlchemyStore(url.render_as_string(), artifact_root).engine.dispose()
            partial.replace(path)
