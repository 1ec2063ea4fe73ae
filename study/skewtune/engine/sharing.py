"""How studies share a cluster. Each tells the others what it wants, and keeps to its part.

Left to Ray, the first study would keep every worker to its end, since it reuses its actors.
"""

import math
import time
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import ray
from ray.exceptions import GetTimeoutError, RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

Bundle = Mapping[str, float]
Demand = tuple[Bundle, bool]
"""The resources of a study's unfinished rounds, and whether it has its fair part of them.

Plain types, since studies may run different versions of skewtune."""

STALE_SECONDS = 15.0
ANSWER_SECONDS = 1.0
ROUNDING = 1e-6


def total(bundles: Collection[Bundle]) -> dict[str, float]:
    summed: Counter[str] = Counter()
    for bundle in bundles:
        summed.update(bundle)
    return dict(summed)


def fair_rounds(supply: Bundle, per_round: Bundle, others: Sequence[Bundle] = ()) -> int:
    """An equal part of the scarcest resource, and what the others leave of theirs. At least 1."""
    rounds = []
    for name, needed in per_round.items():
        left = supply.get(name, 0.0)
        for taken, wanted in enumerate(sorted(other.get(name, 0.0) for other in others)):
            left -= min(wanted, left / (len(others) - taken + 1))
        rounds.append(math.floor(left / needed + ROUNDING))
    return max(1, min(rounds))


class SharedDemands:
    """One actor on the head. It ends with the study that made it, and the next makes another."""

    def __init__(self) -> None:
        self._demands: dict[str, tuple[float, Demand]] = {}

    def exchange(self, study: str, demand: Demand) -> list[Demand]:
        now = time.monotonic()
        self._demands = {k: v for k, v in self._demands.items() if now - v[0] < STALE_SECONDS}
        self._demands[study] = now, demand
        return [demand for name, (_, demand) in self._demands.items() if name != study]


class OtherStudies:
    def __init__(self) -> None:
        self._actor: Any = None
        self._demands: list[Demand] = []

    def exchange(self, own: Demand) -> list[Demand]:
        """Posts this study's demand, and returns theirs as last heard."""
        context = ray.get_runtime_context()
        try:
            self._actor = self._actor or _shared_demands(context.get_node_id())
            answer = self._actor.exchange.remote(context.get_job_id(), own)
            self._demands = ray.get(answer, timeout=ANSWER_SECONDS)
        except GetTimeoutError:
            pass
        except (RayError, ValueError):  # It has ended, perhaps while it was being looked up.
            self._actor = None
        return self._demands


def _shared_demands(node_id: str) -> Any:
    actor: Any = ray.remote(SharedDemands)
    return actor.options(
        name="demands-1",
        namespace="skewtune",
        get_if_exists=True,
        num_cpus=0,
        scheduling_strategy=NodeAffinitySchedulingStrategy(node_id, soft=False),
    ).remote()
