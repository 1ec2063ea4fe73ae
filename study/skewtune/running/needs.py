"""What a round holds while it trains, and whether this machine has it."""

import os

from skewtune.engine.cores import usable_cores
from skewtune.engine.messages import Needs
from skewtune.errors import InputError
from skewtune.planning.plan import Plan, plan_study
from skewtune.spec.study import Resources, StudySpec
from skewtune.store.manifest import MethodPlan
from skewtune.tracking import check_tracking_uri
from skewtune_trainables.methods import METHODS

SMALL_TRIAL_SECONDS = 30
SMALL_GPU_SHARE = 0.25
LARGE_GPU_SHARE = 0.5


def round_needs(resources: Resources, plan: MethodPlan) -> Needs:
    small = plan.trial_seconds <= SMALL_TRIAL_SECONDS
    by_size = SMALL_GPU_SHARE if small else LARGE_GPU_SHARE
    gpu = by_size if resources.gpu == "auto" else resources.gpu
    return Needs(
        cpu=resources.cpu,
        # Threads slow a small network down, and change the order of its sums.
        threads=1 if small else max(1, int(resources.cpu)),
        gpu=gpu if METHODS[plan.method].uses_gpu else 0,
        gpu_optional=resources.gpu == "auto",
    )


def plan_here(spec: StudySpec, cores: int | None = None) -> Plan:
    """Also checks that this machine has what a round asks for, and MLflow's address."""
    unmet = _unmet_here(spec.resources, cores)
    try:
        if uri := named_tracking_uri(spec):
            check_tracking_uri(uri)
    except InputError as error:
        unmet += error.problems
    try:
        plan = plan_study(spec)
    except InputError as error:
        raise InputError(*error.problems, *unmet) from None
    if unmet:
        raise InputError(*unmet)
    return plan


def named_tracking_uri(spec: StudySpec) -> str | None:
    return spec.tracking_uri or os.environ.get("MLFLOW_TRACKING_URI")


def workers_here(resources: Resources, cores: int | None) -> int:
    return int((cores or usable_cores()) / resources.cpu)


def _unmet_here(resources: Resources, cores: int | None) -> list[str]:
    """What this machine cannot give a round."""
    problems = []
    if resources.cpu > (available := cores or usable_cores()):
        problems.append(
            f"resources.cpu: a round asks for {resources.cpu:g} cores, but there are {available}."
        )
    if resources.gpu not in (0, "auto"):
        import torch

        if not torch.cuda.is_available():
            problems.append(
                "resources.gpu: a GPU is asked for, but torch sees none. Set it to auto or 0."
            )
    return problems
