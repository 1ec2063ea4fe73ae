"""A study's plan for this machine. It imports nothing that only a run needs, for `check`."""

import os
import sys
from pathlib import Path

from skewtune.common.errors import InputError
from skewtune.engine.cores import usable_cores
from skewtune.planning.plan import Plan, plan_study
from skewtune.planning.resuming import plan_as
from skewtune.spec.study import Resources, StudySpec
from skewtune.store.directory import StudyDirectory

WORTH_STARTING_RAY = 40
"""Seconds. Ray's start would take most of a shorter time limit."""
LONGEST_LOCAL_LIMIT = 600
GPU_DEVICES = ("/dev/nvidiactl", "/dev/kfd", "/usr/lib/wsl/lib/libcuda.so.1")


def plan_here(spec: StudySpec, cores: int | None = None, out: Path | None = None) -> Plan:
    """Also checks that this machine has what a round asks for, and MLflow's address.

    If `out` holds the study, the data is read as it was then.
    """
    unmet = _unmet_here(spec.resources, cores)
    try:
        if uri := named_tracking_uri(spec):
            from skewtune.tracking import check_tracking_uri

            check_tracking_uri(uri)
    except InputError as error:
        unmet += error.problems
    try:
        if out and StudyDirectory(out).holds_study:
            plan = plan_as(spec, StudyDirectory(out).manifest)
        else:
            plan = plan_study(spec)
    except InputError as error:
        raise InputError(*error.problems, *unmet) from None
    if unmet:
        raise InputError(*unmet)
    return plan


def named_tracking_uri(spec: StudySpec) -> str | None:
    return spec.tracking_uri or os.environ.get("MLFLOW_TRACKING_URI")


def workers_here(plan: Plan, cores: int | None) -> int:
    if engine_here(plan) == "inline":
        return 1
    return int((cores or usable_cores()) / plan.spec.resources.cpu)


def engine_here(plan: Plan) -> str:
    """The one that the study states. Else Ray, unless its start would eat into a time limit."""
    spec = plan.spec
    if "engine" in spec.model_fields_set or not spec.time_limit:
        return spec.engine
    is_short = spec.time_limit < WORTH_STARTING_RAY
    # In a short race on tables, all cores gain more than a card that one round at a time uses.
    is_for_cores = plan.manifest.races and all(d.kind == "table" for d in plan.manifest.datasets)
    leaves_gpu = is_short and is_for_cores and spec.resources.gpu == "auto"
    if sys.platform == "win32" or (_may_use_gpu(plan) and not leaves_gpu):
        return "inline" if is_short else "ray"
    return "local" if spec.time_limit <= LONGEST_LOCAL_LIMIT else "ray"


def _may_use_gpu(plan: Plan) -> bool:
    """By the drivers' files, since torch takes seconds to tell."""
    trains_network = any(method.has_network for _, method in plan.manifest.entries())
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    has_driver = any(map(os.path.exists, GPU_DEVICES))
    return bool(plan.spec.resources.gpu) and trains_network and has_driver and not is_hidden


def _unmet_here(resources: Resources, cores: int | None) -> list[str]:
    """What this machine cannot give a round."""
    problems = []
    if resources.cpu > (available := cores or usable_cores()):
        problems.append(
            f"resources.cpu: a round asks for {resources.cpu:g} cores, but there are {available}."
        )
    if resources.gpu not in (0, "auto"):
        from skewtune_trainables.nn.devices import gpu_problem

        if cause := gpu_problem():
            problems.append(f"resources.gpu: a GPU is asked for, but {cause}. Set it to auto or 0.")
    return problems
