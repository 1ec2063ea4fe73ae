"""Runs a study on this machine."""

import os
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from skewtune.credentials import without_credentials
from skewtune.engine.process import EngineProcess
from skewtune.planning.plan import Plan
from skewtune.planning.source import StudySource, read_study
from skewtune.results.model import Results
from skewtune.running.display import Display
from skewtune.running.needs import named_tracking_uri, plan_here
from skewtune.running.study import run_study
from skewtune.store.directory import StudyDirectory
from skewtune.store.files import folder_name
from skewtune.store.watcher import Watcher
from skewtune.tracking import Mirror


def run(
    study: StudySource,
    out: str | os.PathLike[str] | None = None,
    *,
    target: str | int | None = None,
    methods: Sequence[str] | None = None,
    trials: int | None = None,
    seed: int | None = None,
    time_limit: float | str | None = None,
    cores: int | None = None,
    progress: bool = True,
) -> Results:
    """Runs a study, or goes on with it, and returns its results.

    `study` is a StudySpec, a dict of the same keys, a study file, a data file or DataFrame with
    `target`, a pair `(X, y)`, or `builtin:NAME`. `out` is the study directory, by default
    `studies/<name>`. A method that fails raises nothing: look at the results' `state`.
    """
    started = time.monotonic()
    overrides: dict[str, Any] = {"trials": trials, "seed": seed, "time_limit": time_limit}
    plan = plan_here(read_study(study, target, methods=methods, **overrides), cores)
    directory = StudyDirectory(Path(out or Path("studies", folder_name(plan.manifest.name))))
    plan, tracking_uri = with_tracking(plan, directory)
    watchers: list[Watcher] = [Display(directory)] if progress else []
    watchers.append(Mirror(directory, tracking_uri))
    log = directory.path / "ray.log"
    return run_study(plan, directory, lambda: EngineProcess(log, cores), watchers, started)


def with_tracking(plan: Plan, directory: StudyDirectory) -> tuple[Plan, str]:
    """The plan with MLflow's address as it may be stored, and that address in full."""
    uri = named_tracking_uri(plan.spec)
    stored = without_credentials(uri) if uri else None
    manifest = plan.manifest.model_copy(update={"tracking_uri": stored})
    return replace(plan, manifest=manifest), uri or directory.own_tracking_uri
