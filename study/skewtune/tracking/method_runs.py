"""The runs of one method on one data set: a parent and its children.

The steps are ordered so that the next mirror can go on from wherever this one is cut off.
"""

import time
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from mlflow.entities import RunInfo

from skewtune.results.entry import Entry
from skewtune.store.directory import StudyDirectory
from skewtune.store.manifest import Search
from skewtune.store.records import LiveRound, Status, best_round
from skewtune.tracking.child_runs import ChildRuns
from skewtune.tracking.content import KEY, MethodContent, digest
from skewtune.tracking.experiment import Experiment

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


class MethodRuns:
    def __init__(
        self,
        experiment: Experiment,
        directory: StudyDirectory,
        content: MethodContent,
        parents: list[Parent],
        written: Counter[str],
    ) -> None:
        self._experiment, self._directory, self._content = experiment, directory, content
        self._written = written
        self._parents = sorted(parents, key=lambda parent: parent.state == "KILLED")
        """The first is the one in use. An interrupted replacement leaves a second."""
        self._sealed_attempts: set[str] = set()
        self.version = ""
        """A digest of what the last `catch_up` found in the directory."""

    def write_round(self, search: Search, first: int) -> None:
        record = self._directory.round(search, first)
        if record.attempt not in self._sealed_attempts:
            runs = self._content.ended_children(search.fold, record)
            self._children.write(self._open_parent(record.started_ms), runs)

    def write_live(self, fold: str, live: LiveRound) -> None:
        if live.attempt not in self._sealed_attempts:
            runs = self._content.running_children(fold, live)
            self._children.write(self._open_parent(live.started_ms), runs)

    def catch_up(self, status: Status) -> None:
        """Writes the records that MLflow lacks, and the result if the method has ended."""
        dataset, method = self._content.dataset, self._content.method
        entry = Entry(self._directory, status, dataset, method)
        ended = entry.state in ("finished", "failed")
        rounds = [
            (search.fold, record)
            for search in dataset.searches(method.name)
            for record in self._directory.rounds(search)
        ]
        result = _result_digest(entry)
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
        keys = set()
        for fold, record in rounds:
            runs = self._content.ended_children(fold, record)
            self._children.write(parent_id, runs)
            keys |= {run.tags[KEY] for run in runs}
        if ended:
            self._children.keep_only(keys)
        self._children.move_to(parent_id)
        while len(self._parents) > 1:
            self._experiment.discard(self._parents.pop().info.run_id)
            self._written["deleted"] += 1
        if ended:
            ended_ms = max((record.ended_ms for _, record in rounds), default=now)
            self._finalise(entry, result, ended_ms)

    @property
    def parent(self) -> RunInfo:
        return self._parents[0].info

    def has_report(self, version: str) -> bool:
        return all(parent.tags.get(REPORT) == version for parent in self._parents)

    def attach_report(self, page: str, version: str) -> None:
        for parent in self._parents:
            self._experiment.upload_texts(parent.info, {"report.html": page})
            self._tag(parent, {REPORT: version})
            self._written["reports"] += 1

    @cached_property
    def _children(self) -> ChildRuns:
        return ChildRuns(self._experiment, self._content.id, self._written)

    def _is_sealed(self) -> bool:
        seals = [None if p.state == "KILLED" else p.tags.get(SEAL) for p in self._parents]
        return seals == [self.version]

    def _parent(self, started_ms: int) -> Parent:
        if not self._parents:
            self._create_parent(started_ms)
        return self._parents[0]

    def _create_parent(self, started_ms: int) -> None:
        info = self._experiment.create(self._content.parent(started_ms)).info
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
            content = self._content.result(entry)
            self._experiment.fill(parent.info.run_id, content)
            self._experiment.upload_texts(parent.info, content.files)
        self._set_state(parent, "FAILED" if entry.error else "FINISHED", ended_ms)
        self._tag(parent, {"state": entry.state, "trials": str(entry.trials)})
        self._tag(parent, {SEAL: self.version})
        self._written["methods"] += 1
        del self._children

    def _tag(self, parent: Parent, tags: dict[str, str]) -> None:
        self._experiment.log(parent.info.run_id, tags=tags)
        parent.tags |= tags

    def _set_state(self, parent: Parent, state: str, ended_ms: int | None = None) -> None:
        self._experiment.client.set_terminated(parent.info.run_id, state, ended_ms)
        parent.state = state


def _result_digest(entry: Entry) -> str:
    """Changes whenever the parent's content would. Scores follow from the winners."""
    if entry.error:
        return digest(entry.error)
    winners = [best for rounds in entry.rounds.values() if (best := best_round(rounds))]
    return digest([(record.attempt, trial.number) for record, trial in winners])
