"""From a study with an objective of the user's to a model at that operating point."""

import json
import shutil
from pathlib import Path

import nbformat
import numpy as np
import onnxruntime
import pandas as pd
import pytest
from nbclient import NotebookClient
from scipy.special import expit
from sklearn import metrics
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.inspection import permutation_importance
from typer.testing import CliRunner

import skewtune
from inline import run_inline
from skewtune.cli.app import app
from skewtune.common.errors import InputError
from skewtune.report import render_report
from skewtune.store.directory import StudyDirectory
from toy import toy_study, toy_table

ROOT = Path(__file__).parents[2]
COLUMNS = list("abcd")


def known_rows(count, seed):
    """With each row's true probability. Only `a` and `b` matter."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(count, 4)), columns=COLUMNS)
    chances = expit(2 * table["a"] - table["b"] - 4).to_numpy()
    return table.assign(kind=1 * (random.random(count) < chances)), chances


def command(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).stdout


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("decisions")
    keys = {"objective": {"recall_at_precision": 0.5}, "confidence": 0.9, "trials": 3}
    keys |= {"params": {"lr": 0.01, "batch_size": 64, "encoding": "standard"}}
    study = toy_study(folder, known_rows(3000, 0)[0], methods=["cost_sensitive", "linear"], **keys)
    run_inline(study, folder / "out")
    (folder / "toy.csv").unlink()
    return skewtune.load_results(folder / "out")


def test_both_sides_are_those_of_the_predictions(results):
    dataset, table = results.datasets[0], results.predictions()
    test, outcomes = dataset.methods[0].test, (table["label"] == 1, table["prediction"] == 1)
    assert list(table) == ["row", "fold", "label", "prediction", "probability_0", "probability_1"]
    assert table["row"].tolist() == list(range(3000))
    assert test.objective == pytest.approx(metrics.recall_score(*outcomes))
    assert test.floor.value == pytest.approx(metrics.precision_score(*outcomes))
    assert test.log_loss == pytest.approx(metrics.log_loss(outcomes[0], table["probability_1"]))
    assert f"Of 1,000 rows it flags {round(outcomes[1].sum() / 3)} as '1'" in dataset.verdict
    new, _ = known_rows(20_000, 1)
    assert metrics.precision_score(new["kind"], results.model(label_type=int).predict(new)) > 0.5


def test_an_export_moves_to_a_cost_and_is_near_bayes_rule(results, tmp_path):
    options = results.directory, "--method", "cost_sensitive", "--to"
    command("export", *options, tmp_path / "kept")
    moved = json.loads(command("export", *options, tmp_path, "--objective", "cost=20:1", "--json"))
    model, kept = (
        skewtune.load_model(f / "toy", label_type=int) for f in (tmp_path, tmp_path / "kept")
    )
    new, chances = known_rows(50_000, 1)

    def cost(flagged):
        return np.where(new["kind"], 20 * ~flagged, flagged).mean()

    assert cost(model.predict(new) == 1) < 1.1 * cost(chances > 1 / 21)
    found = model.predict_proba(new)
    assert metrics.log_loss(new["kind"], found) < 1.1 * metrics.log_loss(new["kind"], chances)
    np.testing.assert_array_equal(model.scores(new), kept.scores(new))
    (dataset,) = moved["datasets"]
    low, high = dataset["test"]["objective_interval"]
    assert low < cost(model.predict(new) == 1) < high
    assert dataset["summary"] in (tmp_path / "toy" / "model_card.md").read_text()

    inputs = {"numbers": new[COLUMNS].to_numpy()}
    session = onnxruntime.InferenceSession(tmp_path / "toy" / "model.onnx")
    (predicted,) = session.run(["prediction"], inputs)
    assert (predicted.astype(int) == model.predict(new)).mean() > 0.9999
    np.testing.assert_allclose(session.run(["probabilities"], inputs)[0], found, atol=1e-4)


def test_predict_adds_probabilities_at_a_prevalence(results, tmp_path):
    folder, (new, _) = results.export(tmp_path), known_rows(50, 2)
    new.to_csv(tmp_path / "new.csv", index=False)
    command(
        "predict", folder, tmp_path / "new.csv", "--to", tmp_path / "p.csv", "--prevalence", 0.01
    )
    table, usual = pd.read_csv(tmp_path / "p.csv"), results.model().predict_proba(new)
    assert list(table)[5:] == ["prediction", "score_0", "score_1", "probability_0", "probability_1"]
    counts = results.datasets[0].class_counts
    odds = usual[:, 1] / usual[:, 0] * counts["0"] / counts["1"] / 99
    np.testing.assert_allclose(table["probability_1"], odds / (1 + odds), rtol=1e-4)
    with pytest.raises(InputError, match="prevalence"):
        results.model().predict_proba(new, 1.5)


@pytest.mark.parametrize("label_type", [int, str])
def test_scikit_learn_takes_a_loaded_model(results, label_type):
    model, (new, chances) = results.model(label_type=label_type), known_rows(2000, 3)
    X, y = new[COLUMNS], new["kind"].astype(label_type)
    auc = metrics.roc_auc_score(y, chances)
    assert metrics.get_scorer("roc_auc")(model, X, y) == pytest.approx(auc, abs=0.02)
    assert permutation_importance(model, X, y, n_repeats=1).importances_mean.argmax() == 0
    for frozen in (model, FrozenEstimator(model)):
        again = CalibratedClassifierCV(frozen).fit(X, y).predict_proba(X)[:, 1]
        assert metrics.roc_auc_score(y, again) == pytest.approx(auc, abs=0.02)


def test_the_classifier_stands_at_its_configs_point(results, tmp_path):
    known, new = known_rows(3000, 0)[0], known_rows(20_000, 1)[0]
    classifier = skewtune.SkewtuneClassifier(
        results.export(tmp_path, objective={"precision_at_top": 0.02})
    )
    classifier.fit(known[COLUMNS], known["kind"])
    assert 0.005 < classifier.predict(new[COLUMNS]).mean() < 0.02
    assert classifier.predict_proba(new[COLUMNS])[:, 1].mean() == pytest.approx(
        new["kind"].mean(), rel=0.15
    )


@pytest.mark.parametrize("method", ["cost_sensitive", "linear"])
def test_explain_finds_the_columns_that_matter_without_the_data(results, method):
    printed = command("explain", results.directory, "--method", method, "--json")
    first, second, *noise = json.loads(printed)["datasets"][0]["importance"]
    assert (first["column"], second["column"]) == ("a", "b")
    assert first["interval"][0] > second["interval"][1] > second["interval"][0] > 0
    assert max(abs(each["drop"]) for each in noise) < 0.01
    assert not first["gives_answer_away"]


def test_explain_names_a_leak_and_reads_the_data_where_it_must(tmp_path):
    table = toy_table().assign(bill=lambda rows: rows["kind"].str.len() + rows["b"] / 99)
    run_inline(toy_study(tmp_path, table, methods=["linear"], trials=1), tmp_path / "out")
    stored = command("explain", tmp_path / "out")
    assert "alone gives the answer away: 'bill'" in stored
    assert "alone gives the answer away" in render_report(StudyDirectory(tmp_path / "out"))
    next((tmp_path / "out").rglob("importance.json")).unlink()
    assert command("explain", tmp_path / "out") == stored


def test_a_papers_table(results):
    words, test = (
        ("results", results.directory, "--metrics", "sensitivity,auc"),
        results.datasets[0].methods[0].test,
    )
    cell = "{:.3f} ({:.3f} to {:.3f})".format(test.recall["1"], *test.recall_interval["1"])
    assert "| Sensitivity | AUC |" in command(*words)
    assert f"& {cell} &" in command(*words, "--format", "latex")
    assert f",{test.auc_interval[1]}\n" in command(*words, "--format", "csv")
    with pytest.raises(InputError, match="Did you mean 'specificity'"):
        command("results", results.directory, "--metrics", "specifity")


def test_results_in_python(results):
    dataset = results.datasets[0]
    assert len(repr(results)) == len(str(results)) < 100
    assert "held_precision" in results._repr_html_()
    assert results.leaderboard()["test"].tolist() == [m.test.objective for m in dataset.methods]
    trials = results.trials_frame(method="linear")
    assert len(trials) == 12
    best = trials.query("fold == 'final'")["validation"].max()
    assert best == dataset.method("linear").validation.objective
    test = dataset.methods[0].test
    point = results.plot("precision_recall", method=dataset.methods[0].name).axes[0].lines[1]
    assert point.get_xydata()[0] == pytest.approx([test.objective, test.floor.value])
    for kind in ("scores", "roc", "calibration", "cost", "curves", "importance"):
        assert results.plot(kind).axes[0].lines
    with pytest.raises(InputError, match="Did you mean 'roc'"):
        results.plot("rocc")


def test_positive_names_the_class_of_every_figure(tmp_path):
    study = toy_study(tmp_path, toy_table((60, 40, 20)), methods=["linear"], trials=1)
    run_inline(study, tmp_path / "out", objective="f1", positive="RARE")
    results = skewtune.load_results(tmp_path / "out")
    table, dataset = results.predictions(), results.datasets[0]
    f1 = metrics.f1_score(table["label"] == "rare", table["prediction"] == "rare")
    assert (dataset.positive, dataset.methods[0].test.f1) == ("rare", pytest.approx(f1))
    with pytest.raises(InputError, match="positive was rare, is common"):
        run_inline(study, tmp_path / "out", objective="f1", positive="common")


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        (
            {"objective": {"recall_at_precision": 80}},
            "objective: recall_at_precision takes a share",
        ),
        ({"objective": "recall_at_precision"}, "objective: recall_at_precision takes a share"),
        ({"objective": "recal_at_precision=.8"}, "Did you mean 'recall_at_precision'"),
        ({"objective": "mcc=2"}, "objective: mcc takes no argument"),
        ({"objective": "fbeta=nan"}, "objective: fbeta takes a number above 0"),
        ({"objective": "cost=20"}, "objective: cost takes {miss: 20"),
        ({"objective": {"cost": {"miss": -1, "false_alarm": 1}}}, "objective: cost takes costs"),
        (
            {"objective": {"cost": {"rare": {"common": 9}}}},
            "objective.cost: .* 'rare' when the true class is 'common'",
        ),
        (
            {"objective": {"cost": {"rar": {"common": 9}}}},
            "objective.cost: there is no class 'rar'",
        ),
        ({"positive": "yes"}, "positive: there is no class 'yes'"),
        ({"confidence": 0.9}, "confidence: 'gmean' has no floor"),
        (
            {"objective": "precision_at_top=2%", "confidence": 90},
            "confidence: should be less than 1",
        ),
    ],
)
def test_a_bad_objective_is_refused_by_its_key(tmp_path, keys, words):
    with pytest.raises(InputError, match=words):
        run_inline(toy_study(tmp_path), tmp_path / "out", **keys)
    assert not (tmp_path / "out").exists()


def test_check_says_how_many_rows_a_confidence_takes(tmp_path):
    toy_table().to_csv(tmp_path / "toy.csv", index=False)
    floor = "--objective", "precision_at_recall=0.95", "--confidence", 0.9, "--json"
    checked = json.loads(command("check", tmp_path / "toy.csv", "--target", "kind", *floor))
    assert "at least 53 rows of the positive class" in checked["datasets"][0]["notes"][-1]


def test_a_study_of_the_first_release_says_what_to_run(tmp_path):
    old = shutil.copytree(ROOT / "tests/samples/v1/studies/nested", tmp_path / "old")
    results = skewtune.load_results(old)
    assert results.datasets[0].methods[0].test.log_loss is None
    assert results.plot("roc", "patients").axes[0].lines
    with pytest.raises(InputError, match=r"skewtune run .*study\.yaml --out"):
        results.model("patients", objective="cost=5:1")


def test_a_method_that_is_off_the_floor_ranks_last_across_data_sets(tmp_path):
    study = toy_study(tmp_path, methods=["linear", {"estimator": "sklearn.dummy:DummyClassifier"}])
    study["datasets"].append({**study["datasets"][0], "name": "again"})
    results = run_inline(study, tmp_path / "out", trials=1, objective="recall_at_precision=0.6")
    assert results.datasets[0].method("DummyClassifier").test.objective == 1
    assert results.ranking.mean_ranks == {"linear": 1, "DummyClassifier": 2}


def test_labels_that_are_numbers_are_never_scored_in_the_wrong_order(tmp_path):
    table = toy_table(names=(2, 10))
    run_inline(toy_study(tmp_path, table, methods=["linear"], trials=1), tmp_path / "out")
    results, X, y = skewtune.load_results(tmp_path / "out"), table[COLUMNS], table["kind"]
    with pytest.raises(InputError, match="label_type=int"):
        metrics.get_scorer("roc_auc")(results.model(label_type=str), X, y.astype(str))
    assert metrics.get_scorer("roc_auc")(results.model(), X, y) > 0.8
    assert results.model().score(X, y) == results.model(label_type=str).score(X, y) > 0.6
    assert (results.model(positive=2).predict(X) == results.model().predict(X)).all()


def test_the_example_notebook(tmp_path):
    notebook = nbformat.read(ROOT / "examples" / "decisions.ipynb", as_version=4)
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    shown = [output["data"] for output in outputs if "data" in output]
    assert sum("image/png" in data for data in shown) == 2
    assert any("Of 1,000 rows it flags" in data.get("text/html", "") for data in shown)
    assert len(outputs) < 15
    assert skewtune.load_model(tmp_path / "exports" / "tumours").classes == ("benign", "malignant")
