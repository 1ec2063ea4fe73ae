"""The workers of `scale.py`, which sleep in place of training. As a program, it is the engine."""

import itertools
import os
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import numpy as np

from skewtune.engine.messages import Job, Report
from skewtune_trainables.decisions.metrics import METRICS
from skewtune_trainables.round.records import (
    Artifacts,
    Curves,
    RoundRecord,
    TrialRecord,
)

EPOCHS = 20
MOST_PROCESSES = 32
"""Each takes about 200 MB. Beyond so many, workers are threads of a few processes."""
THREADS_PER_PROCESS = 500
ROUND_SECONDS, BUSY_FILE = "SCALE_ROUND_SECONDS", "SCALE_BUSY_FILE"

_models: list[bytes | None] = []
_training = threading.Lock()
_worker = threading.local()


def any_model(job: Job) -> bytes | None:
    """A real one, since MLflow is given the leader's. Each process trains it once, for an epoch."""
    with _training:
        if not _models:
            from skewtune_trainables.round.training import run_round

            task, rows = job.round, job.rows
            brief = replace(task.trials[0], params=task.trials[0].params | {"epochs": 1})
            first = replace(task, trials=(brief,))
            _, artifacts = run_round(first, rows)
            _models.append(artifacts and artifacts.model)
        return _models[0]


def sleep(job: Job, progress: Callable[[Report], None]) -> Report:
    """A worker's first round is shorter, so that they do not all end together."""
    task, random = job.round, np.random.default_rng()
    share = random.uniform(0.5, 1.5) if vars(_worker) else random.random()
    _worker.is_warm = True
    seconds, began = share * float(os.environ[ROUND_SECONDS]), time.time()
    with open(os.environ[BUSY_FILE], "a") as busy:  # noqa: PTH123
        print(began, began + seconds, file=busy)

    values = {trial.number: random.random((6, EPOCHS)) for trial in task.trials}
    params = {trial.number: trial.params for trial in task.trials}
    for epoch in range(1, EPOCHS + 1):
        time.sleep(max(0, began + seconds * epoch / EPOCHS - time.time()))
        so_far = {number: each[:, :epoch] for number, each in values.items()}
        curves = {n: Curves(*each[:4].tolist(), each[4:].T.tolist()) for n, each in so_far.items()}
        running = tuple(TrialRecord(n, params[n], "running", None, curves[n]) for n in params)
        live = RoundRecord(attempt=job.attempt, started_ms=int(1000 * began), trials=running)
        progress(Report(job.attempt, "running", record=live))

    trials = tuple(TrialRecord(n, params[n], "complete", 1, curves[n]) for n in params)
    best = max(trials, key=lambda trial: trial.curves.best)
    record = RoundRecord(
        attempt=job.attempt,
        started_ms=int(1000 * began),
        ended_ms=int(1000 * (began + seconds)),
        seconds=seconds,
        device="cpu",
        trials=trials,
        winner=best.number,
        validation=dict.fromkeys(METRICS, best.curves.best),
        notes=(),
    )
    sizes = len(task.test_rows), sum(len(fold.validation) for fold in task.folds)
    scores = (random.random((size, 2), dtype=np.float32) for size in sizes)
    model = any_model(job) if task.keep_model else None
    return Report(job.attempt, "done", record=record, artifacts=Artifacts(*scores, model))


def replace_training() -> None:
    """Ray calls this in each worker process."""
    from skewtune.engine import trainable

    trainable.work = sleep


class Host:
    """An actor that holds many trainables, and takes the calls that Tune makes to each."""

    def __init__(self) -> None:
        self._trainables: dict[int, object] = {}

    def call(self, key: int, method: str, *arguments: object, **options: object) -> object:
        from skewtune.engine.trainable import RoundTrainable

        if method != "__init__":
            return getattr(self._trainables[key], method)(*arguments, **options)
        self._trainables[key] = RoundTrainable(**options)
        return True


def use_threads_as_actors(workers: int) -> None:
    """Each trial still gets its placement group from Ray, and each call is still a Ray task."""
    import ray
    from ray.air.execution.resources.placement_group import PlacementGroupAcquiredResources

    remote_host = ray.remote(num_cpus=0, max_concurrency=THREADS_PER_PROCESS + 100)(Host)
    hosts, keys = [], itertools.count()

    def create(**options: object) -> SimpleNamespace:
        if not hosts:
            hosts.extend(remote_host.remote() for _ in range(0, workers, THREADS_PER_PROCESS))
        key = next(keys)
        call = partial(hosts[key % len(hosts)].call.remote, key)
        names = ("train", "reset", "stop", "get_auto_filled_metrics")
        methods = {name: partial(call, name) for name in names}
        methods["__ray_ready__"] = partial(call, "__init__", **options)
        return SimpleNamespace(**{k: SimpleNamespace(remote=v) for k, v in methods.items()})

    PlacementGroupAcquiredResources._annotate_remote_entity = lambda *_, **__: SimpleNamespace(
        remote=create
    )


def serve_as_on_a_cluster(descriptor: str, scratch: str, cores: str, *rest: str) -> None:
    """On a Ray of its own, it yet looks out for other studies and asks for further nodes."""
    from skewtune.engine import process, tuner

    run_tuner = tuner.run_tuner
    tuner.run_tuner = lambda *arguments, embedded: run_tuner(*arguments, embedded=False)
    if int(cores) > MOST_PROCESSES:
        use_threads_as_actors(int(cores))
    process.serve(descriptor, scratch, cores, *rest)


if __name__ == "__main__":
    from scale_workers import serve_as_on_a_cluster as serve  # So that workers find `Host`.

    serve(*sys.argv[1:])
