"""All that we use of Ray's private API. Ray has no public way to do these things as well.

Each has a fallback for a Ray that has changed, and a test that fails then.
"""

import io
import os
import sys
import time
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from skewtune.common.errors import SkewtuneError

GCS_SECONDS = 60
AUTOSCALER_SECONDS = 20.0
"""It looks at the cluster every five seconds."""
CHANGED = (ImportError, AttributeError, TypeError)

# The public `worker_process_setup_hook` does not reach the process that starts a job.
JOB_VARIABLES = {"__RAY_WORKER_PROCESS_SETUP_HOOK_ENV_VAR": f"{__name__}.name_python"}
JOB_PYTHON = '"${SKEWTUNE_PYTHON:-python}"'
"""For a job's command: Ray's own Python, else the one on PATH, which may be another."""


def name_python() -> None:
    os.environ["SKEWTUNE_PYTHON"] = sys.executable


def take_package(uri: str) -> dict[str, bytes]:
    """The files of an upload. They may hold credentials, so this leaves no copy, on disk or not."""
    try:
        gcs = _gcs(os.environ["RAY_ADDRESS"])
        content = gcs.internal_kv_get(uri.encode(), None, GCS_SECONDS)
        gcs.internal_kv_del(uri.encode(), False, None, GCS_SECONDS)
    except CHANGED:
        return _take_from_working_dir(uri)
    if content is None:
        raise SkewtuneError("The job took too long to start, and Ray dropped it. Submit it again.")
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def _take_from_working_dir(uri: str) -> dict[str, bytes]:
    """This way the files lie on a node's disk for a moment, and stay in Ray's memory a while."""
    import ray

    def take() -> dict[str, bytes]:
        files = {path.name: path.read_bytes() for path in Path().iterdir()}
        for name in files:
            Path(name).unlink()
        return files

    with ray.init(log_to_driver=False, ignore_reinit_error=True):
        return ray.get(ray.remote(num_cpus=0, runtime_env={"working_dir": uri})(take).remote())


def autoscaler_is_adding_nodes() -> bool:
    """True if there is no telling."""
    try:
        state = _cluster_status().autoscaling_state
        return bool(state.pending_instance_requests or state.pending_instances)
    except CHANGED:
        return True


def autoscaler_can_provide(bundle: Mapping[str, float]) -> bool:
    """It does not publish its node types, so this asks for the bundle and reads its answer.

    With no answer to read, only a node that comes at once counts.
    """
    import ray

    probe = ray.util.placement_group([dict(bundle)])
    deadline, asked_at = time.monotonic() + AUTOSCALER_SECONDS, None

    def is_among(requests: Any) -> bool:
        return any(probe.id.hex() in request.details for request in requests)

    try:
        while time.monotonic() < deadline:
            status = _cluster_status()
            cluster, answer = status.cluster_resource_state, status.autoscaling_state
            seen = answer.last_seen_cluster_resource_state_version
            if not seen or is_among(answer.infeasible_gang_resource_requests):
                return False
            if (asked_at and seen > asked_at) or probe.wait(timeout_seconds=1):
                return True
            if not asked_at and is_among(cluster.pending_gang_resource_requests):
                asked_at = cluster.cluster_resource_state_version
        return False
    except CHANGED:
        return bool(probe.wait(timeout_seconds=AUTOSCALER_SECONDS))
    finally:
        ray.util.remove_placement_group(probe)


def _cluster_status() -> Any:
    from ray.core.generated import autoscaler_pb2
    from ray.experimental.internal_kv import internal_kv_get_gcs_client

    reply = internal_kv_get_gcs_client().get_cluster_status(timeout_s=AUTOSCALER_SECONDS)
    return autoscaler_pb2.GetClusterStatusReply.FromString(reply)  # type: ignore[attr-defined]


def _gcs(address: str) -> Any:
    from ray._raylet import GcsClient  # type: ignore[attr-defined]

    return GcsClient(address=address)
