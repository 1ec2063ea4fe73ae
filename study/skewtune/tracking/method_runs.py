"""The runs of one method on one data set: a parent run and its child runs.

Each step writes what MLflow lacks, in such an order that the next mirror can go on from wherever
this one is cut off.
"""

import time
from dataclasses import replace
from functools import cached_property

from mlflow.entities import Run

from skewtune.results.entry import Entry
from skewtune.store.directory import StudyDirectory
from skewtune.store.manifest import Search
from skewtune.store.records import Status
from skewtune.tracking.child_runs import ChildRuns
from skewtune.tracking.content import ATTEMPT, KEY, ROLE, MethodContent, RunContent, digest
from skewtune.tracking.experiment import Experiment
from skewtune_trainables.round.records import LiveRound, RoundRecord

OUTCOME_TAGS = ("trial", ATTEMPT, "error")
"""Set before the params, which cannot change: the parent then serves this winner or none."""


class MethodRuns:
    def __init__(
        self,
        experiment: Experiment,
        directory: StudyDirectory,
        content: MethodContent,
        parents: list[Run],
    ) -> None:
        """`parents` are those that MLflow has, deleted ones too."""
        self._experiment, self._client = experiment, experiment.client
        self._directory, self.content = directory, content
        self._parents = sorted(parents, key=lambda p: (not _active(p), p.info.status == "KILLED"))
        """The first is the one in use."""
        self.ended = False
        self.version = ""
        """A digest of what the last `catch_up` found in the directory."""

    @property
    def parent(self) -> Run:
        return self._parents[0]

    def rounds(self) -> list[tuple[str, RoundRecord]]:
        searches = self.content.dataset.searches(self.content.method.name)
        return [(s.fold, record) for s in searches for record in self._directory.rounds(s)]

    def write_round(self, search: Search, first: int) -> None:
        if not self.ended:
            record = self._directory.round(search, first)
            runs = self.content.ended_children(search.fold, record)
            self._children.write(self._running_parent(record.started_ms), runs)

    def write_live(self, fold: str, live: LiveRound) -> None:
        if not self.ended:
            runs = self.content.running_children(fold, live)
            self._children.write(self._running_parent(live.started_ms), runs)

    def catch_up(self, status: Status) -> None:
        """Writes the records that MLflow lacks, and the result if the method has ended."""
        entry = Entry(self._directory, status, self.content.dataset, self.content.method)
        rounds, known = self.rounds(), self.version
        self.version = digest(entry.error, entry.wanted_trials, [r.attempt for _, r in rounds])
        self.ended = entry.state in ("finished", "failed")
        if self.version == known or not (rounds or self.ended):
            return
        started_ms = min((record.started_ms for _, record in rounds), default=_now_ms())
        result = self.content.ended_parent(entry, started_ms) if self.ended else None
        parent_id = self._parent_for(result) if result else self._any_parent(started_ms)
        keys = set()
        for fold, record in rounds:
            runs = self.content.ended_children(fold, record)
            self._children.write(parent_id, runs)
            keys |= {run.tags[KEY] for run in runs}
        self._children.move_to(parent_id)
        if result:
            self._children.keep_only(keys)
            del self._children
            self._write_result(result)
            while len(self._parents) > 1:
                self._retire(self._parents.pop())

    @cached_property
    def _children(self) -> ChildRuns:
        return ChildRuns(self._experiment, self.content)

    def _create_parent(self, run: RunContent) -> None:
        tags = {**run.tags, "mlflow.runColor": self.content.colour}
        self._parents.insert(0, self._experiment.create(replace(run, tags=tags)))

    def _any_parent(self, started_ms: int) -> str:
        if not self._parents or not _active(self.parent):
            self._create_parent(self.content.parent(started_ms))
        return str(self.parent.info.run_id)

    def _running_parent(self, started_ms: int) -> str:
        """One that holds an earlier result keeps it, and its state, until there is a new one."""
        run_id = self._any_parent(started_ms)
        if self.parent.info.status == "KILLED":
            self._client.update_run(run_id, "RUNNING")
            self._reload_parent()
        return run_id

    def _parent_for(self, result: RunContent) -> str:
        def differs(parent: Run) -> bool:
            tags = parent.data.tags
            return any(key in tags and tags[key] != result.tags.get(key) for key in OUTCOME_TAGS)

        self._parents.sort(key=differs)
        if not self._parents or differs(self.parent):
            self._create_parent(result)
        elif not _active(self.parent):  # A registered model may name it as its source.
            self._client.restore_run(self.parent.info.run_id)
        return str(self.parent.info.run_id)

    def _write_result(self, result: RunContent) -> None:
        """More trials can change the scores of a parent whose winner stays."""
        info, data, experiment = self.parent.info, self.parent.data, self._experiment
        has_curves = info.status in ("FINISHED", "FAILED")
        scores = [p for p in result.points if not p.step and data.metrics.get(p.key) != p.value]
        lacking = replace(
            result,
            started_ms=info.start_time,
            tags=dict(result.tags.items() - data.tags.items()),
            params={key: value for key, value in result.params.items() if key not in data.params},
            points=[point for point in result.points if point.step and not has_curves],
        )
        same_end = (info.status, info.end_time) == (lacking.state, lacking.ended_ms)
        has_files = result.files.keys() <= experiment.file_names(info)
        intact = _active(self.parent) and same_end and has_files
        if intact and not (scores or lacking.tags or lacking.params):
            return
        experiment.log(info.run_id, tags=lacking.tags)
        experiment.upload_files(info, result.files)
        experiment.log(info.run_id, points=scores, since_ms=_now_ms())  # The latest one counts.
        experiment.fill(info.run_id, replace(lacking, tags={}))
        experiment.written.methods += 1
        self._reload_parent()

    def _retire(self, parent: Run) -> None:
        """Of an earlier winner. It stays, with its model, if that model is registered."""
        if not _active(parent):
            return
        run_id, client = parent.info.run_id, self._client
        if client.search_model_versions(f"run_id = '{run_id}'"):
            client.update_run(run_id, name=self.content.superseded_name)
            self._experiment.log(run_id, tags={ROLE: "superseded", "leader": "false"})
            return
        for model in self._experiment.models(run_id):
            client.delete_logged_model(model.model_id)
        self._experiment.discard([run_id], running=parent.info.status == "RUNNING")

    def _reload_parent(self) -> None:
        self._parents[0] = self._client.get_run(self.parent.info.run_id)


def _active(run: Run) -> bool:
    return bool(run.info.lifecycle_stage == "active")


def _now_ms() -> int:
    return time.time_ns() // 1_000_000
