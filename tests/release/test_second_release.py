"""Studies and exports of the second release, as `second_release_samples.py` made them."""

import json
import shutil
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import skewtune
from release.comparing import assert_kept, still_right
from release.samples import command

SAMPLES = Path(__file__).resolve().parents[1] / "samples"
V2 = SAMPLES / "v2"
STUDY_FILES = V2 / "study_files"

FINISHED = ("best", "text", "own", "time", "groups", "extended")
UNFINISHED = {"default": (), "limit": ("--time-limit", "1h")}
"""Interrupted, and ended by a time limit. With the options by which each goes on."""
WITH_OWN_CODE = ("own_network", "own_estimator")
TRIAL = ["method", "fold", "trial"]
OUTCOME = ["state", "validation", "best_epoch"]

each_study = pytest.mark.parametrize("study", [*FINISHED, *UNFINISHED])


def known(name):
    return json.loads((V2 / "answers" / f"{name}.json").read_text(encoding="utf-8"))


@pytest.fixture(autouse=True)
def beside_the_users_code():
    with chdir(STUDY_FILES):
        yield


@pytest.fixture
def directory(study, tmp_path):
    """A copy that finds its data."""
    copy = shutil.copytree(V2 / "studies" / study, tmp_path / study)
    for path in (copy / "study.json", copy / "study.yaml"):
        path.write_text(path.read_text().replace("/data/v", f"{SAMPLES.as_posix()}/v"))
    return copy


@pytest.fixture(scope="module")
def tracking_uri(tmp_path_factory):
    """One for all studies, since MLflow takes seconds to set up a database."""
    return f"sqlite:///{tmp_path_factory.mktemp('tracking') / 'mlflow.db'}"


@pytest.fixture
def run(study, directory, tracking_uri, monkeypatch, tmp_path):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", tracking_uri)
    monkeypatch.chdir(tmp_path)
    file = STUDY_FILES / f"{study}.yaml"
    return lambda *options: command("run", file, "--out", directory, "--engine", "inline", *options)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def training_seconds(results):
    return {method["name"]: method["seconds"] for method in results["datasets"][0]["methods"]}


def assert_has_trials(directory, released, but=()):
    """Gives the number of trials that it has besides those."""
    expected = pd.DataFrame(**released).drop(columns=list(but)).set_index(TRIAL)
    table = skewtune.load_results(directory).trials_frame().to_json(orient="split", index=False)
    found = pd.DataFrame(**json.loads(table)).set_index(TRIAL)
    pd.testing.assert_frame_equal(
        found.loc[expected.index, expected.columns], expected, check_dtype=False, rtol=1e-6
    )
    return len(found) - len(expected)


def assert_same_predictions(found, released):
    expected = pd.DataFrame(released)
    found = found[expected.columns][: len(expected)]
    assert found.pop("prediction").tolist() == expected.pop("prediction").tolist()
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5)


def assert_model_predicts(model, rows, released):
    """A winner that the first release trained has no probabilities."""
    table = {"prediction": model.predict(SAMPLES / rows)}
    for kind, answer in (("score", model.scores), ("probability", model.predict_proba)):
        columns = [f"{kind}_{name}" for name in model.classes]
        if columns[0] in released:
            table |= dict(zip(columns, answer(SAMPLES / rows).T, strict=True))
    assert_same_predictions(pd.DataFrame(table), released)


def assert_export_predicts(folder, rows, released, answer, *options):
    command("predict", folder, SAMPLES / rows, "--to", answer, *options)
    assert_same_predictions(pd.read_csv(answer, dtype={"prediction": str}), released)


@each_study
def test_a_study_answers_the_same_and_is_not_written_to(study, directory, tmp_path):
    released, before = known(study), contents(directory)
    assert_kept(command("results", directory), still_right(released["results"]), rel=1e-4, abs=1e-6)
    assert assert_has_trials(directory, released["trials"]) == 0

    command("report", directory, "--to", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert all(method in page for method in released["predictions"])

    results = skewtune.load_results(directory)
    for key, objective in (("predictions", None), ("predictions_at_best_mcc", "mcc")):
        for method, predictions in released.get(key, {}).items():
            model = results.model(method=method, objective=objective, trust_code=True)
            assert_model_predicts(model, released["rows"], predictions)

    (exported,) = command("export", directory, "--to", tmp_path / "exports")["datasets"]
    predictions = released["predictions"][exported["method"]]
    answer = tmp_path / "answer.csv"
    assert_export_predicts(
        exported["folder"], released["rows"], predictions, answer, "--trust-code"
    )
    assert contents(directory) == before


@each_study
def test_a_study_is_explained_the_same(study, directory):
    explained = command("explain", directory, "--trust-code")
    assert_kept(explained, known(study)["explain"], abs=1e-4)


@pytest.mark.parametrize("study", FINISHED)
def test_a_finished_study_trains_nothing_when_it_is_run_again(study, directory, run):
    results, released = run(), known(study)
    assert_kept(results, still_right(released["results"]), rel=1e-4, abs=1e-6)
    assert training_seconds(results) == pytest.approx(training_seconds(released["results"]))
    assert assert_has_trials(directory, released["trials"]) == 0


@pytest.mark.parametrize("study", UNFINISHED)
def test_an_unfinished_study_goes_on_to_its_end(study, directory, run):
    results, released = run(*UNFINISHED[study]), known(study)
    assert (results["id"], results["state"]) == (released["results"]["id"], "finished")
    assert assert_has_trials(directory, released["trials"]) > 0
    # Another processor may round otherwise, so of the new trials only the settings must agree.
    assert assert_has_trials(directory, released["trials_at_the_end"], but=OUTCOME) == 0


@pytest.mark.parametrize("name", known("exports"))
def test_an_export_predicts_the_same(name, tmp_path):
    folder, released = V2 / "exports" / name, known("exports")[name]
    if name == "cnn":
        shutil.unpack_archive(folder.with_suffix(".zip"), folder := tmp_path / name)
    options = ["--trust-code"] if name in WITH_OWN_CODE else []
    answer = tmp_path / "answer.csv"
    assert_export_predicts(folder, released["rows"], released["predictions"], answer, *options)


@pytest.mark.parametrize("name", WITH_OWN_CODE)
def test_an_export_with_own_code_loads_only_once_it_is_trusted(name):
    with pytest.raises(skewtune.SkewtuneError, match="trust"):
        skewtune.load_model(V2 / "exports" / name)
