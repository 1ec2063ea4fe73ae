"""What a study pays beside and after its training, as its rows, columns and classes grow.

    python benchmarks/closing.py [--methods best] [ROWSxCOLUMNSxCLASSES ...]

Each search trains one config on a sample, and its scores of all rows are made up. All else is real:
the blend, calibration, intervals, importance, MLflow and the report, then `export` and `results`.
"""

import argparse
import multiprocessing
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil

from skewtune.api.export import export_study
from skewtune.engine.inline import InlineEngine
from skewtune.engine.messages import Job, Report
from skewtune.planning.plan import Plan, plan_study
from skewtune.planning.source import read_study
from skewtune.results.build import load_results
from skewtune.running.study import run_study
from skewtune.store.directory import StudyDirectory
from skewtune.tracking import Mirror
from skewtune_trainables.round.records import Fold

SHAPES = ("100000x30x2", "1000000x30x2", "20000x30x20", "20000x30x200", "2000x500x2", "2000x5000x2")
TRAINED_ROWS = 600
RARE_SHARE = 0.01


class SampledEngine(InlineEngine):
    """It interrupts the study once the last round is recorded, by leaving `close` with an error."""

    def do(self, job: Job) -> Report:
        labels, task = job.rows.labels, job.round

        def some(rows: np.ndarray) -> np.ndarray:
            each = max(TRAINED_ROWS // task.classes, 2)
            return np.concatenate([rows[labels[rows] == k][:each] for k in range(task.classes)])

        def scores(rows: np.ndarray) -> np.ndarray:
            random = np.random.default_rng(task.trials[0].seed)
            noise = random.standard_normal((len(rows), task.classes), np.float32)
            noise[np.arange(len(rows)), labels[rows]] += 2.5
            return noise

        folds = tuple(Fold(some(fold.train), some(fold.validation)) for fold in task.folds)
        trials = tuple(
            replace(
                trial,
                params=trial.params | {"epochs": 2} if "epochs" in trial.params else trial.params,
            )
            for trial in task.trials
        )
        brief = replace(task, folds=folds, trials=trials, test_rows=task.test_rows[:10])
        done = super().do(replace(job, round=brief))
        assert done.record, done.cause
        made_up = {
            "test_scores": scores(task.test_rows),
            "out_of_fold": scores(np.concatenate([fold.validation for fold in task.folds])),
        }
        return replace(done, artifacts=replace(done.artifacts, **made_up))

    def close(self) -> None:
        raise KeyboardInterrupt


def planned(shape: str, methods: str) -> Plan:
    rows, columns, classes = map(int, shape.split("x"))
    random = np.random.default_rng(0)
    rare = max(RARE_SHARE, 100 / rows) if classes == 2 else 0.2
    shares = np.geomspace(1, rare, classes)
    labels = random.choice(classes, rows, p=shares / shares.sum())
    table = random.standard_normal((rows, columns), np.float32)
    table[:, :5] += random.standard_normal((classes, 5))[labels]
    named = methods.split(",") if "," in methods else methods
    return plan_study(read_study((table, labels), methods=named, trials=1))


def train(shape: str, methods: str, folder: Path) -> None:
    try:
        run_study(planned(shape, methods), StudyDirectory(folder), SampledEngine)
    except KeyboardInterrupt:
        return


def cost(step: Callable[[], object]) -> str:
    """Its CPU time, and the most memory that it adds."""
    process, ended = psutil.Process(), threading.Event()
    sizes, started = [process.memory_info().rss], time.process_time()

    def watch() -> None:
        while not ended.wait(0.02):
            sizes.append(process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    step()
    ended.set()
    return f"{time.process_time() - started:.1f} s, {(max(sizes) - sizes[0]) / 1e6:.0f} MB"


def close(shape: str, methods: str, folder: Path) -> list[str]:
    plan, directory = planned(shape, methods), StudyDirectory(folder)
    mirror = Mirror(directory, directory.own_tracking_uri)
    return [
        cost(lambda: run_study(plan, directory, SampledEngine, [mirror])),
        cost(lambda: export_study(folder, folder / "export")),
        cost(lambda: load_results(folder)),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("shapes", nargs="*", default=SHAPES)
    parser.add_argument("--methods", default="best")
    arguments, fresh = parser.parse_args(), multiprocessing.get_context("spawn")
    print(*(f"{title:>20}" for title in ("", "end of run", "export", "results")))
    for shape in arguments.shapes:
        with (
            tempfile.TemporaryDirectory() as folder,
            ProcessPoolExecutor(1, fresh, max_tasks_per_child=1) as process,
        ):
            process.submit(train, shape, arguments.methods, Path(folder)).result()
            costs = process.submit(close, shape, arguments.methods, Path(folder)).result()
        print(*(f"{cell:>20}" for cell in (shape, *costs)), flush=True)


if __name__ == "__main__":
    main()
