"""The runs of one method on one data set: a parent run, and a child run for each config.

Each step writes what MLflow lacks, in such an order that the next mirror can go on from wherever
this one is cut off.
"""

import time
from dataclasses import dataclass, replace
from functools import cached_property

from mlflow.entities import Run

from skewtune.results.entry import Entry
from skewtune.store.manifest import Search
from skewtune.store.records import Status
from skewtune.tracking.comparison import COMPARISON_TAGS
from skewtune.tracking.content import (
    ATTEMPT,
    KEY,
    METHOD_ID,
    PARENT,
    PROGRESS,
    ROLE,
    MethodContent,
    RunContent,
    digest,
)
from skewtune.tracking.descriptions import DESCRIPTION, SUPERSEDED, description, should_replace
from skewtune.tracking.experiment import Experiment, is_active
from skewtune_trainables.round.records import RoundRecord

OUTCOME_TAGS = ("trial", ATTEMPT, "error")
"""Set before the params, which cannot change: the parent then serves this winner or none."""


@dataclass(slots=True)
class _Child:
    run_id: str
    parent_id: str
    attempt: str
    started_ms: int
    ended: bool
    shows_progress: bool
    epochs_sent: int = 0


class MethodRuns:
    def __init__(self, experiment: Experiment, content: MethodContent, parents: list[Run]) -> None:
        """`parents` are those that MLflow has, deleted ones too."""
        self._experiment, self._client, self.content = experiment, experiment.client, content
        self._parents = sorted(parents, key=lambda p: (not is_active(p), p.info.status == "KILLED"))
        """The first is the one in use."""
        self.ended = False
        self.version = ""
        """A digest of what the last `catch_up` found in the directory."""

    @property
    def parent(self) -> Run:
        return self._parents[0]

    def rounds(self) -> list[tuple[Search, RoundRecord]]:
        searches = self.content.dataset.searches(self.content.method.name)
        return [(s, record) for s in searches for record in self._experiment.directory.rounds(s)]

    def write_round(self, search: Search, round_: RoundRecord, progress: str = "") -> None:
        """A parent that holds an earlier result keeps it until there is a new one."""
        self._choose_parent(self.content.parent(round_.started_ms))
        if self.parent.info.status == "KILLED":
            self._client.update_run(self.parent.info.run_id, "RUNNING")
            self._parents[0] = self._client.get_run(self.parent.info.run_id)
        self._write_children(self.content.children(search.fold, round_, progress))

    def catch_up(self, status: Status) -> None:
        """Writes the records that MLflow lacks, and the result if the method has ended."""
        content = self.content
        entry = Entry(self._experiment.directory, status, content.dataset, content.method)
        rounds, known = self.rounds(), self.version
        attempts = [r.attempt for _, r in rounds] + ([entry.draws.basis] if entry.draws else [])
        self.version = digest(entry.error, entry.wanted_trials, attempts)
        self.ended = entry.state == "failed" or (
            entry.state == "finished" and not entry.awaits_draws
        )
        if self.version == known or not (rounds or self.ended):
            return
        start = min((record.started_ms for _, record in rounds), default=_now_ms())
        parent = content.ended_parent(entry, start) if self.ended else content.parent(start)
        self._choose_parent(parent)
        unrecorded = set(self._children)
        for search, record in rounds:
            unrecorded -= self._write_children(content.children(search.fold, record))
        if self.ended:
            self._experiment.discard([self._children[key].run_id for key in unrecorded])
            del self._children
            self._write_result(parent)
            while len(self._parents) > 1:
                self._retire(self._parents.pop())

    @cached_property
    def _children(self) -> dict[str, _Child]:
        """By their `KEY` tag. MLflow is asked once, and from then on we keep count."""
        experiment, content = self._experiment, self.content
        children, surplus, lacking = {}, [], []
        own = f"tags.`{METHOD_ID}` = '{content.id}' and tags.{ROLE} = 'config'"
        for run in experiment.search(own):
            tags, info, ended = run.data.tags, run.info, run.info.status != "RUNNING"
            if info.status == "KILLED" or tags[KEY] in children:
                surplus.append(info.run_id)
                continue
            parent_id = tags.get(PARENT, "")
            children[tags[KEY]] = _Child(
                info.run_id, parent_id, tags[ATTEMPT], info.start_time, ended, PROGRESS in tags
            )
            # A method that joins the study brings new settings, and a later release new tags.
            params = _without(content.common_params, run.data.params)
            more = RunContent(tags=_without(content.provenance, tags), params=params)
            if ended and (more.tags or more.params):
                lacking.append((info.run_id, more))
        experiment.discard(surplus)
        experiment.each(experiment.write, lacking)
        return children

    def _write_children(self, runs: list[RunContent]) -> set[str]:
        """Returns their keys. Runs of another attempt at the round make way."""
        experiment, known, parent_id = self._experiment, self._children, self.parent.info.run_id
        stale, new, changes, ending = [], [], [], []
        for run in runs:
            run.tags[PARENT] = parent_id
            child = known.get(run.tags[KEY])
            if child is None or child.attempt != run.tags[ATTEMPT]:
                stale += [child.run_id] if child else []
                new.append(run)
            elif not child.ended:
                points = [point for point in run.points if not 0 < point.step <= child.epochs_sent]
                if points or run.ended:
                    rest = replace(run, points=points, started_ms=child.started_ms)
                    changes.append((child.run_id, rest))
                    child.parent_id, child.ended = parent_id, run.ended
                    if run.ended and child.shows_progress:
                        ending.append((child.run_id, PROGRESS))
                    child.shows_progress, child.epochs_sent = PROGRESS in run.tags, run.epochs
            elif child.parent_id != parent_id:
                changes.append((child.run_id, RunContent(tags={PARENT: parent_id})))
                child.parent_id = parent_id
        experiment.discard(stale)
        experiment.each(self._client.delete_tag, ending)
        experiment.each(experiment.write, changes)
        for run, run_id in zip(new, experiment.add(new), strict=True):
            tags = run.tags
            known[tags[KEY]] = _Child(
                run_id,
                parent_id,
                tags[ATTEMPT],
                run.started_ms,
                run.ended,
                PROGRESS in tags,
                run.epochs,
            )
        experiment.written.configs += sum(run.ended for run in [*new, *dict(changes).values()])
        return {run.tags[KEY] for run in runs}

    def _choose_parent(self, run: RunContent) -> None:
        """Until there is a result any active parent will do, and then one that can hold it."""

        def unfit(parent: Run) -> bool:
            if not run.ended:
                return not is_active(parent)
            tags = parent.data.tags
            return any(key in tags and tags[key] != run.tags.get(key) for key in OUTCOME_TAGS)

        self._parents.sort(key=unfit)
        if not self._parents or unfit(self.parent):
            tags = {**run.tags, "mlflow.runColor": self.content.colour}
            self._parents.insert(0, self._experiment.create(replace(run, tags=tags)))
        elif not is_active(self.parent):  # A registered model may name it as its source.
            self._client.restore_run(self.parent.info.run_id)
        self._experiment.log_dataset(self.parent, self.content.dataset)

    def _write_result(self, result: RunContent) -> None:
        """More trials can change the scores of a parent whose winner stays."""
        info, data, experiment = self.parent.info, self.parent.data, self._experiment
        has_curves = info.status in ("FINISHED", "FAILED")
        tags = dict(result.tags.items() - data.tags.items())
        scores = [p for p in result.points if not p.step and data.metrics.get(p.key) != p.value]
        rest = replace(
            result,
            started_ms=info.start_time,
            tags={},
            params=_without(result.params, data.params),
            points=[point for point in result.points if point.step and not has_curves],
        )
        same_end = (info.status, info.end_time) == (rest.state, rest.ended_ms)
        has_files = result.files.keys() <= experiment.file_names(info.artifact_uri)
        if (
            is_active(self.parent)
            and same_end
            and has_files
            and not (tags or scores or rest.params)
        ):
            return
        experiment.write(info.run_id, RunContent(tags=tags))
        experiment.upload(info.artifact_uri, result.files)
        # Of a metric's values at one step, the latest counts.
        experiment.write(info.run_id, RunContent(started_ms=_now_ms(), points=scores))
        experiment.write(info.run_id, rest)
        experiment.written.methods += 1
        self._parents[0] = self._client.get_run(info.run_id)

    def _retire(self, parent: Run) -> None:
        """Of an earlier winner. It stays, with its model, if that model is registered."""
        if not is_active(parent):
            return
        run_id, client = parent.info.run_id, self._client
        if client.search_model_versions(f"run_id = '{run_id}'"):
            client.update_run(run_id, name=f"{self.content.name} (superseded)")
            for key in parent.data.tags.keys() & COMPARISON_TAGS:
                client.delete_tag(run_id, key)
            tags, text = {ROLE: "superseded", "leader": "false"}, description([SUPERSEDED])
            if should_replace(parent.data.tags.get(DESCRIPTION), text):
                tags[DESCRIPTION] = text
            self._experiment.write(run_id, RunContent(tags=tags))
            return
        for model in self._experiment.models(run_id):
            client.delete_logged_model(model.model_id)
        self._experiment.discard([run_id], running=parent.info.status == "RUNNING")


def _without(wanted: dict[str, str], present: dict[str, str]) -> dict[str, str]:
    return {key: value for key, value in wanted.items() if key not in present}


def _now_ms() -> int:
    return time.time_ns() // 1_000_000
