"""A study's files among its experiment's artifacts, and what a job needs to reach the server."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from multiprocessing.pool import ThreadPool
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import unquote, urlsplit

from skewtune.tracking.connection import LANES, cause_of, mlflow_settings, server_client

FOLDER = "study"
USERNAME, PASSWORD = "MLFLOW_TRACKING_USERNAME", "MLFLOW_TRACKING_PASSWORD"
CREDENTIALS = (USERNAME, PASSWORD, "MLFLOW_TRACKING_TOKEN")


def credentials(tracking_uri: str) -> dict[str, str]:
    """This machine's, from the URI or the environment, as variables."""
    parts = urlsplit(tracking_uri)
    if parts.username:
        return {USERNAME: unquote(parts.username), PASSWORD: unquote(parts.password or "")}
    return {name: os.environ[name] for name in CREDENTIALS if os.environ.get(name)}


def server_problem(tracking_uri: str) -> str | None:
    """Why the server cannot be used from here."""
    try:
        with mlflow_settings(), _as_os_error():
            server_client(tracking_uri).search_experiments(max_results=1)
    except OSError as error:
        return str(error)
    return None


def experiment_names(tracking_uri: str, prefix: str) -> list[str]:
    """Those that start with a prefix that is safe in a path. Every failure is an OSError."""
    with mlflow_settings(), _as_os_error():
        found = server_client(tracking_uri).search_experiments(
            filter_string=f"name LIKE '{prefix}%'"
        )
    return [experiment.name for experiment in found]


@contextmanager
def study_artifacts(tracking_uri: str, study_id: str) -> Iterator["StudyArtifacts"]:
    with mlflow_settings():
        yield StudyArtifacts(tracking_uri, study_id)


class StudyArtifacts:
    """The experiment must exist before anything is written."""

    def __init__(self, tracking_uri: str, study_id: str) -> None:
        self._tracking_uri, self._study_id = tracking_uri, study_id

    def names(self) -> list[str]:
        names, folders = [], [FOLDER]
        try:
            with _as_os_error(), ThreadPool(LANES) as pool:
                while folders:
                    listings = pool.map(self._repository.list_artifacts, folders)
                    entries = [entry for listing in listings for entry in listing]
                    folders = [entry.path for entry in entries if entry.is_dir]
                    names += [entry.path for entry in entries if not entry.is_dir]
        except FileNotFoundError:
            return []
        return [name.removeprefix(f"{FOLDER}/") for name in names]

    def read(self, name: str) -> bytes:
        path = PurePosixPath(FOLDER, name)
        with TemporaryDirectory() as scratch, _as_os_error():
            try:
                return Path(self._repository.download_artifacts(str(path), scratch)).read_bytes()
            except Exception:
                # MLflow's error does not tell a missing file from a server in trouble.
                listing = self._repository.list_artifacts(str(path.parent))
                if str(path) not in [entry.path for entry in listing]:
                    raise FileNotFoundError(f"MLflow has no file {path}") from None
                raise

    def write(self, name: str, content: bytes) -> None:
        path = PurePosixPath(FOLDER, name)
        with TemporaryDirectory() as scratch, _as_os_error():
            Path(scratch, path.name).write_bytes(content)
            self._repository.log_artifact(f"{scratch}/{path.name}", str(path.parent))

    def delete(self, name: str) -> None:
        with _as_os_error():
            self._repository.delete_artifacts(f"{FOLDER}/{name}")

    @cached_property
    def _repository(self) -> Any:
        from skewtune.tracking.internals import artifact_repository

        experiment = server_client(self._tracking_uri).get_experiment_by_name(self._study_id)
        if experiment is None:
            raise FileNotFoundError(f"MLflow has no experiment {self._study_id}")
        if urlsplit(experiment.artifact_location).scheme in ("", "file"):
            raise OSError("it does not serve artifacts (start it with --serve-artifacts)")
        return artifact_repository(experiment.artifact_location, self._tracking_uri)


@contextmanager
def _as_os_error() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise
    except Exception as error:
        response = getattr(error, "response", None)
        kind = FileNotFoundError if getattr(response, "status_code", 0) == 404 else OSError
        raise kind(cause_of(error)) from None
