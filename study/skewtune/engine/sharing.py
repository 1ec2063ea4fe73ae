"""How studies share a cluster. Each posts what it wants in Ray's store, and keeps to its part.

Left to Ray, the first study would keep every worker to its end, since it reuses its actors.
"""

import math
import time
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

import ray
from pydantic import BaseModel
from ray.experimental.internal_kv import internal_kv_get_gcs_client

NAMESPACE = b"skewtune-claims-1"
STALE_SECONDS = 15.0
GCS_SECONDS = 60
ROUNDING = 1e-6


class Claim(BaseModel, frozen=True):
    resources: dict[str, float]
    """Of all the rounds that a study holds, running or waiting."""
    served: bool
    """Whether it has its fair part, or all that it wants."""
    posted: float
    """Every driver runs on the head, so they share a clock."""


def total(bundles: Collection[Mapping[str, float]]) -> dict[str, float]:
    summed: Counter[str] = Counter()
    for bundle in bundles:
        summed.update(bundle)
    return dict(summed)


def fair_rounds(
    supply: Mapping[str, float], per_round: Mapping[str, float], rivals: Sequence[Claim]
) -> int:
    """An equal part of the scarcest resource, and what the rivals leave of theirs. At least 1."""
    rounds = []
    for name, needed in per_round.items():
        left, claims = supply.get(name, 0.0), [rival.resources.get(name, 0.0) for rival in rivals]
        for taken, claim in enumerate(sorted(claims)):
            left -= min(claim, left / (len(claims) - taken + 1))
        rounds.append(math.floor(left / needed + ROUNDING))
    return max(1, min(rounds))


def exchange(resources: dict[str, float], served: bool) -> list[Claim]:
    """Posts this study's claim, and returns those of the others."""
    store, own = internal_kv_get_gcs_client(), ray.get_runtime_context().get_job_id().encode()
    claim = Claim(resources=resources, served=served, posted=time.time())
    store.internal_kv_put(own, claim.model_dump_json().encode(), True, NAMESPACE, GCS_SECONDS)
    keys = [key for key in store.internal_kv_keys(b"", NAMESPACE, GCS_SECONDS) if key != own]
    rivals = []
    for key, content in store.internal_kv_multi_get(keys, NAMESPACE, GCS_SECONDS).items():
        rival = Claim.model_validate_json(content)
        if claim.posted - rival.posted < STALE_SECONDS:
            rivals.append(rival)
        else:
            store.internal_kv_del(key, False, NAMESPACE, GCS_SECONDS)
    return rivals
