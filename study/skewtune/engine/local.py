"""Trains rounds on this machine's cores, in worker processes, with no Ray and no GPU."""

import logging
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection, wait
from pathlib import Path

from skewtune.common.errors import SkewtuneError
from skewtune.engine.messages import MOST_LOSSES, Capacity, Job, Message, Report
from skewtune.engine.nursery import Nursery
from skewtune.engine.worker import Shared
from skewtune_trainables.own_code import Code

LONGEST_WAIT = 0.05
"""Seconds. The scheduler notices its deadline no sooner than `receive` returns."""

logger = logging.getLogger("skewtune")


@dataclass
class _Task:
    job: Job
    losses: int = 0
    """Of its worker, since the checkpoint of `saved_epoch`."""
    saved_epoch: int = 0


class LocalEngine:
    """Rounds that need torch have workers of their own, so that few pay for its import."""

    def __init__(self, log: Path, workers: int, nursery: Nursery | None = None) -> None:
        self._log, self._workers = log.resolve(), workers
        log.write_text("")
        self._nursery = nursery or Nursery()
        self._messages: deque[Message] = deque([Capacity(workers, window=workers)])
        self._waiting: deque[_Task] = deque()
        self._busy: dict[Connection, _Task] = {}
        self._idle: dict[bool, list[Connection]] = {False: [], True: []}
        """By whether they have imported torch."""
        self._shared: dict[str | None, Shared] = {}
        """The rows of each data set, and under None the code."""

    def send(self, job: Job) -> None:
        shared = self._share(None, job.code), self._share(job.dataset, job.rows)
        self._waiting.append(_Task(replace(job, rows=shared, code=Code())))
        self._dispatch()

    def receive(self, timeout: float) -> Message | None:
        if not self._messages:
            ready = wait(list(self._busy), min(timeout, LONGEST_WAIT))
            heard = [self._hear(worker) for worker in list(self._busy) if worker in ready]
            self._messages.extend(filter(None, heard))
            self._dispatch()
        return self._messages.popleft() if self._messages else None

    def while_busy(self, listener: object) -> None:
        """`receive` keeps to its timeout."""

    def close(self) -> None:
        self._nursery.close()
        for worker in (*self._busy, *self._idle[False], *self._idle[True]):
            worker.close()

    def _share(self, key: str | None, thing: object) -> Shared:
        if key not in self._shared:
            self._shared[key] = Shared.write(thing, self._nursery.scratch / str(len(self._shared)))
        return self._shared[key]

    def _dispatch(self) -> None:
        while self._waiting and len(self._busy) < self._workers:
            task = self._waiting.popleft()
            worker = self._free_worker(task.job.needs.torch)
            self._busy[worker] = task
            with suppress(OSError):  # `receive` finds a dead worker.
                worker.send(task.job)

    def _free_worker(self, with_torch: bool) -> Connection:
        while self._idle[with_torch]:
            if not (worker := self._idle[with_torch].pop()).poll():
                return worker
            worker.close()  # An idle one has nothing to tell but its end.
        try:
            worker = self._nursery.new_worker()
            worker.send(self._log)
        except ConnectionError:
            raise SkewtuneError(
                "The process that starts the workers has ended. Finished rounds are kept: "
                "run the same command to resume."
            ) from None
        return worker

    def _hear(self, worker: Connection) -> Report | None:
        try:
            report: Report | str = worker.recv()
        except (EOFError, OSError):
            worker.close()
            return self._retry(self._busy.pop(worker))
        if isinstance(report, str):
            logger.warning(report)
            return None
        if report.state != "running":
            self._idle[self._busy.pop(worker).job.needs.torch].append(worker)
        return report

    def _retry(self, task: _Task) -> Report:
        job = task.job
        saved = job.checkpointing.latest() if job.checkpointing else None
        if saved and saved.epoch > task.saved_epoch:
            task.losses, task.saved_epoch = 0, saved.epoch
        task.losses += 1
        if task.losses > MOST_LOSSES:
            cause = f"Its worker died {task.losses} times, perhaps for lack of memory."
            return Report(job.attempt, "failed", f"{cause} Its output is in {self._log}.")
        self._waiting.appendleft(task)
        return Report(job.attempt, "lost worker")
