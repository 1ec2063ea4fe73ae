"""Reads an MLflow store through MLflow's own client, and starts real servers."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.error import URLError
from urllib.request import urlopen

from skewtune.tracking.connection import mlflow_settings

with mlflow_settings():
    import mlflow as mlflow
    from mlflow import MlflowClient
    from mlflow.entities import ViewType

VARYING_TAGS = ("skewtune.", "mlflow.parentRunId", "data_source", "statistics", "mlflow.note")
"""They hold ids, paths or training times."""


def runs_of(tracking_uri, study_id, condition="", deleted=False):
    client = MlflowClient(tracking_uri)
    experiment = client.get_experiment_by_name(study_id)
    if experiment is None:
        return []
    view = ViewType.DELETED_ONLY if deleted else ViewType.ACTIVE_ONLY
    return client.search_runs([experiment.experiment_id], condition, view, max_results=50_000)


def snapshot(tracking_uri, study_id):
    """All that a user sees of the active runs but ids and times: the children, then the parents."""
    client = MlflowClient(tracking_uri)
    runs = runs_of(tracking_uri, study_id)
    names = {run.info.run_id: run.info.run_name for run in runs}

    def seen(run):
        run_id, tags = run.info.run_id, run.data.tags
        parent = tags.get("mlflow.parentRunId")
        curve = client.get_metric_history(run_id, "val_gmean")
        return {
            "name": run.info.run_name,
            "state": run.info.status,
            "parent": parent and names[parent],
            "tags": {key: tag for key, tag in tags.items() if not key.startswith(VARYING_TAGS)},
            "datasets": [each.dataset.digest for each in run.inputs.dataset_inputs],
            "params": run.data.params,
            "metrics": run.data.metrics,
            "curve": sorted((point.step, point.value) for point in curve),
            "artifacts": [] if parent else sorted(f.path for f in client.list_artifacts(run_id)),
        }

    return sorted(map(seen, runs), key=lambda r: (not r["parent"], r["tags"]["dataset"], r["name"]))


def artifact(tracking_uri, run, name):
    with TemporaryDirectory() as folder, mlflow_settings():
        path = MlflowClient(tracking_uri).download_artifacts(run.info.run_id, name, folder)
        return Path(path).read_text()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (answer := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return answer


@contextmanager
def mlflow_server(folder, *options, **environment):
    """Yields its address."""
    port = free_port()
    command = [sys.executable, "-m", "mlflow", "server", "--port", str(port), "--workers", "1"]
    command += ["--backend-store-uri", f"sqlite:///{folder}/server.db", *options]
    with mlflow_settings(MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false", **environment):
        server = subprocess.Popen(
            command, cwd=folder, stdout=subprocess.DEVNULL, start_new_session=True
        )
    address = f"http://127.0.0.1:{port}"

    def answers():
        assert server.poll() is None, "the server ended"
        with suppress(URLError), urlopen(f"{address}/health"):
            return True

    try:
        wait_until(answers)
        yield address
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()
