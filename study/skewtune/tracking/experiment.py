"""A study's experiment, on a server or in a database, and what the mirror does to its runs."""

import shutil
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from multiprocessing.pool import ThreadPool
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar
from urllib.parse import urlsplit
from urllib.request import url2pathname

import sqlalchemy
from mlflow import MlflowClient, entities
from mlflow.exceptions import MlflowException

from skewtune.common.credentials import without_credentials
from skewtune.store.directory import StudyDirectory
from skewtune.tracking.connection import REQUEST_SECONDS, is_server, server_client
from skewtune.tracking.content import Point, RunContent, SyncReport
from skewtune.tracking.internals import Tables
from skewtune.tracking.sqlite_file import create_if_missing
from skewtune.tracking.view import FIRST_TAGS

Item = TypeVar("Item")

ARTIFACTS = "mlflow-artifacts"
MODEL = "model"
PAGE_SIZE = 500
LANES = 4
"""A run takes a server three requests, so several are under way at once."""


def artifact_root(directory: StudyDirectory) -> str:
    """Where the artifacts lie if no server keeps them."""
    return (directory.path / ARTIFACTS).as_uri()


def find_or_create(client: MlflowClient, name: str, artifact_location: str | None = None) -> Any:
    if found := client.get_experiment_by_name(name):
        return found
    try:
        client.create_experiment(
            name, artifact_location, {**FIRST_TAGS, "skewtune.format_version": "1"}
        )
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
    return client.get_experiment_by_name(name)


