import json
import os
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from typer.testing import CliRunner

from inline import run_inline
from skewtune.cli.app import app

# Before any test imports them: both would report their use to their makers.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ["MLFLOW_MODEL_CATALOG_URI"] = ""


@pytest.fixture(scope="session")
def patients(tmp_path_factory):
    """A CSV file with three awkwardly named classes, two categories and missing values."""
    rng = np.random.default_rng(0)
    label = rng.permutation(np.repeat([0, 1, 2], [180, 36, 24]))
    table = pd.DataFrame(
        {
            "id": [f"{row:05}" for row in range(len(label))],
            "age": rng.integers(20, 50, len(label)) + 15 * label,
            "level": np.where(rng.random(len(label)) < 0.1, -999, rng.normal(label, 0.5).round(2)),
            "site": rng.choice(["Zürich", "Oslo", ""], len(label)),
            "smokes": np.where(rng.random(len(label)) < 0.2 + 0.3 * label, "yes", "no"),
            "outcome": np.array(["None", "=1+1", "007"])[label],
        }
    )
    path = tmp_path_factory.mktemp("data") / "patients.csv"
    table.to_csv(path, index=False)
    return path


@pytest.fixture(scope="session")
def study_keys(patients):
    return {
        "name": "screening",
        "datasets": [
            {"path": str(patients), "target": "outcome", "drop": ["id"], "missing": ["-999"]}
        ],
        "methods": [{"name": "net", "method": "cost_sensitive"}, "balanced_forest"],
        "params": {"epochs": 4, "hidden": [8], "trees": 3, "lr": {"low": 0.02, "high": 0.05}},
        "trials": 3,
        "evaluation": {"test": "holdout", "inner_folds": 2},
    }


@pytest.fixture(scope="session")
def study(study_keys, tmp_path_factory):
    """Its results. A test that changes the directory works on a copy."""
    return run_inline(study_keys, tmp_path_factory.mktemp("study"))


@pytest.fixture(scope="session")
def skewtune_json():
    """Runs a command in this process. Bad input is raised."""

    def invoke(*arguments, exit_code=0):
        result = CliRunner().invoke(app, [*map(str, arguments), "--json"], catch_exceptions=False)
        assert result.exit_code == exit_code, result.stderr
        return json.loads(result.stdout)

    return invoke


@pytest.fixture(scope="session")
def exported(study, skewtune_json, tmp_path_factory):
    """The network's folder."""
    to = tmp_path_factory.mktemp("exports")
    skewtune_json("export", study.directory, "--to", to, "--method", "net")
    return to / "patients"


@pytest.fixture
def scripts_on_path(monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)


@pytest.fixture
def serve(scripts_on_path, tmp_path):
    """Starts a server on loopback, and gives a function that asks it for JSON."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def start(command, ready):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        log = tmp_path / "server.log"
        with log.open("w") as output:
            command = [*command, "--host", "127.0.0.1", "--port", str(port)]
            server = subprocess.Popen(command, stdout=output, stderr=output, cwd=tmp_path)
        servers.callback(_end, server)

        def ask(path, content=None, content_type="application/json"):
            body = json.dumps(content).encode() if isinstance(content, (dict, list)) else content
            headers = {"Content-Type": content_type}
            request = urllib.request.Request(f"http://127.0.0.1:{port}{path}", body, headers)
            with opener.open(request, timeout=60) as answer:
                return json.loads(answer.read().strip() or "null")

        deadline = time.monotonic() + 180
        while server.poll() is None and time.monotonic() < deadline:
            with suppress(OSError):
                ask(ready)
                return ask
            time.sleep(0.2)
        raise AssertionError(log.read_text())

    with ExitStack() as servers:
        yield start


def _end(server):
    if server.poll() is None:
        for child in psutil.Process(server.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                child.kill()
        server.kill()
    server.wait()
