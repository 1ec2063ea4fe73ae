"""A study from start to end: the directory, the engine, the watchers and the last word."""

import logging
import time
from collections.abc import Callable, Sequence
from contextlib import closing, nullcontext, suppress
from functools import cache, partial

from threadpoolctl import threadpool_limits

from skewtune.common.errors import InputError, SkewtuneError, system_cause
from skewtune.engine.messages import Engine
from skewtune.planning.plan import Plan
from skewtune.planning.profiling import training_profile
from skewtune.planning.resuming import as_stored, continued, cut_short_searches, mended_methods
from skewtune.results.build import build_results
from skewtune.results.entry import Entry
from skewtune.results.importance import leaking_columns, measure_importance, stored_importance
from skewtune.results.model import Results
from skewtune.running.baseline import store_baseline
from skewtune.running.blending import store_blend
from skewtune.running.closing import explaining_deadline, training_deadline
from skewtune.running.correcting import store_draws
from skewtune.running.queue import RoundQueue
from skewtune.running.race import queue_for
from skewtune.running.scheduler import Scheduler
from skewtune.store.directory import StudyDirectory
from skewtune.store.files import write_whole
from skewtune.store.records import Status
from skewtune.store.repair import drop_damaged
from skewtune.store.resolved import resolved_study_file
from skewtune.store.watcher import Announce, Watcher

MOST_COLUMNS_EXPLAINED = 200
MOST_CLASSES_EXPLAINED = 30
"""Each class needs rows of its own, and scores them all, so the work grows with the square."""

logger = logging.getLogger("skewtune")


def run_study(
    plan: Plan,
    directory: StudyDirectory,
    start_engine: Callable[[], Engine],
    watchers: Sequence[Watcher] = (),
    started: float | None = None,
) -> Results:
    """Runs what is left of the study. A time limit counts from `started`, a monotonic time."""
    started = started or time.monotonic()
    deadline = training_deadline(plan, started, watchers)

    plan = as_stored(plan, StudyDirectory(directory.path))  # Refuses before anything is touched.
    try:
        directory.path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot create {directory.path}: {error.strerror}.") from error
    # Beside busy workers, the threads of a small matrix product wait longer than it takes.
    threads = threadpool_limits(1, "blas") if plan.spec.time_limit else nullcontext()
    with threads, directory.locked(), plan.code.loadable():
        _prepare(plan, directory)
        # If this run does not end either, what had finished at an earlier time limit stays so.
        earlier = directory.status().model_dump(include={"out_of_time", "equal_trials"})
        queue = queue_for(directory, by_the_clock=plan.spec.time_limit is not None)
        scheduler = Scheduler(plan, directory, queue, watchers)
        directory.write_status(scheduler.status())
        ending: dict[str, object] = {"state": "stopped"}
        announce = partial(_announce, watchers)
        try:
            for watcher in watchers:
                watcher.started()
            if queue.has_ready_round:
                with closing(start_engine()) as engine:
                    scheduler.run(engine, deadline)
            if not (queue.failures or plan.spec.time_limit):
                directory.drop_checkpoints()  # Of rounds that a change of the study left behind.
            counted = _counted(directory, queue, scheduler.status())
            _store_untrained(directory, counted, queue.failures, announce)
            for entry in directory.manifest.entries():
                scheduler.score_own_objective(Entry(directory, counted, *entry))
            ending = dict(
                _conclusion(directory, counted.model_copy(update={"failures": queue.failures}))
            )
            if (explained_by := explaining_deadline(plan, started, watchers)) is not None:
                _store_importance(plan, directory, counted, explained_by, announce)
        except SkewtuneError as error:
            ending = {"state": "failed", "error": str(error)}
        except OSError as error:
            kept = "Finished rounds are kept: run the same command to resume."
            ending = {"state": "failed", "error": f"{system_cause(error)} {kept}"}
        finally:
            status = scheduler.status().model_copy(
                update={**earlier, **ending, "seconds_left": None, "running": ()}
            )
            results = _close(directory, queue, status, watchers)
        assert results
        return results


def _announce(watchers: Sequence[Watcher], step: str) -> None:
    for watcher in watchers:
        watcher.step_reached(step)


