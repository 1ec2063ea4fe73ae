"""A study's experiment, and the few things that the mirror does to its runs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from mlflow import entities
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from mlflow.store.tracking.abstract_store import AbstractStore
from mlflow.utils.validation import MAX_METRICS_PER_BATCH, MAX_PARAMS_TAGS_PER_BATCH

from skewtune.tracking.content import Point, RunContent, RunState
from skewtune.tracking.view import VIEW_TAGS

Item = TypeVar("Item")
Answer = TypeVar("Answer")

ARTIFACTS = "mlflow-artifacts"
USER = "skewtune"
PAGE_SIZE = 500
EXPERIMENT_TAGS = {**VIEW_TAGS, "skewtune.format_version": "1"}


def find_or_create(store: AbstractStore, name: str, artifact_root: str | None = None) -> Any:
    if found := store.get_experiment_by_name(name):
        return found
    tags = [entities.ExperimentTag(key, value) for key, value in EXPERIMENT_TAGS.items()]
    try:
        store.create_experiment(name, artifact_root, tags)
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
    return store.get_experiment_by_name(name)


class Experiment:
    """Works through MLflow's own calls, on any store."""

    def __init__(
        self, store: AbstractStore, tracking_uri: str, name: str, artifact_root: str | None = None
    ) -> None:
        self.store = store
        self.tracking_uri = tracking_uri
        self.checkpoint: Callable[[], None] = lambda: None
        """Called between runs. It may raise, to cut long work short."""
        found = find_or_create(store, name, artifact_root)
        self.id: str = found.experiment_id
        self.artifact_root: str = found.artifact_location
        if found.lifecycle_stage != "active":
            store.restore_experiment(self.id)

    def close(self) -> None:
        """Lets go of connections and threads."""

    def each(self, action: Callable[[Item], Answer], items: Sequence[Item]) -> list[Answer]:
        """Does the same to several runs."""
        answers = []
        for item in items:
            self.checkpoint()
            answers.append(action(item))
        return answers

    def search(self, condition: str) -> Iterator[entities.Run]:
        token = None
        while True:
            page = self.store.search_runs(
                [self.id], condition, entities.ViewType.ACTIVE_ONLY, PAGE_SIZE, page_token=token
            )
            yield from page
            if not (token := page.token):
                return
            self.checkpoint()

    def create(self, run: RunContent) -> entities.RunInfo:
        """With its name and tags alone."""
        tags = [entities.RunTag(key, value) for key, value in run.tags.items()]
        created: entities.Run = self.store.create_run(self.id, USER, run.started_ms, tags, run.name)
        return created.info

    def add(self, runs: Sequence[RunContent]) -> list[str]:
        """Writes whole runs, and returns their ids."""
        return self.each(self._add, runs)

    def extend(self, runs: Mapping[str, RunContent]) -> None:
        """Adds to RUNNING runs, given by id, and ends those whose content says so."""
        self.each(lambda run_id: self._fill(run_id, runs[run_id], runs[run_id].tags), list(runs))

    def log(
        self,
        run_id: str,
        params: Mapping[str, str] | None = None,
        points: Sequence[Point] = (),
        tags: Mapping[str, str] | None = None,
    ) -> None:
        """Logging the same again changes nothing."""
        metrics = [entities.Metric(*point) for point in points]
        settings = [entities.Param(key, value) for key, value in (params or {}).items()]
        labels = [entities.RunTag(key, value) for key, value in (tags or {}).items()]
        few, many = (
            MAX_PARAMS_TAGS_PER_BATCH // 2,
            MAX_METRICS_PER_BATCH - MAX_PARAMS_TAGS_PER_BATCH,
        )
        while metrics or settings or labels:
            self.store.log_batch(run_id, metrics[:many], settings[:few], labels[:few])
            del metrics[:many], settings[:few], labels[:few]

    def set_state(self, run_id: str, state: RunState, ended_ms: int | None = None) -> None:
        self.store.update_run_info(run_id, entities.RunStatus.from_string(state), ended_ms, None)

    def discard(self, run_id: str) -> None:
        """Ends it first, since a deleted run keeps its state for good."""
        self.set_state(run_id, "KILLED")
        self.store.delete_run(run_id)

    def upload(self, artifact_uri: str, folder: Path) -> None:
        """Adds the folder's files to a run's artifacts."""
        repository = get_artifact_repository(artifact_uri, tracking_uri=self.tracking_uri)
        repository.log_artifacts(str(folder))

    def _add(self, run: RunContent) -> str:
        run_id: str = self.create(run).run_id
        self._fill(run_id, run, tags={})
        return run_id

    def _fill(self, run_id: str, run: RunContent, tags: Mapping[str, str]) -> None:
        self.log(run_id, run.params, run.points, tags)
        if run.state != "RUNNING":
            self.set_state(run_id, run.state, run.ended_ms)
