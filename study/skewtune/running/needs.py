"""What a round holds while it trains."""

from skewtune.engine.messages import Needs
from skewtune.spec.study import Resources
from skewtune.store.manifest import MethodPlan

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
        gpu=gpu if plan.has_network else 0,
        gpu_optional=resources.gpu == "auto",
        torch=plan.has_network or bool(plan.code),
    )
