"""A study's experiment, on a server or in a database, and what the mirror does to its runs."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from multiprocessing.pool import ThreadPool
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, LoggedModel, Metric, Param, Run, RunTag, ViewType
from mlflow.exceptions import MlflowException

from skewtune.common.credentials import without_credentials
from skewtune.store.directory import StudyDirectory
from skewtune.store.manifest import DatasetPlan
from skewtune.tracking.connection import LANES, is_server, server_client
from skewtune.tracking.content import RunContent, SyncReport
from skewtune.tracking.database import open_database
from skewtune.tracking.descriptions import DESCRIPTION, should_replace
from skewtune.tracking.internals import Tables, artifact_repository
from skewtune.tracking.provenance import dataset_input
from skewtune.tracking.view import FIRST_TAGS

ARTIFACTS = "mlflow-artifacts"
MODEL = "model"
PAGE_SIZE = 500
LOST_REGISTRY = (
    "MLflow's database no longer had this study, so its runs were written again. Any "
    "registered models, aliases and notes are lost. To register a model again, run "
    "`skewtune export DIR --register NAME`. It may get another version number."
)


def is_active(run: Run) -> bool:
    return bool(run.info.lifecycle_stage == "active")


@contextmanager
def unless_it_exists() -> Iterator[None]:
    try:
        yield
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise


def find_or_create(client: MlflowClient, name: str, artifact_location: str | None = None) -> Any:
    if found := client.get_experiment_by_name(name):
        return found
    with unless_it_exists():
        client.create_experiment(name, artifact_location, FIRST_TAGS)
    return client.get_experiment_by_name(name)


class Experiment:
    def __init__(self, directory: StudyDirectory, uri: str, written: SyncReport) -> None:
        self.directory, self.written = directory, written
        self.checkpoint: Callable[[], None] = lambda: None
        """Called between runs. It may raise, to cut long work short."""
        self._tables = None
        self._have_dataset: set[str] = set()
        name, folder = directory.manifest.id, directory.path / ARTIFACTS
        self.artifact_root = folder.as_uri()
        """Where the artifacts lie if no server keeps them."""
        if is_server(uri):
            self.client = server_client(uri)
            found = find_or_create(self.client, name)
        else:
            uri_in_use, engine = open_database(uri)
            self.client = MlflowClient(uri_in_use, registry_uri=uri_in_use)
            # Artifacts that no experiment owns are what a deleted database leaves behind.
            was_here = folder.exists() and without_credentials(uri) == directory.tracking_uri
            if was_here and not self.client.get_experiment_by_name(name):
                written.warn(LOST_REGISTRY)
            found = find_or_create(self.client, name, self.artifact_root)
            self._tables = Tables(engine, found.experiment_id)
            if found.artifact_location.endswith(f"/{ARTIFACTS}"):
                self._tables.move_artifacts(ARTIFACTS, self.artifact_root)
            else:
                self.artifact_root = found.artifact_location
        self.id: str = found.experiment_id
        self.created_ms: int = found.creation_time or 0
        self._tags: dict[str, str] = found.tags
        if found.lifecycle_stage != "active":
            self.client.restore_experiment(self.id)

    def tag(self, tags: Mapping[str, str]) -> None:
        for key, value in tags.items() - self._tags.items():
            self.client.set_experiment_tag(self.id, key, value)
            self._tags[key] = value

    def describe(self, text: str) -> None:
        """A user may have edited the description while the study ran, so it is read again."""
        if should_replace(self.client.get_experiment(self.id).tags.get(DESCRIPTION), text):
            self.client.set_experiment_tag(self.id, DESCRIPTION, text)

    def log_dataset(self, run: Run, dataset: DatasetPlan) -> None:
        run_id = run.info.run_id
        if not (run_id in self._have_dataset or (run.inputs and run.inputs.dataset_inputs)):
            self.client.log_inputs(run_id, [DatasetInput(Dataset(**dataset_input(dataset)))])
            self._have_dataset.add(run_id)

    def each(self, action: Callable[..., Any], calls: Sequence[tuple[Any, ...]]) -> list[Any]:
        """Calls it with each tuple of arguments, up to the first error."""
        failed = threading.Event()

        def attempt(arguments: tuple[Any, ...]) -> Any:
            try:
                self.checkpoint()
                return None if failed.is_set() else action(*arguments)
            except Exception:
                failed.set()
                raise

        if self._tables or len(calls) < 2:
            return list(map(attempt, calls))
        # Unlike an executor's, these threads cannot hold up the interpreter's exit.
        with ThreadPool(LANES) as pool:
            return pool.map(attempt, calls, 1)

    def search(self, condition: str, view: int = ViewType.ACTIVE_ONLY) -> Iterator[Run]:
        token = None
        while True:
            page = self.client.search_runs([self.id], condition, view, PAGE_SIZE, page_token=token)
            yield from page
            if not (token := page.token):
                return
            self.checkpoint()

    def models(self, run_id: str, name: str = MODEL) -> list[LoggedModel]:
        """The one that makes `runs:/<run>/<name>` an address, if the run has it."""
        condition = f"source_run_id = '{run_id}' AND name = '{name}'"
        return self.client.search_logged_models([self.id], condition)

    def create(self, run: RunContent) -> Run:
        """With its name and tags alone."""
        return self.client.create_run(self.id, run.started_ms, run.tags, run.name)

    def add(self, runs: Sequence[RunContent]) -> list[str]:
        """Writes whole runs, and returns their ids."""
        self.checkpoint()
        if runs and self._tables and self._tables.can_insert:
            return self._tables.insert(runs, self.artifact_root)
        return self.each(
            lambda run: self.write(self.create(run).info.run_id, replace(run, tags={})),
            [(run,) for run in runs],
        )

    def write(self, run_id: str, run: RunContent) -> str:
        """Adds to a run, and ends it last if the content says so: one that has ended is whole.

        A point that is written again, with the same timestamp, counts once.
        """
        self.client.log_batch(
            run_id,
            [Metric(key, value, run.started_ms + step, step) for key, value, step in run.points],
            [Param(*pair) for pair in run.params.items()],
            [RunTag(*pair) for pair in run.tags.items()],
            synchronous=True,
        )
        if run.ended:
            self.client.set_terminated(run_id, run.state, run.ended_ms)
        return run_id

    def discard(self, run_ids: Sequence[str], running: bool = True) -> None:
        if running:  # A deleted run keeps its state for good.
            self.each(self.client.set_terminated, [(run_id, "KILLED") for run_id in run_ids])
        self.each(self.client.delete_run, [(run_id,) for run_id in run_ids])
        self.written.deleted += len(run_ids)

    def artifacts(self, location: str) -> Any:
        """Of a run or a model. The client would remember the place from before a move."""
        return artifact_repository(location, self.client.tracking_uri)

    def file_names(self, location: str) -> set[str]:
        return {file.path for file in self.artifacts(location).list_artifacts()}

    def upload(self, location: str, files: Mapping[str, bytes]) -> None:
        with TemporaryDirectory() as folder:
            for name, content in files.items():
                Path(folder, name).write_bytes(content)
            self.artifacts(location).log_artifacts(folder)
