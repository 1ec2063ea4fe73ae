"""Runs a study on this machine."""

import os
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from time import monotonic
from typing import Any

from skewtune.api.machine import named_tracking_uri, plan_here, runs_inline
from skewtune.api.results import Results
from skewtune.common.credentials import without_credentials
from skewtune.engine.inline import InlineEngine
from skewtune.engine.messages import Engine
from skewtune.engine.process import EngineProcess
from skewtune.planning.plan import Plan
from skewtune.planning.source import StudySource, read_study
from skewtune.running.display import Display
from skewtune.running.heartbeat import PLANNING, announced
from skewtune.running.study import run_study, training_deadline
from skewtune.store.directory import StudyDirectory
from skewtune.store.files import folder_name
from skewtune.store.watcher import Watcher
from skewtune.tracking import Mirror


def run(
    study: StudySource,
    out: str | os.PathLike[str] | None = None,
    *,
    target: str | int | None = None,
    positive: Any = None,
    time: str | None = None,
    encoder: str | None = None,
    methods: Sequence[Any] | str | None = None,
    objective: Any = None,
    confidence: float | None = None,
    sampler: Any = None,
    engine: str | None = None,
    trials: int | None = None,
    subsample: int | str | None = None,
    seed: int | None = None,
    time_limit: float | str | None = None,
    cores: int | None = None,
    progress: bool = True,
) -> Results:
    """Runs a study, or goes on with it, and returns its results.

    `study` is a StudySpec, a dict of the same keys, a study file, a data file or DataFrame with
    `target`, a pair `(X, y)`, or `builtin:NAME`. `out` is the study directory, by default
    `studies/<name>`. The keys from `positive` to `time_limit` are a study file's, where
    your own function, estimator or `Method` will do for its name. A method that fails raises
    nothing: look at the results' `state`.
    """
    started = monotonic()
    overrides: dict[str, Any] = {"trials": trials, "seed": seed, "time_limit": time_limit}
    overrides |= {"positive": positive, "time": time, "encoder": encoder, "subsample": subsample}
    overrides |= {
        "objective": objective,
        "confidence": confidence,
        "sampler": sampler,
        "engine": engine,
    }
    spec = read_study(study, target, methods=methods, **overrides)
    with announced(PLANNING) if progress else nullcontext():
        plan = plan_here(spec, cores)
    directory = StudyDirectory(Path(out or Path("studies", folder_name(plan.manifest.name))))
    plan, tracking_uri = with_tracking(plan, directory)
    watchers: list[Watcher] = [Display(directory)] if progress else []
    watchers.append(Mirror(directory, tracking_uri))
    log = directory.path / "ray.log"

    def start_engine() -> Engine:
        if runs_inline(plan.spec):
            return InlineEngine(log, training_deadline(plan, started))
        return EngineProcess(log, cores)

    return Results(**dict(run_study(plan, directory, start_engine, watchers, started)))


def with_tracking(plan: Plan, directory: StudyDirectory) -> tuple[Plan, str]:
    """The plan with MLflow's address as it may be stored, and that address in full."""
    uri = named_tracking_uri(plan.spec)
    stored = without_credentials(uri) if uri else None
    manifest = plan.manifest.model_copy(update={"tracking_uri": stored})
    return replace(plan, manifest=manifest), uri or directory.own_tracking_uri
