"""Hands rounds to the engine, and records what comes back."""

import time
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from skewtune.engine import messages
from skewtune.errors import SkewtuneError
from skewtune.planning.plan import Plan
from skewtune.running.ledger import Ledger, Round
from skewtune.running.needs import round_needs
from skewtune.store.directory import StudyDirectory
from skewtune.store.records import LiveRound, RoundRecord, Status, TrialRecord
from skewtune.store.watcher import Watcher

MOST_LOSSES = 3
MOST_NODE_LOSSES = 30
STATUS_SECONDS = 1.0


@dataclass
class Attempt:
    round: Round
    params: dict[int, dict[str, Any]]
    started_ms: int


class Scheduler:
    def __init__(
        self, plan: Plan, directory: StudyDirectory, ledger: Ledger, watchers: Sequence[Watcher]
    ) -> None:
        self._plan, self._directory, self._ledger = plan, directory, ledger
        self._watchers = watchers
        self._attempts: dict[str, Attempt] = {}
        self._sent_datasets: set[str] = set()
        self._capacity = messages.Capacity(workers=0, window=1)
        self._settled_trials = directory.status().settled_trials

    def run(self, engine: messages.Engine, deadline: float) -> None:
        """Until all rounds are done, or `time.monotonic()` passes the deadline."""
        status_due = 0.0
        while (self._ledger.has_ready_round or self._awaits_any()) and time.monotonic() < deadline:
            while self._ledger.has_ready_round and len(self._attempts) < self._capacity.window:
                self._start(self._ledger.take(), engine)
            if report := engine.receive(timeout=STATUS_SECONDS / 4):
                self._handle(report)
            if time.monotonic() >= status_due:
                status_due = time.monotonic() + STATUS_SECONDS
                self.publish_status()

    def status(self) -> Status:
        done, total = self._ledger.trial_counts()
        workers = self._capacity.workers
        return Status(
            state="running",
            trials_done=done,
            trials_total=total,
            seconds_left=self._ledger.work_left() / workers if workers else None,
            failures=self._ledger.failures,
            settled_trials=self._settled_trials,
        )

    def publish_status(self) -> None:
        status = self.status()
        self._directory.write_status(status)
        for watcher in self._watchers:
            watcher.status_changed(status)

    def _awaits_any(self) -> bool:
        return any(not self._ledger.has_failed(a.round.search) for a in self._attempts.values())

    def _start(self, round_: Round, engine: messages.Engine) -> None:
        progress, spec = round_.search, self._plan.spec
        name = progress.search.dataset
        if name not in self._sent_datasets:
            self._sent_datasets.add(name)
            dataset = self._plan.datasets[name]
            engine.send(messages.Rows(name, dataset.features, dataset.labels))
        key = uuid.uuid4().hex
        self._attempts[key] = Attempt(round_, progress.params(round_.numbers), _now_ms())
        needs = round_needs(spec.resources, progress.plan)
        folder = str(spec.folder) if spec.folder else None
        trials = {str(number): params for number, params in self._attempts[key].params.items()}
        description = {**progress.search._asdict(), "trials": trials}
        task = progress.task(round_.numbers)
        engine.send(messages.Job(key, name, task, needs, folder, description))

    def _handle(self, report: messages.Report) -> None:
        match report:
            case messages.Capacity():
                self._capacity = report
            case messages.Broken(cause):
                raise SkewtuneError(cause)
            case messages.Progressed(key, curves):
                attempt = self._attempts[key]
                live = LiveRound(
                    attempt=key,
                    started_ms=attempt.started_ms,
                    params=attempt.params,
                    curves=dict(curves),
                )
                for watcher in self._watchers:
                    watcher.round_progressed(attempt.round.search.search, live)
            case messages.Done(key):
                self._record(self._attempts.pop(key), report)
            case messages.Failed(key, cause):
                self._fail(self._attempts.pop(key).round, cause)
            case messages.Lost(key, cause, with_node):
                round_ = self._attempts.pop(key).round
                round_.losses += not with_node
                round_.node_losses += with_node
                if round_.losses > MOST_LOSSES or round_.node_losses > MOST_NODE_LOSSES:
                    times = round_.losses + round_.node_losses
                    self._fail(round_, f"A round lost its worker {times} times: {cause}")
                else:
                    self._ledger.put_back(round_)

    def _record(self, attempt: Attempt, done: messages.Done) -> None:
        progress, outcome, winner = attempt.round.search, done.outcome, done.outcome.winner
        record = RoundRecord(
            attempt=done.attempt,
            started_ms=attempt.started_ms,
            ended_ms=_now_ms(),
            seconds=outcome.seconds,
            device=done.device,
            trials=tuple(
                TrialRecord(params=attempt.params[trial.number], **vars(trial))
                for trial in outcome.trials
            ),
            winner=winner.number if winner else None,
            validation=winner.validation if winner else {},
            notes=outcome.notes,
        )
        if winner and progress.beats_earlier_rounds(record):
            self._directory.write_round(progress.search, record, winner.test_scores, winner.model)
        else:
            self._directory.write_round(progress.search, record, None, None)
        finishes_method = self._ledger.add(progress, record)
        for watcher in self._watchers:
            watcher.round_recorded(progress.search, record)
        if finishes_method:
            self._end_method(attempt.round)

    def _fail(self, round_: Round, cause: str) -> None:
        if not self._ledger.has_failed(round_.search):
            dataset, method, _ = round_.search.search
            self._ledger.failures[dataset][method] = cause
            self._end_method(round_)

    def _end_method(self, last: Round) -> None:
        self.publish_status()
        for watcher in self._watchers:
            watcher.method_ended(*last.search.search[:2])


def _now_ms() -> int:
    return time.time_ns() // 1_000_000
