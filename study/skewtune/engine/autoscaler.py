"""What Ray's autoscaler is doing, and what it could do."""

import time
from collections.abc import Mapping
from typing import Any

import ray
from ray.core.generated import autoscaler_pb2
from ray.experimental.internal_kv import internal_kv_get_gcs_client

ANSWER_SECONDS = 20.0
"""It looks at the cluster every five seconds."""


def is_adding_nodes() -> bool:
    state = _status().autoscaling_state
    return bool(state.pending_instance_requests or state.pending_instances)


def can_provide(bundle: Mapping[str, float]) -> bool:
    """It does not publish its node types, so this asks for the bundle and reads its verdict."""
    if not _status().autoscaling_state.last_seen_cluster_resource_state_version:
        return False
    probe = ray.util.placement_group([dict(bundle)])
    deadline, asked_at = time.monotonic() + ANSWER_SECONDS, None

    def is_among(requests: Any) -> bool:
        return any(probe.id.hex() in request.details for request in requests)

    try:
        while not probe.wait(timeout_seconds=1) and time.monotonic() < deadline:
            status = _status()
            cluster, verdict = status.cluster_resource_state, status.autoscaling_state
            if is_among(verdict.infeasible_gang_resource_requests):
                return False
            if asked_at is None and is_among(cluster.pending_gang_resource_requests):
                asked_at = cluster.cluster_resource_state_version
            if asked_at is not None and verdict.last_seen_cluster_resource_state_version > asked_at:
                return True
        return time.monotonic() < deadline
    finally:
        ray.util.remove_placement_group(probe)


def _status() -> Any:
    reply = internal_kv_get_gcs_client().get_cluster_status(timeout_s=ANSWER_SECONDS)
    return autoscaler_pb2.GetClusterStatusReply.FromString(reply)  # type: ignore[attr-defined]
