"""Hands rounds to the engine, and records what comes back."""

import math
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from skewtune.common.errors import SkewtuneError
from skewtune.engine.cores import usable_cores
from skewtune.engine.messages import (
    Broken,
    Capacity,
    Checkpointing,
    Engine,
    Job,
    Message,
    Needs,
    Report,
)
from skewtune.planning.plan import Plan
from skewtune.results.entry import Entry
from skewtune.running import restarts, time_left
from skewtune.running.queue import Pending, RoundQueue, planned_epochs
from skewtune.spec.study import Resources
from skewtune.store.directory import StudyDirectory
from skewtune.store.manifest import MethodPlan
from skewtune.store.records import RoundRestart, RunningRound, Status
from skewtune.store.watcher import Watcher
from skewtune_trainables.own_code import CodeError
from skewtune_trainables.round.records import Artifacts, RoundRecord
from skewtune_trainables.round.training import CUT_SHORT

MOST_RESTARTS_KEPT = 200
SHOWN_AFTER_SECONDS = 3.0
STATUS_SECONDS = 1.0
BEHIND_SECONDS = 0.5
"""Reports have waited for so long without a break."""
LEAST_SECONDS_LEFT = 1.0
SMALL_TRIAL_SECONDS = 30
SMALL_GPU_SHARE = 0.25
MIDDLE_GPU_SHARE = 0.5
LARGE_TRIAL_SECONDS = 3600
"""On one core. A network that takes longer keeps a whole card busy."""


