import re
import runpy
import shutil
import subprocess
from pathlib import Path

import onnxruntime
import pytest

import skewtune
from inline import run_inline

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def run_example(scripts_on_path, tmp_path, monkeypatch, capsys):
    """Gives what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(name):
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out

    return run


def test_own_training_loop(run_example):
    printed = run_example("own_training_loop.py")
    plain, weighted = map(float, re.findall(r"([\d.]+) of the rare", printed))
    assert weighted > plain + 0.1


def test_pipeline(run_example):
    assert float(run_example("pipeline.py").split()[-1]) > 0.85


def test_dataframe_to_model(run_example, monkeypatch):
    monkeypatch.setitem(vars(skewtune), "run", lambda study: run_inline(study, "studies/tumours"))
    printed = run_example("dataframe_to_model.py")
    assert printed.splitlines()[-1] == "malignant malignant malignant malignant benign"


def test_own_network_on_ray(scripts_on_path, tmp_path):
    folder = shutil.copytree(EXAMPLES / "own_network", tmp_path / "own_network")
    commands = re.findall(r"^# +(skewtune .*)", (folder / "study.yaml").read_text(), re.MULTILINE)
    for command in commands:
        subprocess.run(command.split(), cwd=folder, check=True)
    results = skewtune.load_results(folder / "studies/own_network")
    assert results.datasets[0].methods[0].test.gmean > 0.8
    assert len(list(Path(results.directory).rglob("MLmodel"))) == 1
    session = onnxruntime.InferenceSession(folder / "exports/wdbc/model.onnx")
    assert session.get_inputs()[0].shape == ["rows", 30]
