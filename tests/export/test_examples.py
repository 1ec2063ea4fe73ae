import json
import re
import runpy
import shutil
import subprocess
from pathlib import Path

import onnxruntime
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import recall_score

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
    monkeypatch.setitem(
        vars(skewtune),
        "run",
        lambda study: skewtune.load_results(run_inline(study, "studies/tumours").directory),
    )
    printed = run_example("dataframe_to_model.py").splitlines()

    tumours = skewtune.load_results("studies/tumours").dataset("tumours")
    leader = tumours.method(tumours.selected.method)
    assert tumours.class_counts == {"benign": 356, "malignant": 208}  # Without the new rows.
    assert {method.name: method.trials for method in tumours.methods} == {
        "cost_sensitive": 4,
        "plain": 4,
    }
    assert min(leader.test.recall.values()) > 0.85
    assert leader.name in tumours.verdict
    assert tumours.verdict in "\n".join(printed)

    config = json.loads(Path("exports/tumours/config.json").read_text())
    assert config.items() >= {"method": leader.method, **leader.best_params}.items()
    cancer = load_breast_cancer(as_frame=True)
    truth = cancer.target_names[cancer.target]
    predicted = skewtune.load_model("exports/tumours").predict(cancer.data)
    assert recall_score(truth, predicted, average=None).min() > 0.9
    assert printed[-1].split() == predicted[-5:].tolist() == truth[-5:].tolist()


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
