"""A round as a Tune trainable."""

import json
import time
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Any, Self

import ray
from ray import tune

from skewtune.engine.environment import undo_offline
from skewtune.engine.messages import TRIAL_LINE, Done, Failed, Job, Progressed
from skewtune.engine.work import work

REPORT_SECONDS = 5.0
IDLE_SECONDS = 0.05


@dataclass
class RoundInput:
    """Tune copies, stores and sends back a trial's config, so the job is taken out after use."""

    attempt: str
    bundle: dict[str, float]
    job: Job | None
    rows: Any
    """An object reference, so that a data set goes to each node once."""

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __repr__(self) -> str:
        return "round"

    def clear(self) -> None:
        self.job = self.rows = None


class RoundTrainable(tune.Trainable):
    """Each step reports progress, then the outcome, then idles until the trial is stopped."""

    @classmethod
    def default_resource_request(cls, config: dict[str, Any]) -> tune.PlacementGroupFactory:
        return tune.PlacementGroupFactory([config["round"].bundle])

    def setup(self, config: dict[str, Any]) -> None:
        undo_offline()
        self._thread = ThreadPoolExecutor(max_workers=1)
        self.reset_config(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        round_: RoundInput = new_config["round"]
        self._progress: Progressed | None = None
        self._outcome: Future[Done | Failed] | None = None
        self._metrics: dict[str, float] = {}
        if round_.job:
            log_trial(self.trial_name, new_config)
            rows, gpu = ray.get(round_.rows), round_.bundle.get("GPU", 0)
            self._outcome = self._thread.submit(work, round_.job, rows, gpu, self._keep)
        round_.clear()
        return True

    def step(self) -> dict[str, Any]:
        report: Progressed | Done | Failed | None = None
        if self._outcome is None:
            time.sleep(IDLE_SECONDS)
        elif wait([self._outcome], timeout=REPORT_SECONDS).done:
            report, self._outcome = self._outcome.result(), None
        else:
            report = self._progress
        if isinstance(report, Done):
            self._metrics = report.metrics
            log_trial(self.trial_name, self.config, self._metrics)
        actor = ray.get_runtime_context().current_actor
        idle = self._outcome is None
        return {"metrics": self._metrics, "idle": idle, "report": report, "actor": actor}

    def _keep(self, progress: Progressed) -> None:
        self._progress = progress


def log_trial(name: str, config: dict[str, Any], metrics: dict[str, float] | None = None) -> None:
    """For a worker's log in Ray's dashboard, and the engine's own."""
    facts = {"metrics": metrics, "params": config["trials"]}
    event = "started" if metrics is None else "ended"
    print(f"{TRIAL_LINE}{name} {event}: {json.dumps(facts, default=str)}", flush=True)
