"""All that we use of MLflow beyond its public API, each part with its reason."""

import os
import re
import secrets
import shlex
import time
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import sqlalchemy

from skewtune.common.credentials import without_credentials
from skewtune.common.errors import SkewtuneError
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


@contextmanager
def process_wide(tracking_uri: str) -> Iterator[None]:
    """A database's registry looks for a model at the process's address, not the client's.

    `set_tracking_uri` outranks the variable, and cannot be undone without losing the variable.
    """
    own = "mlflow.tracking._tracking_service.utils._tracking_uri"
    with patch.dict(os.environ, MLFLOW_TRACKING_URI=tracking_uri), patch(own, None, create=True):
        yield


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

        The client takes many times the CPU time, more for a default study than its training.
        """
        rows: dict[str, list[tuple[Any, ...]]] = defaultdict(list)
        # Ids that rise with time keep inserts at the end of each index, however large it is.
        run_ids = [f"{time.time_ns() // 1000:014x}{secrets.token_hex(9)}" for _ in runs]
        for run_id, run in zip(run_ids, runs, strict=True):
            rows["runs"].append(self._run_row(run_id, run, artifact_root))
            tags = {**run.tags, "mlflow.runName": run.name}
            for name, pairs in (("tags", tags), ("params", run.params)):
                rows[name] += [(run_id, *pair) for pair in pairs.items()]
            points = [(run_id, *p, run.started_ms + p.step, False) for p in run.points]
            rows["metrics"] += points
            rows["latest_metrics"] += {point[1]: point for point in points}.values()
        with self._engine.begin() as connection:
            for name in filter(rows.get, RUN_COLUMNS):
                self._insert(connection, name, rows[name])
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

    def _insert(
        self, connection: sqlalchemy.Connection, table: str, rows: list[tuple[Any, ...]]
    ) -> None:
        columns = RUN_COLUMNS[table].split()
        if connection.dialect.name == "sqlite":  # SQLAlchemy's binding would cost more than this.
            names, places = ", ".join(columns), ", ".join("?" * len(columns))
            connection.exec_driver_sql(f"INSERT INTO {table} ({names}) VALUES ({places})", rows)
        else:
            named = [dict(zip(columns, row, strict=True)) for row in rows]
            connection.execute(self._metadata.tables[table].insert(), named)

    def _run_row(self, run_id: str, run: RunContent, artifact_root: str) -> tuple[Any, ...]:
        times = run.started_ms, run.ended_ms, None
        place = "active", f"{artifact_root}/{run_id}/artifacts"
        source = "UNKNOWN", "", "", ""
        return run_id, self._experiment_id, run.name, USER, run.state, *times, *place, *source


@contextmanager
def unchecked_requirements() -> Iterator[None]:
    """To warn of other versions than a model pins, MLflow lists every installed package's files.

    That takes most of a second, and nobody would see the warning.
    """
    check = "mlflow.utils.environment.warn_dependency_requirement_mismatches"
    with patch(check, lambda requirements: None, create=True):
        yield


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
            "`skewtune ui` does not work with this release of MLflow. Run this instead: "
            f"mlflow server --backend-store-uri {shlex.quote(without_credentials(tracking_uri))}"
        ) from None
    return app


def server_version(tracking_uri: str, timeout: float) -> str:
    """The client does not tell it. This asks with the client's credentials and certificates."""
    from mlflow.utils.credentials import get_default_host_creds
    from mlflow.utils.rest_utils import http_request

    server = get_default_host_creds(tracking_uri)
    return str(http_request(server, "/version", "GET", max_retries=0, timeout=timeout).text).strip()
