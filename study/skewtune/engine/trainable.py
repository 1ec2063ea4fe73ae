"""A round as a Tune trainable."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any, Self

from skewtune.engine.imports import without_garbage_collection

with without_garbage_collection():
    import ray
    from ray import tune

    from skewtune.engine.environment import undo_offline
    from skewtune.engine.messages import TRIAL_LINE, Done, Failed, Job, Progressed
    from skewtune.engine.work import work


@dataclass(frozen=True)
class Shared:
    """References into Ray's object store, of which each node holds one copy for all its workers."""

    rows: Any
    row_lists: Any = None
    """Those of the job's round, by field, if they are long."""


@dataclass
class RoundInput:
    """Tune copies, stores and sends back a trial's config, so the job is taken out after use."""

    attempt: str
    bundle: dict[str, float]
    job: Job | None
    shared: Shared | None
    report_seconds: float = 0.0

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __repr__(self) -> str:
        return "round"

    def clear(self) -> None:
        self.job = self.shared = None


class RoundTrainable(tune.Trainable):
    """Each step reports progress, and the last one the outcome."""

    @classmethod
    def default_resource_request(cls, config: dict[str, Any]) -> tune.PlacementGroupFactory:
        return tune.PlacementGroupFactory([config["round"].bundle])

    def setup(self, config: dict[str, Any]) -> None:
        undo_offline()
        self._thread = ThreadPoolExecutor(max_workers=1)
        self.reset_config(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        round_: RoundInput = new_config["round"]
        job, shared = round_.job, round_.shared
        assert job
        assert shared
        log_trial(self.trial_name, new_config)
        if shared.row_lists:
            job = replace(job, round=replace(job.round, **ray.get(shared.row_lists)))
        if job.needs.torch and "torch" not in sys.modules:
            self._thread.submit(_import_torch)
        self._progress: Progressed | None = None
        self._report_seconds = round_.report_seconds
        rows, gpu = ray.get(shared.rows), round_.bundle.get("GPU", 0)
        self._outcome = [self._thread.submit(work, job, rows, gpu, self._keep)]
        round_.clear()
        return True

    def step(self) -> dict[str, Any]:
        if not wait(self._outcome, timeout=self._report_seconds).done:
            return {"metrics": {}, "ended": False, "report": self._progress}
        report: Done | Failed = self._outcome.pop().result()
        metrics = report.metrics if isinstance(report, Done) else {}
        if isinstance(report, Done):
            log_trial(self.trial_name, self.config, metrics)
        return {"metrics": metrics, "ended": True, "report": report}

    def save_checkpoint(self, checkpoint_dir: str) -> None:
        """Tune would keep the actor of a stopped trial, but not that of one that fails to pause."""
        raise RuntimeError("This worker makes way for another study.")

    def _keep(self, progress: Progressed) -> None:
        self._progress = progress


def _import_torch() -> None:
    with without_garbage_collection():
        import_module("torch")


def log_trial(name: str, config: dict[str, Any], metrics: dict[str, float] | None = None) -> None:
    """For a worker's log in Ray's dashboard, and the engine's own."""
    facts = {"metrics": metrics, "params": config["trials"]}
    event = "started" if metrics is None else "ended"
    print(f"{TRIAL_LINE}{name} {event}: {json.dumps(facts, default=str)}", flush=True)
