"""How the processes of Ray and its workers are set up."""

import gc
import json
import os
import secrets
import site
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

WORKER_VARIABLES = {
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    # On CUDA, torch would compile some operations with Triton, which needs a C compiler.
    "TORCH_DISABLE_NATIVE_JIT": "1",
    # Each step frees large tensors and asks for them again. Without these, the system takes the
    # pages back and maps them anew every time, which can be half of a wide network's time.
    "THP_MEM_ALLOC_ENABLE": "1",
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**28),
}
_TUNE_VARIABLES = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AIR_NEW_OUTPUT": "0",  # Even when silent, it sums up the trials at every step.
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000000",
    "TUNE_MAX_PENDING_TRIALS_PG": "100000",  # The scheduler's window is the real bound.
}
_OWN_RAY_VARIABLES = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On Linux too, this keeps Ray to loopback.
    "RAY_AUTH_MODE": "token",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # Under `uv run`, Ray would copy the working folder.
    # Spare workers would go unused, and no dashboard reads metrics or events.
    "RAY_enable_worker_prestart": "0",
    "RAY_prestart_worker_first_driver": "0",
    "RAY_enable_metrics_collection": "0",
    "RAY_task_events_report_interval_ms": "0",
    "RAY_event_stats": "0",
}
_NO_HTTP = {
    "http_proxy": "offline://offline",
    "https_proxy": "offline://offline",
    "no_proxy": "127.0.0.1",
    "grpc_proxy": "",
}
_REPLACED = "SKEWTUNE_REPLACED_VARIABLES"


def engine_environment(embedded: bool) -> dict[str, str]:
    variables = {**os.environ, **_TUNE_VARIABLES, **WORKER_VARIABLES}
    if not embedded:
        return variables
    kept = {name: value for name, value in variables.items() if not _names_other_ray(name)}
    return kept | _OWN_RAY_VARIABLES | {"RAY_AUTH_TOKEN": secrets.token_hex(32)}


@contextmanager
def offline(scratch: str) -> Iterator[None]:
    """Ray's services that start in here contact no outside address.

    Usage stats on or off, Ray asks the cloud metadata addresses where it runs, unless its home has
    this file. Should a later Ray ask all the same, a proxy that is none stops the request.
    """
    Path(scratch, "ray_bootstrap_config.yaml").write_text("{}")
    changes = {"HOME": scratch, "PYTHONUSERBASE": site.getuserbase(), **_NO_HTTP}
    os.environ[_REPLACED] = json.dumps({name: os.environ.get(name) for name in changes})
    os.environ.update(changes)
    try:
        yield
    finally:
        undo_offline()


def undo_offline() -> None:
    """Workers call it too: they inherit the services' variables, and run the user's code."""
    for name, value in json.loads(os.environ.pop(_REPLACED, "{}")).items():
        os.environ.pop(name, None)
        if value is not None:
            os.environ[name] = value


@contextmanager
def without_garbage_collection() -> Iterator[None]:
    """For large imports: modules live to the end, yet it would walk them again and again."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _names_other_ray(variable: str) -> bool:
    return variable.startswith(("RAY_AUTH", "RAY_JOB", "RAY_REDIS", "RAY_RUNTIME_ENV")) or (
        variable.startswith("RAY_") and variable.endswith("ADDRESS")
    )
