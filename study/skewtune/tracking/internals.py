"""All that we use of MLflow beyond its public API, each part with its reason."""

import re
import secrets
import shlex
import time
import warnings
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import sqlalchemy

from skewtune.credentials import without_credentials
from skewtune.errors import SkewtuneError
from skewtune.tracking.content import USER, RunContent

_POINT = "run_uuid key value step timestamp is_nan"
RUN_COLUMNS = {
    "runs": "run_uuid experiment_id name user_id status start_time end_time deleted_time "
    "lifecycle_stage artifact_uri source_type source_name source_version entry_point_name",
    "tags": "run_uuid key value",
    "params": "run_uuid key value",
    "metrics": _POINT,
    "latest_metrics": _POINT,
}
PATH_COLUMNS = {
    "experiments": "artifact_location",
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
    "model_versions": "storage_location source",
}


class Tables:
    """An MLflow database, written to directly."""

    def __init__(self, engine: sqlalchemy.Engine, experiment_id: str) -> None:
        self._engine, self._experiment_id = engine, int(experiment_id)
        self._metadata = sqlalchemy.MetaData()
        self._metadata.reflect(engine, only=lambda name, _: name in RUN_COLUMNS | PATH_COLUMNS)

    @property
    def can_insert(self) -> bool:
        """Not if a release of MLflow has changed the tables. Its client then writes the runs."""
        found = {name: set(table.c.keys()) for name, table in self._metadata.tables.items()}
        return all(found.get(name) == set(columns.split()) for name, columns in RUN_COLUMNS.items())

    def insert(self, runs: Sequence[RunContent], artifact_root: str) -> list[str]:
        """Writes whole runs in one transaction, and returns their ids.

        A run of 30 epochs costs 4 ms of CPU time this way, and 75 ms through the client. For the
        768 runs of a default study that is 3 s against 58 s, beside 95 s on each of two cores.
        """
        rows: dict[str, list[dict[str, Any]]] = defaultdict(list)
        # Ids that rise with time keep inserts at the end of each index, however large it is.
        run_ids = [f"{time.time_ns() // 1000:014x}{secrets.token_hex(9)}" for _ in runs]
        for run_id, run in zip(run_ids, runs, strict=True):
            rows["runs"].append(self._run_row(run_id, run, artifact_root))
            tags = {**run.tags, "mlflow.runName": run.name}
            for name, pairs in (("tags", tags), ("params", run.params)):
                rows[name] += [{"run_uuid": run_id, "key": k, "value": v} for k, v in pairs.items()]
            points = [
                {"run_uuid": run_id, "timestamp": run.started_ms + p.step, "is_nan": False}
                | p._asdict()
                for p in run.points
            ]
            rows["metrics"] += points
            rows["latest_metrics"] += {point["key"]: point for point in points}.values()
        with self._engine.begin() as connection:
            for name in filter(rows.get, RUN_COLUMNS):
                connection.execute(self._metadata.tables[name].insert(), rows[name])
        return run_ids

    def move_artifacts(self, folder: str, root: str) -> None:
        """Points what lay in any `folder` at `root`. No call of MLflow's changes a stored path."""
        tables = self._metadata.tables
        runs = tables["runs"].c
        own_runs = sqlalchemy.select(runs.run_uuid).where(runs.experiment_id == self._experiment_id)
        with self._engine.begin() as connection:
            for name, columns in PATH_COLUMNS.items():
                table = tables[name]
                own = (
                    table.c.run_id.in_(own_runs)
                    if name == "model_versions"
                    else table.c.experiment_id == self._experiment_id
                )
                for column in (table.c[key] for key in columns.split()):
                    paths = connection.scalars(sqlalchemy.select(column).where(own))
                    found = (re.match(f"file:.*/{folder}(?=/|$)", path or "") for path in paths)
                    for old in {match[0] for match in found if match} - {root}:
                        moved = sqlalchemy.func.replace(column, old, root)
                        there = column.startswith(old, autoescape=True)
                        connection.execute(table.update().where(own, there).values({column: moved}))

    def _run_row(self, run_id: str, run: RunContent, artifact_root: str) -> dict[str, Any]:
        return {
            "run_uuid": run_id,
            "experiment_id": self._experiment_id,
            "name": run.name,
            "user_id": USER,
            "status": run.state,
            "start_time": run.started_ms,
            "end_time": run.ended_ms,
            "lifecycle_stage": "active",
            "artifact_uri": f"{artifact_root}/{run_id}/artifacts",
            "source_type": "UNKNOWN",
            **dict.fromkeys(["source_name", "source_version", "entry_point_name"], ""),
        }


def artifact_repository(location: str, tracking_uri: str) -> Any:
    """The client writes only a run's or a model's files, not an experiment's own."""
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

    return get_artifact_repository(location, tracking_uri)


def web_app(tracking_uri: str, artifact_root: str) -> Any:
    """`mlflow server` keeps its chat assistant on, and starts workers that can outlive it."""
    try:
        with warnings.catch_warnings(action="ignore"):  # It uses deprecated parts of Starlette.
            from mlflow.server.fastapi_app import app
            from mlflow.server.handlers import initialize_backend_stores
        initialize_backend_stores(tracking_uri, tracking_uri, artifact_root)
    except (ImportError, TypeError):
        raise SkewtuneError(
            "skewtune cannot serve this release of MLflow. Its own command can: "
            f"mlflow server --backend-store-uri {shlex.quote(without_credentials(tracking_uri))}"
        ) from None
    return app
