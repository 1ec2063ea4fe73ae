"""A holdout study with tuned offsets, and its two exports, in format version 1. It was made from
patients.csv, as a DataFrame, and keys.yaml."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from inline import run_inline
from release import samples
from release.comparing import assert_kept, still_right
from release.samples import SAMPLES, command
from skewtune import SkewtuneClassifier, load_model
from skewtune_trainables.methods import METHODS

each_method = pytest.mark.parametrize("method", ["cost_sensitive", "balanced_forest"])


@pytest.fixture
def directory(tmp_path):
    return shutil.copytree(SAMPLES / "study", tmp_path / "study")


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
    import onnxruntime

    table = known("cost_sensitive")
    inputs = {
        "numbers": table[["age", "level"]].to_numpy(float),
        "categories": table[["site"]].fillna("").to_numpy(object),
    }
    session = onnxruntime.InferenceSession(SAMPLES / "cost_sensitive/patients/model.onnx")
    assert session.run(["prediction"], inputs)[0].tolist() == table["prediction"].tolist()


def test_the_study_gives_its_results(directory):
    assert_kept(command("results", directory), still_right(samples.known("first.results")))


@each_method
def test_the_study_gives_its_model(directory, tmp_path, method):
    command("export", directory, "--method", method, "--to", tmp_path)
    assert_predicts_as_known(tmp_path / "patients", method)
    config = json.loads((SAMPLES / method / "patients/config.json").read_text())
    assert_kept(json.loads((tmp_path / "patients/config.json").read_text()), config)


def test_the_study_goes_on_with_more_trials(directory):
    data = {"name": "patients", "data": pd.read_csv(SAMPLES / "patients.csv"), "target": 4}
    results = run_inline(SAMPLES / "keys.yaml", directory, datasets=[data], trials=3)
    assert results.id == "sample-41fc4a914c"
    assert [method.trials for method in results.datasets[0].methods] == [3, 3]


def test_the_exported_config_keeps_the_defaults_that_it_left_out(monkeypatch):
    X, y = known("cost_sensitive")[["age", "level", "site"]], known("cost_sensitive")["outcome"]
    folder = SAMPLES / "cost_sensitive" / "patients"
    before = SkewtuneClassifier(folder).fit(X, y).decision_function(X)
    settings = METHODS["cost_sensitive"].settings
    monkeypatch.setitem(settings, "optimizer", replace(settings["optimizer"], default="sgd"))
    for config in (folder, json.loads((folder / "config.json").read_text())):
        assert np.array_equal(SkewtuneClassifier(config).fit(X, y).decision_function(X), before)


def test_only_the_trials_that_all_searches_had_at_a_time_limit_count(tmp_path):
    directory = samples.copy_of("interrupted", tmp_path)
    status = json.loads((directory / "status.json").read_text())
    status |= {"state": "finished", "counted_trials": {"patients": 4}}
    (directory / "status.json").write_text(json.dumps(status))
    (dataset,) = command("results", directory)["datasets"]
    assert [(m["state"], m["trials"]) for m in dataset["methods"]] == [("finished", 4)] * 3
    assert "The time limit allowed 4 of 12 trials for every method." in dataset["warnings"]
