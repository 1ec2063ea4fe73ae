"""One Tuner for the whole study, fed with the scheduler's jobs as they come."""

import re
import time
from collections.abc import Callable
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

import ray
from ray import tune
from ray.tune.experiment import Trial
from ray.tune.search import Searcher

from skewtune.engine.messages import Broken, Capacity, Failed, Job, Lost, Report, Rows
from skewtune.engine.placement import Bundle, Placement
from skewtune.engine.trainable import Parcel, RoundTrainable

LONGEST_IDLE_SECONDS = 20.0
CAPACITY_SECONDS = 2.0
NODE_LOST = re.compile(r"node (has )?died|temporarily unavailable|preempted", re.IGNORECASE)


class Dispatch:
    """The state that Tune's searcher, stopper and callback share."""

    def __init__(
        self, inbox: SimpleQueue[Rows | Job], send: Callable[[Report], None], placement: Placement
    ) -> None:
        self._inbox, self._send, self._placement = inbox, send, placement
        self._rows: dict[str, Any] = {}
        self._unfinished: dict[str, tuple[str, Bundle]] = {}
        """The attempt and what it holds, by trial id."""
        self._waiting: dict[str, Parcel] = {}
        self._idle_since: dict[str, float] = {}
        self._released = 0
        self._evicted: set[str] = set()
        self._capacity: Capacity | Broken | None = None
        self._capacity_due = 0.0

    def __reduce__(self) -> tuple[Any, ...]:
        # Tune pickles its plug-ins to restore them later. A study resumes from its records.
        return str, ("not restorable",)

    def next_parcel(self, trial_id: str) -> Parcel | None:
        while True:
            self._report_capacity()
            # With no trial alive Tune sleeps a second between asks, so wait here instead.
            busy = bool(self._unfinished or self._idle_since)
            try:
                message = self._inbox.get(block=not busy, timeout=CAPACITY_SECONDS)
            except Empty:
                if busy:
                    return None
                continue
            if isinstance(message, Rows):
                self._rows[message.dataset] = ray.put(message)
                continue
            parcel = Parcel(
                message, self._rows[message.dataset], self._placement.bundle(message.needs)
            )
            self._unfinished[trial_id] = message.attempt, parcel.bundle
            self._waiting[trial_id] = parcel
            return parcel

    def started(self, trial_id: str) -> None:
        if parcel := self._waiting.pop(trial_id, None):
            parcel.empty()
        self._released = max(0, self._released - 1)

    def reported(self, trial_id: str, report: Report | None, idle: bool) -> None:
        if isinstance(report, Failed):
            print(report.traceback, flush=True)  # The engine's output is the study's log.
        if report:
            self._send(report)
        if idle:
            self._unfinished.pop(trial_id, None)

    def releases(self, trial_id: str) -> bool:
        """Whether an idle trial should end now.

        Tune keeps just one spare actor, and a new one takes seconds to import torch. So a
        finished trial holds on to its actor until a waiting trial can take it over.
        """
        if trial_id in self._evicted:
            return False
        since = self._idle_since.setdefault(trial_id, time.monotonic())
        wanted = len(self._waiting) > self._released
        if not wanted and time.monotonic() - since < LONGEST_IDLE_SECONDS:
            return False
        self._released += wanted
        del self._idle_since[trial_id]
        return True

    def evicts(self, trial_id: str) -> bool:
        """Whether an idle trial's actor must make way for another study. Tune would cache it."""
        actors = len(self._unfinished) - len(self._waiting) + len(self._idle_since)
        if trial_id not in self._idle_since or actors <= self._placement.most_actors:
            return False
        del self._idle_since[trial_id]
        self._evicted.add(trial_id)
        return True

    def died(self, trial_id: str, error: str) -> None:
        self._evicted.discard(trial_id)
        self._idle_since.pop(trial_id, None)
        self._waiting.pop(trial_id, None)
        if unfinished := self._unfinished.pop(trial_id, None):
            cause = error.strip().splitlines()[-1][:300]
            self._send(Lost(unfinished[0], cause, with_node=bool(NODE_LOST.search(error))))

    def _report_capacity(self) -> None:
        if time.monotonic() >= self._capacity_due:
            self._capacity_due = time.monotonic() + CAPACITY_SECONDS
            held = [bundle for _, bundle in self._unfinished.values()]
            capacity = self._placement.capacity(held, running=len(held) - len(self._waiting))
            if capacity != self._capacity:
                self._capacity = capacity
                self._send(capacity)


class RoundSearcher(Searcher):
    def __init__(self, dispatch: Dispatch) -> None:
        super().__init__()
        self._dispatch = dispatch

    def suggest(self, trial_id: str) -> dict[str, Any] | None:
        parcel = self._dispatch.next_parcel(trial_id)
        return {"parcel": parcel} if parcel else None

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """The callback passes outcomes on."""

    def get_state(self) -> dict[str, Any]:
        return {}

    def save(self, checkpoint_path: str) -> None:
        """A study resumes from its records."""


class IdleStopper(tune.Stopper):
    def __init__(self, dispatch: Dispatch) -> None:
        self._dispatch = dispatch

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return bool(result["idle"]) and self._dispatch.releases(trial_id)

    def stop_all(self) -> bool:
        return False


class Relay(tune.Callback):
    def __init__(self, dispatch: Dispatch) -> None:
        self._dispatch = dispatch

    def on_trial_start(self, iteration: int, trials: Any, trial: Trial, **info: Any) -> None:
        self._dispatch.started(trial.trial_id)

    def on_trial_result(
        self, iteration: int, trials: Any, trial: Trial, result: dict[str, Any], **info: Any
    ) -> None:
        # Popped, since Tune keeps every trial's last result.
        self._dispatch.reported(trial.trial_id, result.pop("report"), result["idle"])
        if (actor := trial.temporary_state.ray_actor) and self._dispatch.evicts(trial.trial_id):
            ray.kill(actor)

    def on_trial_error(self, iteration: int, trials: Any, trial: Trial, **info: Any) -> None:
        # `get_error` reads a copy that Tune makes only when it saves its state.
        error = Path(trial.error_file).read_text() if trial.error_file else "Its worker died."
        self._dispatch.died(trial.trial_id, error)


def run_tuner(
    inbox: SimpleQueue[Rows | Job], send: Callable[[Report], None], scratch: str, embedded: bool
) -> None:
    dispatch = Dispatch(inbox, send, Placement(embedded))
    tune.Tuner(
        RoundTrainable,
        tune_config=tune.TuneConfig(
            search_alg=RoundSearcher(dispatch),
            num_samples=-1,
            reuse_actors=True,
            trial_dirname_creator=lambda trial: trial.trial_id,
        ),
        run_config=tune.RunConfig(
            name="rounds",
            storage_path=scratch,
            stop=IdleStopper(dispatch),
            callbacks=[Relay(dispatch)],
            checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            verbose=0,
        ),
    ).fit()
