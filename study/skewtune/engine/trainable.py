"""A job as a Tune trainable, and how its large parts reach the worker."""

import hashlib
import json
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from importlib import import_module
from types import SimpleNamespace
from typing import Any
from weakref import WeakValueDictionary

from skewtune.engine.environment import undo_offline, without_garbage_collection

with without_garbage_collection():
    import ray
    from ray import tune

    from skewtune.engine.messages import TRIAL_LINE, Job, Report
    from skewtune.engine.work import work


class _References(list[Any]):
    """A plain list cannot be held weakly."""


class ObjectStore:
    """Keeps what jobs have in common in Ray's, of which a node has one for all its workers."""

    def __init__(self) -> None:
        self._rows: dict[str, Any] = {}
        self._in_use: WeakValueDictionary[bytes, _References] = WeakValueDictionary()

    def put(self, job: Job) -> Job:
        """The job with references in place of its rows and its lists of row numbers."""
        dataset, round_, digest = job.dataset, job.round, hashlib.sha256()
        if dataset not in self._rows:
            self._rows[dataset] = ray.put(job.rows)
        lists = {"folds": round_.folds, "test_rows": round_.test_rows}
        pickle.dump((dataset, lists), SimpleNamespace(write=digest.update), protocol=5)
        if not (references := self._in_use.get(key := digest.digest())):
            references = self._in_use[key] = _References([self._rows[dataset], ray.put(lists)])
        bare = replace(round_, folds=(), test_rows=round_.test_rows[:0].copy())
        return replace(job, round=bare, rows=references)

    @staticmethod
    def get(job: Job) -> Job:
        rows, lists = ray.get(job.rows)
        return replace(job, round=replace(job.round, **lists), rows=rows)


class RoundTrainable(tune.Trainable):
    """Each step reports progress, and the last one the outcome."""

    @classmethod
    def default_resource_request(cls, config: dict[str, Any]) -> tune.PlacementGroupFactory:
        return tune.PlacementGroupFactory([config["job"].bundle])

    def setup(self, config: dict[str, Any]) -> None:
        undo_offline()
        self._thread = ThreadPoolExecutor(max_workers=1)
        self.reset_config(self.config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        job = ObjectStore.get(new_config.pop("job"))  # Tune sends the config back with each result.
        log_trial(self.trial_name, new_config)
        if job.needs.torch and "torch" not in sys.modules:
            self._thread.submit(_import_torch)
        self._progress: Report | None = None
        self._outcome = [self._thread.submit(work, job, self._keep)]
        return True

    def step(self) -> dict[str, Any]:
        if not wait(self._outcome, timeout=self.config["report_seconds"]).done:
            return {"metrics": {}, "ended": False, "report": self._progress}
        report, metrics = self._outcome.pop().result(), {}
        if report.state == "done" and (record := report.record):
            best = record.best_trial
            metrics = record.validation | ({"objective": best.score or 0.0} if best else {})
            log_trial(self.trial_name, self.config, metrics)
        return {"metrics": metrics, "ended": True, "report": report}

    def save_checkpoint(self, checkpoint_dir: str) -> None:
        """Tune would keep the actor of a stopped trial, but not that of one that fails to pause."""
        raise RuntimeError("This worker makes way for another study.")

    def _keep(self, progress: Report) -> None:
        self._progress = progress


def _import_torch() -> None:
    with without_garbage_collection():
        import_module("torch")


def log_trial(name: str, config: dict[str, Any], metrics: dict[str, float] | None = None) -> None:
    """For a worker's log in Ray's dashboard, and the engine's own."""
    facts = {"metrics": metrics, "params": config["trials"]}
    event = "started" if metrics is None else "ended"
    print(f"{TRIAL_LINE}{name} {event}: {json.dumps(facts, default=str)}", flush=True)
