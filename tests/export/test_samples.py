"""What format version 1 looks like. Every later skewtune must open these files as they are.

They were made in tests/samples/v1, from patients.csv and keys.yaml. The data goes in as a
DataFrame, so that no path is stored:

    rm -rf study cost_sensitive* balanced_forest*
    PYTHONPATH=../.. python -c "import inline, pandas; inline.run_inline('keys.yaml', 'study',
        datasets=[{'name': 'patients', 'data': pandas.read_csv('patients.csv'), 'target': 4}])"
    for method in cost_sensitive balanced_forest; do
        skewtune export study --method $method --to $method
        skewtune predict $method/patients patients.csv --to $method.csv
    done
    rm -f study/.lock
"""

import json
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from imblearn.metrics import geometric_mean_score

from inline import run_inline
from skewtune import SkewtuneClassifier, load_model, load_results
from skewtune.report import render_report
from skewtune.store.directory import StudyDirectory

SAMPLES = Path(__file__).parents[1] / "samples" / "v1"
each_method = pytest.mark.parametrize("method", ["cost_sensitive", "balanced_forest"])


@pytest.fixture
def directory(tmp_path):
    return StudyDirectory(shutil.copytree(SAMPLES / "study", tmp_path / "study"))


def known(method):
    return pd.read_csv(SAMPLES / f"{method}.csv")


def assert_predicts_as_known(folder, method):
    model, rows = load_model(folder), SAMPLES / "patients.csv"
    assert model.classes == ("<=severe", "mild", "well")
    assert model.predict(rows).tolist() == known(method)["prediction"].tolist()
    np.testing.assert_allclose(model.scores(rows), known(method).filter(like="score_"), atol=1e-5)


@each_method
def test_the_export_predicts_known_values(method):
    assert_predicts_as_known(SAMPLES / method / "patients", method)


@each_method
def test_the_exported_config_still_trains(method):
    X, y = known(method)[["age", "level", "site"]], known(method)["outcome"]
    assert SkewtuneClassifier(SAMPLES / method / "patients").fit(X, y).score(X, y) > 0.5


def test_the_onnx_graph_predicts_known_values():
    table = known("cost_sensitive")
    inputs = {
        "numbers": table[["age", "level"]].to_numpy(float),
        "categories": table[["site"]].fillna("").to_numpy(object),
    }
    session = onnxruntime.InferenceSession(SAMPLES / "cost_sensitive/patients/model.onnx")
    assert session.run(["prediction"], inputs)[0].tolist() == table["prediction"].tolist()


@each_method
def test_the_study_gives_its_results_and_its_model(directory, skewtune_json, tmp_path, method):
    result = load_results(directory.path).dataset("patients").method(method)
    tested = known(method).iloc[directory.splits("patients").test_rows("r1f1")]
    assert result.test.gmean == pytest.approx(
        geometric_mean_score(tested["outcome"], tested["prediction"])
    )
    config = json.loads((SAMPLES / method / "patients/config.json").read_text())
    assert result.best_params.items() <= config.items()
    skewtune_json("export", directory.path, "--method", method, "--to", tmp_path)
    assert_predicts_as_known(tmp_path / "patients", method)


def test_the_study_has_a_report(directory):
    assert "balanced_forest" in render_report(directory)


def test_the_study_goes_on_with_more_trials(directory):
    data = {"name": "patients", "data": pd.read_csv(SAMPLES / "patients.csv"), "target": 4}
    results = run_inline(SAMPLES / "keys.yaml", directory.path, datasets=[data], trials=3)
    assert results.id == StudyDirectory(SAMPLES / "study").manifest.id
    assert [method.trials for method in results.datasets[0].methods] == [3, 3]
