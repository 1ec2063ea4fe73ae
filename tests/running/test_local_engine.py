"""A study with a time limit trains in local workers, with no Ray, and leaves no process behind."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import numpy as np
import psutil
import pytest

import skewtune
from inline import run_inline
from skewtune.api import machine
from skewtune.engine import worker
from skewtune.engine.local import LocalEngine
from skewtune.planning.plan import plan_study
from skewtune.planning.source import read_study
from skewtune.store.directory import StudyDirectory
from toy import outcome, toy_study, toy_table

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Workers are forked.")

HOLDOUT = {"test": "holdout", "inner_folds": 2}
OWN_CODE = """
import os, pathlib, time
from sklearn.linear_model import LogisticRegression

HERE = pathlib.Path(__file__).parent

class Dying(LogisticRegression):
    def fit(self, X, y, sample_weight=None):
        deaths = HERE / "deaths"
        if len(deaths.read_text()) < int(os.environ["DEATHS"]):
            deaths.write_text(deaths.read_text() + "x")
            os._exit(1)
        return super().fit(X, y)

class Endless(LogisticRegression):
    def fit(self, X, y, sample_weight=None):
        (HERE / "training").touch()
        time.sleep(1000)
"""


def own_study(folder, name):
    (folder / "own_estimators.py").write_text(OWN_CODE)
    (folder / "deaths").write_text("")
    methods = [{"name": "own", "estimator": f"own_estimators:{name}"}]
    study = toy_study(folder, methods=methods, trials=1, evaluation=HOLDOUT) | {"params": {}}
    (folder / "study.yaml").write_text(json.dumps(study))
    return folder / "study.yaml"


def test_workers_give_the_results_of_the_inline_engine(tmp_path):
    keys = {"methods": ["lightgbm", "linear", "plain"], "trials": 2, "evaluation": HOLDOUT}
    study, before = toy_study(tmp_path, **keys) | {"params": {}}, psutil.Process().children()
    local = run_inline(study, tmp_path / "local", engine=LocalEngine(tmp_path / "log", 2))
    assert outcome(local) == outcome(run_inline(study, tmp_path / "inline"))
    assert psutil.Process().children() == before


@pytest.mark.parametrize(("deaths", "state"), [(2, "finished"), (9, "failed")])
def test_a_round_outlives_a_few_deaths_of_its_worker(tmp_path, monkeypatch, deaths, state):
    monkeypatch.setenv("DEATHS", str(deaths))
    study, engine = own_study(tmp_path, "Dying"), LocalEngine(tmp_path / "log", 1)
    assert run_inline(study, tmp_path / "out", engine=engine).state == state
    status = StudyDirectory(tmp_path / "out").status()
    assert [restart.cause for restart in status.restarts] == ["its worker died"] * min(deaths, 3)
    assert ("worker died 4 times" in str(status.failures)) == (state == "failed")


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_no_process_outlives_the_command(tmp_path, ending):
    study = own_study(tmp_path, "Endless")
    command = [sys.executable, "-m", "skewtune", "run", study, "--time-limit", "5m"]
    (scratch := tmp_path / "scratch").mkdir()
    with subprocess.Popen(command, cwd=tmp_path, env=os.environ | {"TMPDIR": str(scratch)}) as run:
        try:
            while not (tmp_path / "training").exists():
                assert run.poll() is None
                time.sleep(0.05)
            started = psutil.Process(run.pid).children(recursive=True)
        finally:
            run.send_signal(ending)
    assert len(started) == 3  # The nursery, its worker and the mirror.
    patience = time.monotonic() + 60
    while any(map(is_alive, started)):
        assert ending == signal.SIGKILL
        assert time.monotonic() < patience
        time.sleep(0.05)
    assert not list(scratch.glob("skew*"))


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE


def test_an_object_with_no_module_reaches_the_workers(tmp_path, monkeypatch):
    from sklearn.linear_model import LogisticRegression

    class InACell(LogisticRegression):
        pass

    monkeypatch.setattr("skewtune.tracking.process.MirrorProcess.started", lambda self: None)
    table = toy_table()
    keys = {
        "methods": [{"name": "own", "estimator": InACell()}],
        "trials": 1,
        "time_limit": "5m",
        "progress": False,
    }
    assert skewtune.run(table, tmp_path, target="kind", **keys).state == "finished"


def test_shared_arrays_come_back_equal_and_are_not_copied(tmp_path):
    random = np.random.default_rng(0)
    given = [random.random((7, 3)), random.random((5, 3)).T, np.arange(9)[::2], np.zeros((0, 2))]
    read = worker._read(worker.Shared.write(given, tmp_path / "shared"))
    for ours, theirs in zip(read, given, strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)
    assert read[0].flags.aligned
    assert not read[0].flags.writeable


@pytest.mark.parametrize(
    ("keys", "has_gpu", "engine"),
    [
        ({}, False, "ray"),
        ({"time_limit": 15}, False, "local"),
        ({"time_limit": "10m"}, False, "local"),
        ({"time_limit": "11m"}, False, "ray"),
        ({"time_limit": 15, "engine": "ray"}, False, "ray"),
        ({"time_limit": 60, "engine": "inline"}, False, "inline"),
        ({"time_limit": 15}, True, "inline"),
        ({"time_limit": 15, "methods": "best"}, True, "local"),
        ({"time_limit": 60}, True, "ray"),
        ({"time_limit": 60, "resources": {"gpu": 0}}, True, "local"),
        ({"time_limit": 60, "methods": ["lightgbm"]}, True, "local"),
    ],
)
def test_the_engine_that_a_study_gets(tmp_path, monkeypatch, keys, has_gpu, engine):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(machine, "GPU_DEVICES", [tmp_path] * has_gpu)
    assert (
        machine.engine_here(plan_study(read_study(toy_study(tmp_path, **keys) | {"params": {}})))
        == engine
    )


def test_the_first_round_waits_for_no_large_library():
    program = """
import sys
import skewtune.cli.app, skewtune.api.local as local
local.plan_here(local.read_study(([[n] for n in range(99)], [0, 0, 1] * 33), methods="best"))
print(*{"torch", "mlflow", "ray", "matplotlib", "sklearn", "lightgbm", "onnx"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == []
