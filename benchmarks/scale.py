"""How many workers one driver keeps busy, on a real Ray with rounds that only sleep.

    python benchmarks/scale.py [--workers 1000] [--round-seconds 60] [--tracking-uri http://...]

The first column is a minute of a study on that many workers, from when all have begun. The second
is a whole study on a few, since proposals cost more late in a search. Optuna, Tune, the records, a
storage folder and MLflow are real. Without a server, MLflow is SQLite.

Ray is one node with a logical CPU for each worker, so there is no network and no autoscaler. Each
round is a Tune trial, and each worker holds a placement group. Above 32 workers, they are threads
of two actors, since 1,000 processes would take 200 GB.

The driver and Tune each need a core. A round costs about 20 ms in the scheduler and Optuna (38 over
whole searches), 26 ms in Tune, and 23 ms in MLflow's client and storage.
"""

import argparse
import math
import os
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil
import scale_workers

from skewtune.engine.messages import Report
from skewtune.engine.process import EngineProcess

TRIALS = 100
SEARCHES_PER_METHOD = 4
SEARCHES_PER_WORKER = 0.75
"""Each has two rounds in a wave, so some always wait."""
MEASURED_SECONDS = 60


@dataclass(frozen=True)
class Load:
    workers: int
    round_seconds: float
    searches: int
    seconds: float = math.inf


WHOLE_STUDY = Load(workers=4, round_seconds=0.2, searches=16)


class MeteredEngine(EngineProcess):
    """Counts from when all workers have begun, and interrupts the study once the time is over."""

    module = scale_workers.__name__

    def __init__(self, log: Path, load: Load) -> None:
        super().__init__(log, load.workers)
        self._load, self._starts_seen = load, 0
        self.rounds = self.trials = 0
        self.began: np.ndarray | None = None

    def receive(self, timeout: float):
        if self.began is not None and time.time() > self.began[0] + self._load.seconds:
            raise KeyboardInterrupt
        report = super().receive(timeout)
        if not isinstance(report, Report):
            return report
        self._starts_seen += report.state == "running" and not report.record
        if self.began is None and self._starts_seen >= self._load.workers:
            self.began = self._clocks()
        if self.began is not None and report.state == "done":
            self.rounds += 1
            self.trials += len(report.record.trials)
        return report

    def close(self) -> None:
        self.ended = self._clocks()
        self.memory = psutil.Process(self._process.pid).memory_info().rss
        super().close()

    def _clocks(self) -> np.ndarray:
        """The time, then the CPU seconds of the scheduler, the driver's other threads and Tune."""
        tune, own = sum(psutil.Process(self._process.pid).cpu_times()[:2]), time.thread_time()
        return np.array([time.time(), own, time.process_time() - own, tune])


def study_of(searches: int, folder: Path) -> dict:
    import pandas as pd

    table = pd.DataFrame(np.random.default_rng(0).random((1000, 8))).add_prefix("x")
    table.assign(rare=table["x0"] < 0.1).to_csv(folder / "rows.csv", index=False)
    methods = range(math.ceil(searches / SEARCHES_PER_METHOD))
    return {
        "name": f"scale-{time.time_ns()}",
        "datasets": [{"path": str(folder / "rows.csv"), "target": "rare"}],
        "methods": [{"name": f"m{number}", "method": "cost_sensitive"} for number in methods],
        "evaluation": {"test": "nested"},
        "resources": {"gpu": 0},
        "trials": TRIALS,
    }


def measure(load: Load, tracking_uri: str | None) -> dict[str, str]:
    import mlflow  # noqa: F401  Imports are paid once, and are no cost of a round.

    from skewtune.cluster.backup import Backup
    from skewtune.cluster.storage import Folder
    from skewtune.planning.plan import plan_study
    from skewtune.planning.source import read_study
    from skewtune.running.study import run_study
    from skewtune.store.directory import StudyDirectory
    from skewtune.tracking import Mirror

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        folder = Path(scratch)
        os.environ[scale_workers.ROUND_SECONDS] = str(load.round_seconds)
        os.environ[scale_workers.BUSY_FILE] = str(folder / "busy")
        plan = plan_study(read_study(study_of(load.searches, folder)))
        directory = StudyDirectory(folder / "study")
        mirror = Mirror(directory, tracking_uri or directory.own_tracking_uri)
        watchers = [Backup(directory.path, Folder(folder / "storage"), "storage"), mirror]
        engine = MeteredEngine(folder / "ray.log", load)
        try:
            results = run_study(plan, directory, lambda: engine, watchers)
            if results.state != "finished":
                raise SystemExit(results.error or "The study failed.")
        except KeyboardInterrupt:
            if engine.began is None:
                raise
        spans = np.loadtxt(folder / "busy").clip(engine.began[0], engine.ended[0])
        mirrored = mirror._written.configs / directory.status().trials_done

    wall, scheduler, aside, tune = engine.ended - engine.began
    driver_memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    per_round = 1000 / engine.rounds
    return {
        "workers": f"{load.workers}",
        "each is a": "thread" if load.workers > scale_workers.MOST_PROCESSES else "process",
        "seconds a round": f"{load.round_seconds:g}",
        "searches": f"{load.searches}",
        "rounds measured": f"{engine.rounds}",
        "trials a round": f"{engine.trials / engine.rounds:.1f}",
        "rounds a second": f"{engine.rounds / wall:.1f}",
        "workers busy, %": f"{100 * np.diff(spans).sum() / (load.workers * wall):.1f}",
        "trials in MLflow at the end, %": f"{100 * mirrored:.0f}",
        "scheduling and Optuna, CPU ms a round": f"{per_round * scheduler:.1f}",
        "MLflow and storage, CPU ms a round": f"{per_round * aside:.1f}",
        "Tune, CPU ms a round": f"{per_round * tune:.1f}",
        "memory of driver and Tune, MB": f"{(driver_memory + engine.memory) / 1e6:.0f}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--workers", type=int, default=1000)
    parser.add_argument("--round-seconds", type=float, default=60)
    parser.add_argument("--tracking-uri")
    arguments = parser.parse_args()
    paths = str(Path(__file__).resolve().parent), os.environ.get("PYTHONPATH")
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    os.environ["__RAY_WORKER_PROCESS_SETUP_HOOK_ENV_VAR"] = "scale_workers.replace_training"
    searches = math.ceil(SEARCHES_PER_WORKER * arguments.workers)
    many = Load(arguments.workers, arguments.round_seconds, searches, MEASURED_SECONDS)
    columns = []
    for load in (many, WHOLE_STUDY):
        with ProcessPoolExecutor(1) as process:  # Each has its own peak of memory.
            columns.append(process.submit(measure, load, arguments.tracking_uri).result())
    for row in columns[0]:
        print(f"{row:40}", *(f"{column[row]:>8}" for column in columns))


if __name__ == "__main__":
    main()
