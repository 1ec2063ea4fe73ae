"""Runs a study on this machine."""

import os
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from time import monotonic
from typing import Unpack

from skewtune.api.machine import engine_here, named_tracking_uri, plan_here, workers_here
from skewtune.api.options import LocalKeys, with_keywords
from skewtune.api.results import Results
from skewtune.common.credentials import without_credentials
from skewtune.engine.cores import usable_cores
from skewtune.engine.inline import InlineEngine
from skewtune.engine.local import LocalEngine
from skewtune.engine.messages import Engine
from skewtune.engine.nursery import Nursery
from skewtune.engine.process import EngineProcess
from skewtune.planning.racing import races
from skewtune.planning.source import StudySource, read_study
from skewtune.running.closing import affords_own_database, final_deadline, training_deadline
from skewtune.running.display import Display
from skewtune.running.heartbeat import PLANNING, announced
from skewtune.running.study import run_study
from skewtune.spec.study import StudySpec
from skewtune.store.directory import StudyDirectory
from skewtune.store.files import folder_name
from skewtune.store.watcher import Watcher
from skewtune.tracking import Mirror, MirrorProcess


@with_keywords
def run(
    study: StudySource,
    out: str | os.PathLike[str] | None = None,
    *,
    cores: int | None = None,
    progress: bool = True,
    **keys: Unpack[LocalKeys],
) -> Results:
    """Runs a study on this machine, or resumes it.

    The keywords after `progress` override the study's keys. Your own function, estimator or
    `Method` may stand in place of a name. If this process already uses Ray, that Ray is left alone.

    Args:
        study: A study file, a dict of its keys, a `StudySpec`, `"builtin:NAME"`, a pair `(X, y)`,
            or a data file or DataFrame with `target`.
        out: The study directory. By default, `studies/<name>`.
        cores: How many cores to use. By default, all that the process may use.
        progress: Whether to show progress on standard error.

    Returns:
        The results. A method that fails raises no error, so check their `state`.

    Example:
        >>> import pandas as pd
        >>> import skewtune
        >>> table = pd.read_csv("claims.csv")
        >>> results = skewtune.run(table, target="fraud", methods=["smote", "lightgbm"], trials=16)
        >>> results.leaderboard()
    """
    started = monotonic()
    return run_here(read_study(study, **keys), out, cores, progress, started)


def run_here(
    spec: StudySpec,
    out: str | os.PathLike[str] | None,
    cores: int | None,
    progress: bool,
    started: float,
    nursery: Nursery | None = None,
) -> Results:
    """A time limit counts from `started`, a monotonic time. A `nursery` has had a head start."""
    directory = StudyDirectory(Path(out or Path("studies", folder_name(spec.label))))
    with announced(PLANNING) if progress else nullcontext():
        plan = plan_here(spec, cores, directory.path)
    uri = named_tracking_uri(spec)
    stored = {"tracking_uri": without_credentials(uri) if uri else None}
    plan = replace(plan, manifest=plan.manifest.model_copy(update=stored))
    watchers: list[Watcher] = [Display(directory)] if progress else []
    if not plan.spec.time_limit:
        watchers.append(Mirror(directory, uri or directory.own_tracking_uri))
    elif uri or affords_own_database(plan, cores or usable_cores()):
        deadline = final_deadline(plan, started)
        watchers.append(MirrorProcess(directory, uri, deadline, races(plan.spec)))
    log, engine = directory.path / "ray.log", engine_here(plan)
    if nursery and engine != "local":
        nursery.close()

    def start_engine() -> Engine:
        if engine == "local":
            return LocalEngine(log, workers_here(plan, cores), nursery)
        if engine == "inline":
            return InlineEngine(log, training_deadline(plan, started, watchers))
        return EngineProcess(log, cores)

    return Results(**dict(run_study(plan, directory, start_engine, watchers, started)))