def _prepare(plan: Plan, directory: StudyDirectory) -> None:
    stored = StudyDirectory(directory.path)
    manifest = continued(as_stored(plan, stored).manifest, stored)
    for dataset, method in mended_methods(plan.manifest, stored):
        directory.drop_method(dataset, method)
    directory.write_manifest(manifest)
    write_whole(directory.path / "study.yaml", resolved_study_file(manifest))
    for name, splits in plan.splits.items():
        directory.keep_splits(name, splits, plan.datasets[name].origins)
        if not directory.profile(name):
            parts = manifest.dataset(name), plan.datasets[name], directory.splits(name)
            directory.write_profile(name, training_profile(*parts))
    for damage in drop_damaged(directory):
        logger.warning(f"{damage} It will be rebuilt.")
    for search in list(cut_short_searches(plan, directory)):
        directory.drop_round(search, 0)


def _store_importance(
    plan: Plan, directory: StudyDirectory, status: Status, deadline: float, announce: Announce
) -> None:
    """Now, since the directory holds no rows. `explain` makes up for what is left out here."""
    leaks = cache(lambda name: leaking_columns(plan.datasets[name]))
    for dataset, method in sorted(directory.manifest.entries(), key=lambda e: not e[1].is_blend):
        if time.monotonic() > deadline:
            return
        entry, data = Entry(directory, status, dataset, method), plan.datasets[dataset.name]
        worth_it = (
            len(data.schema.columns) <= MOST_COLUMNS_EXPLAINED
            and len(data.schema.classes) <= MOST_CLASSES_EXPLAINED
            and not (data.schema.image_shape or method.is_baseline)
        )
        if worth_it and entry.state == "finished" and not stored_importance(entry):
            # A user's model may not load, or fail on shuffled rows. The study stands all the same.
            with suppress(Exception):
                model = entry.stored_model().restore(trust_code=True)
                leaking = leaks(dataset.name)
                if importance := measure_importance(
                    entry, data, model, leaking, announce, deadline
                ):
                    directory.write_importance(dataset.name, method.name, importance)


def _counted(directory: StudyDirectory, queue: RoundQueue, status: Status) -> Status:
    if all(search.finished for search in queue.searches()):
        return status.model_copy(update={"settled_trials": directory.manifest.trials})
    return status.model_copy(update={"out_of_time": True})


def _store_untrained(
    directory: StudyDirectory,
    status: Status,
    failures: dict[str, dict[str, str]],
    announce: Announce,
) -> None:
    for dataset in directory.manifest.datasets:
        entries = [Entry(directory, status, dataset, method) for method in dataset.methods]
        others = [entry for entry in entries if entry.method.is_searched]
        for baseline in (entry for entry in entries if entry.method.is_baseline):
            store_baseline(baseline)
        for blend in (entry for entry in entries if entry.method.is_blend):
            if cause := store_blend(blend, others, announce):
                failures[dataset.name][blend.method.name] = cause
        if dataset.evaluation == "bootstrap":
            store_draws([Entry(directory, status, dataset, m) for m in dataset.methods], announce)


def _conclusion(directory: StudyDirectory, status: Status) -> Status:
    failed = any(Entry(directory, status, *entry).error for entry in directory.manifest.entries())
    return status.model_copy(update={"state": "failed" if failed else "finished"})


def _close(
    directory: StudyDirectory, queue: RoundQueue, status: Status, watchers: Sequence[Watcher]
) -> Results | None:
    """None after Ctrl-C."""
    try:
        directory.write_status(status)
        if status.settled_trials == directory.manifest.trials:
            for progress in queue.searches():
                if progress.finished and progress.best_first is not None:
                    directory.drop_beaten(progress.search, progress.best_first)
        for watcher in watchers:
            watcher.concluded(status)
        if status.state == "stopped":
            return None
        results = build_results(directory, status, announce := partial(_announce, watchers))
        for watcher in watchers:
            watcher.catch_up(status, announce)
        return results
    finally:
        for watcher in watchers:
            if warning := watcher.ended(status):
                logger.warning(warning)
