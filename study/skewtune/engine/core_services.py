"""Starts a Ray of our own with its GCS and its raylet alone. Ray has no public way to do so.

Its five other processes serve a dashboard, an autoscaler, log forwarding and runtime
environments, none of which one machine's study uses. What a later Ray has renamed starts as usual.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any
from unittest.mock import patch

from skewtune.engine.private_api import CHANGED

UNUSED_STARTS = ("start_api_server", "start_monitor", "start_log_monitor")
_IDLE = f'sh -c "exec sleep {2**31 - 1}"'  # The shell takes the flags that the raylet adds.
_NO_PORT = "-1"
RAYLET_FLAGS = {
    # The raylet insists on both commands, ends when either does, and waits for a port that is 0.
    "--dashboard_agent_command": _IDLE,
    "--runtime_env_agent_command": _IDLE,
    "--metrics-agent-port": _NO_PORT,
    "--metrics_export_port": _NO_PORT,
    "--dashboard_agent_listen_port": _NO_PORT,
    "--runtime_env_agent_port": _NO_PORT,
}


@contextmanager
def only_core_services() -> Iterator[None]:
    with ExitStack() as patches:
        try:
            from ray._private import node, services

            for name in UNUSED_STARTS:
                patches.enter_context(patch.object(node.Node, name))
            start, raylet = services.start_ray_process, services.RAYLET_EXECUTABLE

            def start_without_agents(command: list[str], *rest: Any, **options: Any) -> Any:
                if command[0] == raylet:  # Of a flag that is given twice, the last counts.
                    command = [*command, *map("=".join, RAYLET_FLAGS.items())]
                return start(command, *rest, **options)

            _no_runtime_environment_for_trials()
            patches.enter_context(patch.object(services, "start_ray_process", start_without_agents))
        except CHANGED:
            pass
        yield


def _no_runtime_environment_for_trials() -> None:
    """Tune makes one just to pass on variables, which workers on this machine inherit anyway."""
    import ray
    from ray.tune.execution.class_cache import _ActorClassCache

    remote = cache(ray.remote)
    patch.object(_ActorClassCache, "get", lambda self, trainable: remote(trainable)).start()
