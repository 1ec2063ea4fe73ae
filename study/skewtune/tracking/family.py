"""The runs of one method on one data set: a parent and its children.

The steps are ordered so that the next mirror can go on from wherever this one is cut off.
"""

import time
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from mlflow.entities import RunInfo

from skewtune.results.entry import Entry
from skewtune.store.directory import StudyDirectory
from skewtune.store.records import LiveRound, RoundRecord, Status
from skewtune.tracking.children import Children
from skewtune.tracking.content import Describer, RunState, child_key, digest
from skewtune.tracking.experiment import Experiment
from skewtune.tracking.parent import log_result, result_digest

RESULT = "skewtune.result"
"""Set before the params, which cannot change: the run then serves this result or none."""
SEAL = "skewtune.seal"
"""Set last. A digest of the result and the rounds, all of which MLflow then has."""
REPORT = "skewtune.report"


@dataclass
class Parent:
    info: RunInfo
    state: str
    tags: dict[str, str]


class Family:
    def __init__(
        self,
        experiment: Experiment,
        directory: StudyDirectory,
        describer: Describer,
        parents: list[Parent],
        written: Counter[str],
    ) -> None:
        self._experiment, self._directory, self._describer = experiment, directory, describer
        self._written = written
        self._parents = sorted(parents, key=lambda parent: parent.state == "KILLED")
        """The first is the one in use. An interrupted replacement leaves a second."""
        self._sealed_attempts: set[str] = set()
        self.version = ""
        """A digest of what the last `catch_up` found in the directory."""

    def write_round(self, fold: str, record: RoundRecord) -> None:
        if record.attempt not in self._sealed_attempts:
            self._children.write_round(self._open_parent(record.started_ms), fold, record)

    def write_live(self, fold: str, live: LiveRound) -> None:
        if live.attempt not in self._sealed_attempts:
            self._children.write_live(self._open_parent(live.started_ms), fold, live)

    def catch_up(self, status: Status) -> None:
        """Writes the records that MLflow lacks, and the result if the method has ended."""
        dataset, method = self._describer.dataset, self._describer.method
        entry = Entry(self._directory, status, dataset, method)
        ended = entry.state in ("finished", "failed")
        rounds = [
            (search.fold, record)
            for search in dataset.searches(method.name)
            for record in self._directory.rounds(search)
        ]
        result = result_digest(entry)
        attempts = [record.attempt for _, record in rounds]
        self.version = digest(result, entry.wanted_trials, attempts)
        self._sealed_attempts = set(attempts if ended else ())
        if ended and self._is_sealed():
            return

        now = time.time_ns() // 1_000_000
        started_ms = min((record.started_ms for _, record in rounds), default=now)
        if ended:
            self._prefer_parent_for(result, started_ms)
        elif not rounds and not self._parents:
            return
        parent_id = self._parent(started_ms).info.run_id
        for fold, record in rounds:
            self._children.write_round(parent_id, fold, record)
        if ended:
            keys = {child_key(fold, t.number) for fold, record in rounds for t in record.trials}
            self._children.keep_only(keys)
        self._children.move_to(parent_id)
        while len(self._parents) > 1:
            self._experiment.discard(self._parents.pop().info.run_id)
            self._written["deleted"] += 1
        if ended:
            ended_ms = max((record.ended_ms for _, record in rounds), default=now)
            self._finalise(entry, result, ended_ms)

    def has_report(self, version: str) -> bool:
        return all(parent.tags.get(REPORT) == version for parent in self._parents)

    def attach_report(self, folder: Path, version: str) -> None:
        for parent in self._parents:
            self._experiment.upload(parent.info.artifact_uri, folder)
            self._tag(parent, {REPORT: version})
            self._written["reports"] += 1

    def stop(self) -> None:
        for parent in self._parents:
            if parent.state == "RUNNING":
                self._set_state(parent, "KILLED", time.time_ns() // 1_000_000)

    @cached_property
    def _children(self) -> Children:
        return Children(self._experiment, self._describer, self._written)

    def _is_sealed(self) -> bool:
        seals = [None if p.state == "KILLED" else p.tags.get(SEAL) for p in self._parents]
        return seals == [self.version]

    def _parent(self, started_ms: int) -> Parent:
        if not self._parents:
            self._create_parent(started_ms)
        return self._parents[0]

    def _create_parent(self, started_ms: int) -> None:
        info = self._experiment.create(self._describer.parent(started_ms))
        self._parents.insert(0, Parent(info, "RUNNING", {}))

    def _open_parent(self, started_ms: int) -> str:
        """One that holds an earlier result keeps it, and its state, until there is a new one."""
        parent = self._parent(started_ms)
        if parent.state == "KILLED":
            self._set_state(parent, "RUNNING")
        return str(parent.info.run_id)

    def _prefer_parent_for(self, result: str, started_ms: int) -> None:
        rank = {result: 0, None: 1}
        self._parents.sort(key=lambda parent: rank.get(parent.tags.get(RESULT), 2))
        if self._parents and self._parents[0].tags.get(RESULT) not in rank:
            self._create_parent(started_ms)

    def _finalise(self, entry: Entry, result: str, ended_ms: int) -> None:
        parent = self._parents[0]
        if SEAL not in parent.tags:
            self._tag(parent, {RESULT: result})
            log_result(self._experiment, parent.info, entry, self._describer)
        self._set_state(parent, "FAILED" if entry.error else "FINISHED", ended_ms)
        self._tag(parent, {"state": entry.state, "trials": str(entry.trials)})
        self._tag(parent, {SEAL: self.version})
        self._written["methods"] += 1
        del self._children

    def _tag(self, parent: Parent, tags: dict[str, str]) -> None:
        self._experiment.log(parent.info.run_id, tags=tags)
        parent.tags |= tags

    def _set_state(self, parent: Parent, state: RunState, ended_ms: int | None = None) -> None:
        self._experiment.set_state(parent.info.run_id, state, ended_ms)
        parent.state = state
