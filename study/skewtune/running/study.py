"""A study from start to end: the directory, the engine, the watchers and the last word."""

import logging
import math
import time
from collections.abc import Callable, Sequence
from contextlib import closing

from skewtune.engine.messages import Engine
from skewtune.errors import InputError, SkewtuneError
from skewtune.planning.plan import Plan
from skewtune.planning.resuming import continued
from skewtune.results.build import build_results
from skewtune.results.entry import Entry
from skewtune.results.model import Results
from skewtune.running.ledger import Ledger
from skewtune.running.scheduler import Scheduler
from skewtune.store.directory import StudyDirectory
from skewtune.store.files import write_whole
from skewtune.store.records import Status
from skewtune.store.resolved import resolved_study_file
from skewtune.store.watcher import Watcher

CLOSING_SECONDS = 8.0
CLOSING_SHARE = 0.04
"""Of a time limit, these are kept for the results, the report and MLflow."""

logger = logging.getLogger("skewtune")


def run_study(
    plan: Plan,
    directory: StudyDirectory,
    start_engine: Callable[[], Engine],
    watchers: Sequence[Watcher] = (),
    started: float | None = None,
) -> Results:
    """Runs what is left of the study. A time limit counts from `started`, a monotonic time."""
    deadline = math.inf
    if limit := plan.spec.time_limit:
        deadline = (started or time.monotonic()) + limit * (1 - CLOSING_SHARE) - CLOSING_SECONDS

    continued(plan.manifest, StudyDirectory(directory.path))  # Refuses before anything is touched.
    try:
        directory.path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot create {directory.path}: {error.strerror}.") from error
    with directory.locked():
        _prepare(plan, directory)
        ledger = Ledger(directory, evenly=limit is not None)
        scheduler = Scheduler(plan, directory, ledger, watchers)
        directory.write_status(scheduler.status())
        ending: dict[str, object] = {"state": "stopped"}
        try:
            for watcher in watchers:
                watcher.started()
            if ledger.has_ready_round:
                with closing(start_engine()) as engine:
                    scheduler.run(engine, deadline)
            ending = dict(_conclusion(directory, ledger, scheduler.status()))
        except (SkewtuneError, OSError) as error:
            ending = {"state": "failed", "error": str(error)}
        finally:
            status = scheduler.status().model_copy(update={**ending, "seconds_left": None})
            _close(directory, ledger, status, watchers)
        return build_results(directory, status)


def _prepare(plan: Plan, directory: StudyDirectory) -> None:
    manifest = continued(plan.manifest, StudyDirectory(directory.path))
    directory.write_manifest(manifest)
    write_whole(directory.path / "study.yaml", resolved_study_file(manifest))
    for name, splits in plan.splits.items():
        directory.keep_splits(name, splits)


def _conclusion(directory: StudyDirectory, ledger: Ledger, status: Status) -> Status:
    manifest = directory.manifest
    common = {plan.name: ledger.trials_in_common(plan.name) for plan in manifest.datasets}
    short = {name: trials for name, trials in common.items() if trials < manifest.trials}
    usable = {name: n for name, n in short.items() if n >= max(1, status.settled_trials)}
    settled = status.settled_trials if short else manifest.trials
    status = status.model_copy(update={"counted_trials": usable, "settled_trials": settled})
    if usable != short:
        error = "The time limit came before every method had a result. Run again to go on."
        return status.model_copy(update={"state": "stopped", "error": error})
    failed = any(Entry(directory, status, *entry).error for entry in manifest.entries())
    return status.model_copy(update={"state": "failed" if failed else "finished"})


def _close(
    directory: StudyDirectory, ledger: Ledger, status: Status, watchers: Sequence[Watcher]
) -> None:
    try:
        directory.write_status(status)
        if status.settled_trials == directory.manifest.trials:
            for progress in ledger.searches():
                if progress.finished and progress.best_first is not None:
                    directory.drop_beaten(progress.search, progress.best_first)
    finally:
        for watcher in watchers:
            if warning := watcher.ended(status):
                logger.warning(warning)