class Experiment:
    def __init__(self, directory: StudyDirectory, tracking_uri: str, written: SyncReport) -> None:
        self.written = written
        self.checkpoint: Callable[[], None] = lambda: None
        """Called between runs. It may raise, to cut long work short."""
        self._root = artifact_root(directory)
        self._tables = self._pool = None
        if is_server(tracking_uri):
            self.client = server_client(tracking_uri)
            found = find_or_create(self.client, directory.manifest.id)
            # Unlike an executor's, these threads cannot hold up the interpreter's exit.
            self._pool = ThreadPool(LANES)
        else:
            self.client, engine = _open_database(tracking_uri)
            _warn_of_lost_registry(self.client, directory, tracking_uri, written)
            found = find_or_create(self.client, directory.manifest.id, self._root)
            self._tables = Tables(engine, found.experiment_id)
            if found.artifact_location.endswith(f"/{ARTIFACTS}"):
                self._tables.move_artifacts(ARTIFACTS, self._root)
            else:
                self._root = found.artifact_location
        self.id: str = found.experiment_id
        self.created_ms: int = found.creation_time or 0
        self._tags: dict[str, str] = found.tags
        if found.lifecycle_stage != "active":
            self.client.restore_experiment(self.id)

    def close(self) -> None:
        if self._pool:
            self._pool.close()

    def tag(self, tags: Mapping[str, str]) -> None:
        for key, value in tags.items() - self._tags.items():
            self.client.set_experiment_tag(self.id, key, value)
            self._tags[key] = value

    def each(self, action: Callable[[Item], Any], items: Sequence[Item]) -> list[Any]:
        """Does the same to several runs, up to the first error."""
        failed = threading.Event()

        def attempt(item: Item) -> Any:
            try:
                self.checkpoint()
                return None if failed.is_set() else action(item)
            except Exception:
                failed.set()
                raise

        return self._pool.map(attempt, items, 1) if self._pool else list(map(attempt, items))

    def search(
        self, condition: str, view: int = entities.ViewType.ACTIVE_ONLY
    ) -> Iterator[entities.Run]:
        token = None
        while True:
            page = self.client.search_runs([self.id], condition, view, PAGE_SIZE, page_token=token)
            yield from page
            if not (token := page.token):
                return
            self.checkpoint()

    def models(self, run_id: str, name: str = MODEL) -> list[entities.LoggedModel]:
        """The one that makes `runs:/<run>/<name>` an address, if the run has it."""
        condition = f"source_run_id = '{run_id}' AND name = '{name}'"
        return self.client.search_logged_models([self.id], condition)

    def create(self, run: RunContent) -> entities.Run:
        """With its name and tags alone."""
        return self.client.create_run(self.id, run.started_ms, run.tags, run.name)

    def add(self, runs: Sequence[RunContent]) -> list[str]:
        """Writes whole runs, and returns their ids."""
        self.checkpoint()
        if runs and self._tables and self._tables.can_insert:
            return self._tables.insert(runs, self._root)
        return self.each(
            lambda run: self.fill(self.create(run).info.run_id, replace(run, tags={})), runs
        )

    def fill(self, run_id: str, run: RunContent) -> str:
        """Adds to a run, and ends it last if the content says so: one that has ended is whole."""
        self.log(run_id, run.params, run.points, run.tags, run.started_ms)
        if run.state != "RUNNING":
            self.client.set_terminated(run_id, run.state, run.ended_ms)
        return run_id

    def log(
        self,
        run_id: str,
        params: Mapping[str, str] = {},
        points: Sequence[Point] = (),
        tags: Mapping[str, str] = {},
        since_ms: int = 0,
    ) -> None:
        """A point that is logged again, with the same timestamp, counts once."""
        self.client.log_batch(
            run_id,
            [entities.Metric(key, value, since_ms + step, step) for key, value, step in points],
            [entities.Param(*pair) for pair in params.items()],
            [entities.RunTag(*pair) for pair in tags.items()],
            synchronous=True,
        )

    def discard(self, run_ids: Sequence[str], running: bool = True) -> None:
        if running:  # A deleted run keeps its state for good.
            self.each(lambda run_id: self.client.set_terminated(run_id, "KILLED"), run_ids)
        self.each(self.client.delete_run, run_ids)
        self.written.deleted += len(run_ids)

    def file_names(self, run: entities.RunInfo) -> set[str]:
        return {file.path for file in self.client.list_artifacts(run.run_id)}

    def upload(self, owner: entities.RunInfo | entities.LoggedModel, folder: Path) -> None:
        """Adds the folder's files to a run's or a model's artifacts."""
        uri = owner.artifact_uri if isinstance(owner, entities.RunInfo) else owner.artifact_location
        location = urlsplit(uri)
        if location.scheme == "file":  # The client remembers the place from before a move.
            shutil.copytree(folder, url2pathname(location.path), dirs_exist_ok=True)
        elif isinstance(owner, entities.RunInfo):
            self.client.log_artifacts(owner.run_id, str(folder))
        else:
            self.client.log_model_artifacts(owner.model_id, str(folder))

    def upload_files(self, run: entities.RunInfo, files: Mapping[str, str | bytes]) -> None:
        with TemporaryDirectory() as folder:
            for name, content in files.items():
                Path(folder, name).write_bytes(
                    content.encode() if isinstance(content, str) else content
                )
            self.upload(run, Path(folder))


def _warn_of_lost_registry(
    client: MlflowClient, directory: StudyDirectory, tracking_uri: str, written: SyncReport
) -> None:
    """Artifacts that no experiment owns are what a deleted database leaves behind."""
    if (
        without_credentials(tracking_uri) == directory.tracking_uri
        and (directory.path / ARTIFACTS).exists()
        and not client.get_experiment_by_name(directory.manifest.id)
    ):
        written.warn(
            "MLflow's database no longer had this study, so its runs were written anew. Any "
            "registered models, aliases and notes are lost. `skewtune export DIR --register NAME` "
            "registers a model again, perhaps under another version number."
        )


def _open_database(tracking_uri: str) -> tuple[MlflowClient, sqlalchemy.Engine]:
    url = sqlalchemy.make_url(tracking_uri)
    if url.get_backend_name() == "sqlite" and url.database:
        create_if_missing(Path(url.database))
        # MLflow keeps one engine for each URI, so this also keeps ours apart from the caller's.
        url = url.update_query_dict({"timeout": str(REQUEST_SECONDS)})
    engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
    sqlalchemy.inspect(engine).get_table_names()  # MLflow would try a dead host for minutes.
    uri = url.render_as_string(hide_password=False)
    return MlflowClient(uri, registry_uri=uri), engine
