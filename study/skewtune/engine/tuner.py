"""One Tuner for the whole study, fed with the scheduler's jobs as they come."""

import re
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

import ray
from ray import tune
from ray.tune.experiment import Trial
from ray.tune.search import Searcher

from skewtune.engine.messages import Broken, Capacity, Done, Failed, Job, Lost, Report, Rows
from skewtune.engine.placement import Placement
from skewtune.engine.trainable import RoundInput, RoundTrainable, log_trial

LONGEST_IDLE_SECONDS = 20.0
CAPACITY_SECONDS = 2.0
NODE_LOST = re.compile(r"node (has )?died|temporarily unavailable|preempted", re.IGNORECASE)


class RoundCallback(tune.Callback):
    """Turns the scheduler's jobs into trials, and the trials' results into reports."""

    def __init__(
        self, inbox: SimpleQueue[Rows | Job], send: Callable[[Report], None], placement: Placement
    ) -> None:
        self._inbox, self._send, self._placement = inbox, send, placement
        self._rows: dict[str, Any] = {}
        self._unfinished: dict[str, RoundInput] = {}
        """By trial id, as are the following."""
        self._idle_since: dict[str, float] = {}
        self._evicted: set[str] = set()
        self._released_actors = 0
        self._capacity: Capacity | Broken | None = None
        self._capacity_due = 0.0

    def __reduce__(self) -> tuple[Any, ...]:
        # Tune pickles its plug-ins to restore them later. A study resumes from its records.
        return str, ("not restorable",)

    @property
    def _waiting(self) -> int:
        return sum(round_.job is not None for round_ in self._unfinished.values())

    def next_config(self, trial_id: str) -> dict[str, Any] | None:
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
            rows, bundle = self._rows[message.dataset], self._placement.bundle(message.needs)
            self._unfinished[trial_id] = RoundInput(message.attempt, bundle, message, rows)
            return {**message.description, "round": self._unfinished[trial_id]}

    def should_stop(self, trial_id: str, result: Mapping[str, Any]) -> bool:
        """Tune keeps just one spare actor, and a new one takes seconds to import torch. So a
        finished trial holds on to its actor until a waiting trial can take it over."""
        if not result["idle"] or trial_id in self._evicted:
            return False
        since = self._idle_since.setdefault(trial_id, time.monotonic())
        wanted = self._waiting > self._released_actors
        if not wanted and time.monotonic() - since < LONGEST_IDLE_SECONDS:
            return False
        self._released_actors += wanted
        del self._idle_since[trial_id]
        return True

    def on_trial_start(self, iteration: int, trials: Any, trial: Trial, **info: Any) -> None:
        if round_ := self._unfinished.get(trial.trial_id):
            round_.clear()
        self._released_actors = max(0, self._released_actors - 1)

    def on_trial_result(
        self, iteration: int, trials: Any, trial: Trial, result: dict[str, Any], **info: Any
    ) -> None:
        # Popped, since Tune keeps every trial's last result.
        report, actor = result.pop("report"), result.pop("actor")
        if isinstance(report, Failed):
            print(report.traceback, flush=True)  # The engine's output is the study's log.
        if isinstance(report, Done):
            log_trial(str(trial), trial.config, result["metrics"])
        if report:
            self._send(report)
        if result["idle"]:
            self._unfinished.pop(trial.trial_id, None)
        actors = len(self._unfinished) - self._waiting + len(self._idle_since)
        if trial.trial_id in self._idle_since and actors > self._placement.most_actors:
            # It must make way for another study, and Tune would cache it.
            del self._idle_since[trial.trial_id]
            self._evicted.add(trial.trial_id)
            ray.kill(actor)

    def on_trial_error(self, iteration: int, trials: Any, trial: Trial, **info: Any) -> None:
        self._evicted.discard(trial.trial_id)
        self._idle_since.pop(trial.trial_id, None)
        if round_ := self._unfinished.pop(trial.trial_id, None):
            # `get_error` reads a copy that Tune makes only when it saves its state.
            error = Path(trial.error_file).read_text() if trial.error_file else "Its worker died."
            cause = error.strip().splitlines()[-1][:300]
            self._send(Lost(round_.attempt, cause, with_node=bool(NODE_LOST.search(error))))

    def _report_capacity(self) -> None:
        if time.monotonic() >= self._capacity_due:
            held = [round_.bundle for round_ in self._unfinished.values()]
            capacity = self._placement.capacity(held, running=len(held) - self._waiting)
            self._capacity_due = time.monotonic() + CAPACITY_SECONDS
            if capacity != self._capacity:
                self._capacity = capacity
                self._send(capacity)


class RoundSearcher(Searcher):
    def __init__(self, rounds: RoundCallback) -> None:
        super().__init__()
        self._rounds = rounds

    def suggest(self, trial_id: str) -> dict[str, Any] | None:
        return self._rounds.next_config(trial_id)

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """The callback passes outcomes on."""

    def get_state(self) -> dict[str, Any]:
        return {}

    def save(self, checkpoint_path: str) -> None:
        """A study resumes from its records."""


def _trial_name(trial: Trial) -> str:
    """Such as `pid smote r1f1 8-15`: the data set, the method, the fold and the configs."""
    numbers = list(trial.config["trials"])
    words = [value for value in trial.config.values() if isinstance(value, str)]
    return f"{' '.join(words)} {numbers[0]}-{numbers[-1]}"


def run_tuner(
    inbox: SimpleQueue[Rows | Job],
    send: Callable[[Report | str], None],
    scratch: str,
    embedded: bool,
) -> None:
    """Plain text that is sent is a warning for the user."""
    rounds = RoundCallback(inbox, send, Placement(embedded, warn=send))
    tune.Tuner(
        RoundTrainable,
        tune_config=tune.TuneConfig(
            search_alg=RoundSearcher(rounds),
            num_samples=-1,
            reuse_actors=True,
            trial_name_creator=_trial_name,
            trial_dirname_creator=lambda trial: trial.trial_id,
        ),
        run_config=tune.RunConfig(
            name="rounds",
            storage_path=scratch,
            stop=rounds.should_stop,
            callbacks=[rounds],
            checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            verbose=0,
        ),
    ).fit()
