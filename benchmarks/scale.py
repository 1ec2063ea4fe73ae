"""How many rounds one driver can hand out, record, copy to storage and mirror to MLflow.

    python benchmarks/scale.py [--searches 20 200] [--tracking-uri http://host:5000]

Everything is real but the training, which returns at once. Costs are CPU time, so they hold on a
head where the driver and the engine each have a core. Without a server, MLflow is SQLite.
"""

import argparse
import os
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil

from skewtune.engine.messages import Done, Job, Rows
from skewtune.engine.process import EngineProcess
from skewtune_trainables.decisions.metrics import METRICS
from skewtune_trainables.round.records import (
    Artifacts,
    Curves,
    Round,
    RoundRecord,
    TrialRecord,
)

TRIALS = 100
SEARCHES_PER_METHOD = 4
EPOCHS = 20

_models: list[bytes | None] = []


def any_model(task: Round, rows: Rows) -> bytes | None:
    """A real one, since MLflow is given the leader's. Each worker trains it once, for an epoch."""
    if not _models:
        from skewtune_trainables.round.training import run_round

        brief = replace(task.trials[0], params=task.trials[0].params | {"epochs": 1})
        _, artifacts = run_round(replace(task, trials=(brief,)), rows.features, rows.labels)
        _models.append(artifacts and artifacts.model)
    return _models[0]


def instant_work(job: Job, rows: Rows, on_gpu: bool, report: object) -> Done:
    task, trials = job.round, []
    for trial in task.trials:
        random = np.random.default_rng(trial.seed)
        curves = Curves(*random.random((4, EPOCHS)).tolist(), random.random((EPOCHS, 2)).tolist())
        trials.append(TrialRecord(trial.number, trial.params, "complete", 1, curves))
    best, now = max(trials, key=lambda trial: trial.curves.best), time.time_ns() // 10**6
    record = RoundRecord(
        attempt=job.attempt,
        started_ms=now,
        ended_ms=now,
        seconds=0.0,
        device="cpu",
        trials=tuple(trials),
        winner=best.number,
        validation=dict.fromkeys(METRICS, best.curves.best),
        notes=(),
    )
    sizes = len(task.test_rows), sum(len(fold.validation) for fold in task.folds)
    scores = (random.random((size, 2), dtype=np.float32) for size in sizes)
    model = any_model(task, rows) if task.keep_model else None
    return Done(job.attempt, record, Artifacts(*scores, model))


def replace_training() -> None:
    """Ray calls this in each worker."""
    from skewtune.engine import trainable

    trainable.work = instant_work


class MeteredEngine(EngineProcess):
    """Counts from the first finished round, so that Ray's start is left out."""

    rounds = 0
    cpu_seconds = memory = 0.0

    def receive(self, timeout: float):
        report = super().receive(timeout)
        if isinstance(report, Done):
            if not self.rounds:
                self._began = self._cpu()
            self.rounds += 1
        return report

    def close(self) -> None:
        self.cpu_seconds = self._cpu()[0] - self._began[0]
        self.scheduler_seconds = self._cpu()[1] - self._began[1]
        self.memory = psutil.Process(self._process.pid).memory_info().rss
        super().close()

    def _cpu(self) -> tuple[float, float]:
        return sum(psutil.Process(self._process.pid).cpu_times()[:2]), time.thread_time()


def measure(searches: int, tracking_uri: str | None) -> dict[str, str]:
    import optuna  # noqa: F401  Imports are paid once, and would favour the larger study.
    import pandas as pd

    from skewtune.cluster.backup import Backup
    from skewtune.cluster.storage import Folder
    from skewtune.planning.plan import plan_study
    from skewtune.planning.source import read_study
    from skewtune.running.study import run_study
    from skewtune.store.directory import StudyDirectory
    from skewtune.tracking import Mirror

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        table = pd.DataFrame(np.random.default_rng(0).random((1000, 8))).add_prefix("x")
        table.assign(rare=table["x0"] < 0.1).to_csv(folder / "rows.csv", index=False)
        methods = range(searches // SEARCHES_PER_METHOD)
        study = {
            "name": f"scale-{time.time_ns()}",
            "datasets": [{"path": str(folder / "rows.csv"), "target": "rare"}],
            "methods": [{"name": f"m{number}", "method": "cost_sensitive"} for number in methods],
            "evaluation": {"test": "nested"},
            "trials": TRIALS,
        }
        plan, directory = plan_study(read_study(study)), StudyDirectory(folder / "study")
        watchers = [
            Backup(directory.path, Folder(folder / "storage"), "storage"),
            Mirror(directory, tracking_uri or directory.own_tracking_uri),
        ]
        engine = MeteredEngine(folder / "ray.log")
        began = time.process_time() - time.thread_time(), time.monotonic()
        results = run_study(plan, directory, lambda: engine, watchers)
    if results.state != "finished":
        raise SystemExit(results.error or "The study failed.")

    aside = time.process_time() - time.thread_time() - began[0]
    wall, trials = time.monotonic() - began[1], searches * TRIALS
    driver = engine.scheduler_seconds + aside
    driver_memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    rate = engine.rounds / max(driver, engine.cpu_seconds)
    return {
        "searches": f"{searches}",
        "rounds": f"{engine.rounds}",
        "scheduling and Optuna, ms a trial": f"{1000 * engine.scheduler_seconds / trials:.1f}",
        "MLflow and storage, ms a trial": f"{1000 * aside / trials:.1f}",
        "Tune, ms a trial": f"{1000 * engine.cpu_seconds / trials:.1f}",
        "in all, ms a trial": f"{1000 * (driver + engine.cpu_seconds) / trials:.1f}",
        "rounds a second": f"{rate:.1f}",
        "MLflow runs a second": f"{rate * trials / engine.rounds:.0f}",
        "workers at one-minute rounds": f"{60 * rate:.0f}",
        "memory of driver and Tune, MB": f"{(driver_memory + engine.memory) / 1e6:.0f}",
        "wall time, s": f"{wall:.0f}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--searches", type=int, nargs="+", default=[20, 200])
    parser.add_argument("--tracking-uri")
    arguments = parser.parse_args()
    os.environ["PYTHONPATH"] = str(Path(__file__).resolve().parent)
    os.environ["__RAY_WORKER_PROCESS_SETUP_HOOK_ENV_VAR"] = "scale.replace_training"
    columns = []
    for searches in arguments.searches:
        with ProcessPoolExecutor(1) as process:  # Each size has its own peak of memory.
            columns.append(process.submit(measure, searches, arguments.tracking_uri).result())
    for row in columns[0]:
        print(f"{row:36}", *(f"{column[row]:>8}" for column in columns))


if __name__ == "__main__":
    main()