class Scheduler:
    def __init__(
        self, plan: Plan, directory: StudyDirectory, queue: RoundQueue, watchers: Sequence[Watcher]
    ) -> None:
        self._plan, self._directory, self._queue = plan, directory, queue
        self._watchers = watchers
        self._attempts: dict[str, Pending] = {}
        self._capacity = Capacity(workers=0, window=1)
        self._deadline, self._status_due = math.inf, 0.0
        self._has_begun = self._has_ended = self._is_behind = False
        self._caught_up = time.monotonic()
        earlier = directory.status()
        self._settled_trials, self._restarts = earlier.settled_trials, earlier.restarts
        self._why_resumed = restarts.why_resumed(earlier)
        self._checkpoint_seconds = restarts.checkpoint_seconds()

    def run(self, engine: Engine, deadline: float) -> None:
        """Until all rounds are done, or `time.monotonic()` passes the deadline.

        It goes past the deadline for as long as it takes to have any model at all.
        """
        self._deadline = deadline
        engine.while_busy(self._keep_up)
        if self._queue.manifest.races and (capacity := engine.receive(timeout=0)):
            self._handle(capacity)
        self._train(engine)
        self._has_ended = True
        self._mind_backlog(is_empty=True)
        self.publish_status()

    def _train(self, engine: Engine) -> None:
        queue = self._queue
        while queue.has_ready_round or self._awaits_any():
            left = self._training_seconds
            if left <= 0 and not queue.awaits_a_model:
                return
            # By the clock no round waits in the engine, where a more urgent one could not pass it.
            window = max(1, self._capacity.workers) if left < math.inf else self._capacity.window
            while len(self._attempts) + queue.borrowed_cores < window and (
                pending := queue.take(self._training_seconds)
            ):
                self._start(pending, engine)
            if not self._attempts and queue.has_ready_round:
                return
            if self._attempts and (message := self._receive(engine)):
                self._handle(message)
            if time.monotonic() >= self._status_due:
                self.publish_status()

    @property
    def _training_seconds(self) -> float:
        """That are left."""
        return self._deadline - self._queue.added_closing_seconds - time.monotonic()

    def _receive(self, engine: Engine) -> Message | None:
        message = engine.receive(timeout=0)
        self._mind_backlog(is_empty=message is None)
        return message or engine.receive(timeout=STATUS_SECONDS / 4)

    def _mind_backlog(self, is_empty: bool) -> None:
        now = time.monotonic()
        self._caught_up = now if is_empty else self._caught_up
        if (is_behind := now - self._caught_up > BEHIND_SECONDS) != self._is_behind:
            self._is_behind = is_behind
            for watcher in self._watchers:
                watcher.make_way(is_behind)

    def status(self) -> Status:
        done, total = self._queue.trial_counts()
        return Status(
            state="running",
            trials_done=done,
            trials_total=total,
            seconds_left=self._seconds_left(),
            running=tuple(self._running()),
            restarts=self._restarts,
            failures=self._queue.failures,
            settled_trials=self._settled_trials,
        )

    def publish_status(self) -> None:
        status, self._status_due = self.status(), time.monotonic() + STATUS_SECONDS
        self._directory.write_status(status)
        for watcher in self._watchers:
            watcher.status_changed(status)

    def _running(self) -> Iterator[RunningRound]:
        now = time.monotonic()
        for each in () if self._has_ended else self._attempts.values():
            if each.started is not None and (seconds := now - each.started) >= SHOWN_AFTER_SECONDS:
                left = max(LEAST_SECONDS_LEFT, each.projected - seconds) if each.projected else None
                epoch = min(each.epoch + 1, each.epochs)
                yield RunningRound(**each.name, epoch=epoch, epochs=each.epochs, seconds_left=left)

    def _seconds_left(self) -> float | None:
        """None until a worker trains, and 0 only once the training has ended."""
        if self._has_ended:
            return 0.0
        if not (self._has_begun and self._capacity.workers):
            return None
        now = time.monotonic()
        estimate = time_left.seconds_left(self._queue, self._capacity.workers, now)
        # Past the limit, it goes on until there is a model, and is taken to be halfway there.
        return max(LEAST_SECONDS_LEFT, min(estimate, abs(self._deadline - now)))

    def _keep_up(self, report: Report) -> None:
        """Called from within a round's training, which a full disk is not to be blamed on."""
        self._mind_backlog(is_empty=True)
        is_due = time.monotonic() >= self._status_due
        if is_due or not report.record:
            self._handle(report)
        if is_due:
            with suppress(OSError):
                self.publish_status()

    def _awaits_any(self) -> bool:
        return any(not self._queue.has_failed(a.search) for a in self._attempts.values())

    def _start(self, pending: Pending, engine: Engine) -> None:
        progress = pending.search
        try:
            round_ = progress.round(pending.numbers)
        except CodeError as error:
            self._fail(pending, str(error))
            return
        workers = max(1, self._capacity.workers)
        seconds = self._queue.seconds_for(pending, self._training_seconds, workers)
        is_starved = self._queue.is_starved(pending, seconds)
        pending.threads = _threads(len(round_.folds), workers) if is_starved else 1
        pending.due = time.monotonic() + seconds
        sent_at = time.time() if self._queue.manifest.races else math.inf
        round_ = replace(round_, seconds=seconds, sent_at=sent_at, threads=pending.threads)
        rows = self._plan.datasets[progress.search.dataset].rows
        needs, attempt = _needs(self._plan.spec.resources, progress.plan), uuid.uuid4().hex
        self._attempts[attempt] = pending
        pending.epochs = max(planned_epochs(progress, trial.params) for trial in round_.trials)
        pending.checkpointing = Checkpointing(
            self._directory.checkpoint(progress.search, pending.numbers.start),
            restarts.checkpoint_key(self._queue.manifest, progress.search, progress.plan, round_),
            self._checkpoint_seconds,
        )
        if pending.saved_seconds and not pending.has_begun:
            self._note_restart(pending, self._why_resumed)
        pending.has_begun = True
        job = Job(attempt, progress.search, round_, rows, needs, self._plan.code)
        engine.send(replace(job, checkpointing=pending.checkpointing))

    def _handle(self, message: Message) -> None:
        match message:
            case Capacity():
                self._capacity = message
            case Broken(cause):
                raise SkewtuneError(cause)
            case Report(attempt, "running", record=None):
                pending, self._has_begun = self._attempts[attempt], True
                pending.started = time.monotonic() - pending.saved_seconds
            case Report(attempt, "running", record=live) if live:
                pending, now = self._attempts[attempt], time.monotonic()
                pending.hear(live := self._with_restarts(live, pending))
                pending.projected = time_left.projected_seconds(self._queue, pending, live, now)
                for watcher in self._watchers:
                    watcher.round_progressed(pending.search.search, live)
            case Report(attempt, "done", record=record) if record:
                self._record(self._attempts.pop(attempt), record, message.artifacts)
            case Report(attempt, "failed", cause):
                self._fail(self._attempts.pop(attempt), cause)
            case Report(attempt, "out of time"):
                self._queue.put_back(self._attempts.pop(attempt))
            case Report(attempt, state):
                self._note_restart(self._attempts[attempt], restarts.CAUSES[state])
                if state == "share too small":
                    self._queue.put_back(self._attempts.pop(attempt))

    def _note_restart(self, pending: Pending, cause: str) -> None:
        pending.go_back_to_checkpoint()
        restart = RoundRestart(**pending.name, cause=cause, epoch=pending.epoch)
        self._restarts = (*self._restarts, restart)[-MOST_RESTARTS_KEPT:]

    def _with_restarts(self, record: RoundRecord, pending: Pending) -> RoundRecord:
        own = (each for each in self._restarts if each.names(pending.search.search, record.first))
        return replace(record, restarts=tuple(each.restart for each in own))

    def _record(self, pending: Pending, record: RoundRecord, artifacts: Artifacts | None) -> None:
        progress, record = pending.search, self._with_restarts(record, pending)
        if self._queue.manifest.races and record.first:  # The end of a race cuts any round short.
            record = replace(record, notes=tuple(n for n in record.notes if n != CUT_SHORT))
        kept = progress.worth_keeping(record, artifacts)
        self._directory.write_round(progress.search, record, kept)
        # A run with no time limit finishes a search's only round that was cut short.
        if CUT_SHORT not in record.notes or len(record.trials) < progress.trials:
            self._directory.checkpoint(progress.search, record.first).drop()
        finishes_method = self._queue.add(pending, record)
        for watcher in self._watchers:
            watcher.round_recorded(progress.search, record)
        if finishes_method:
            self._end_method(pending)

    def _fail(self, pending: Pending, cause: str) -> None:
        if not self._queue.has_failed(pending.search):
            dataset, method, _ = pending.search.search
            self._queue.fail(dataset, method, cause)
            self._end_method(pending)

    def _end_method(self, last: Pending) -> None:
        name, method, _ = last.search.search
        dataset = self._directory.manifest.dataset(name)
        self.score_own_objective(Entry(self._directory, self.status(), dataset, last.search.plan))
        self.publish_status()
        for watcher in self._watchers:
            watcher.method_ended(name, method)

    def score_own_objective(self, entry: Entry) -> None:
        try:
            entry.store_own_objective()
        except CodeError as error:
            self._queue.fail(entry.dataset.name, entry.method.name, str(error))


def _threads(folds: int, workers: int) -> int:
    """Three folds share two cores best as three threads, unless further cores are not ours."""
    return folds if workers == usable_cores() > 1 else min(folds, workers)


def _needs(resources: Resources, plan: MethodPlan) -> Needs:
    small = plan.trial_seconds <= SMALL_TRIAL_SECONDS
    large = plan.trial_seconds > LARGE_TRIAL_SECONDS
    by_size = SMALL_GPU_SHARE if small else 1.0 if large else MIDDLE_GPU_SHARE
    gpu = by_size if resources.gpu == "auto" else resources.gpu
    return Needs(
        cpu=resources.cpu,
        # Threads slow a small network down, and change the order of its sums.
        threads=1 if small else max(1, int(resources.cpu)),
        gpu=gpu if plan.has_network else 0,
        gpu_optional=resources.gpu == "auto",
        torch=plan.has_network or bool(plan.code),
    )
