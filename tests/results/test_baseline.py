"""Today's score, as an entry of the leaderboard."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import skewtune
from inline import InlineEngine, run_inline
from skewtune.common.errors import InputError
from skewtune.report import render_report
from skewtune.store.directory import StudyDirectory


def loans(rows=1500, noise=3.0):
    """`live` knows the true odds, up to `noise`. The features know them up to `hidden`."""
    random = np.random.default_rng(0)
    known, hidden = random.normal(size=(2, rows))
    odds = 2 * known + 1.5 * hidden - 3
    return pd.DataFrame(
        {
            "loan": [f"Lé{row}" for row in range(rows)],
            "known": known,
            "live": expit(odds + noise * random.normal(size=rows)),
            "default": (random.random(rows) < expit(odds)).astype(int),
        }
    )


def study(table, out, **keys):
    keys = {"methods": ["linear"], "trials": 2, "baseline": "live", "id": "loan"} | keys
    run_inline(table, out, "default", **keys)
    return skewtune.load_results(out)


def test_a_better_method_is_a_reason_to_switch(tmp_path):
    table = loans(noise=8)
    results = study(table, tmp_path, methods=["linear", "blend"], objective="auc")
    (dataset,) = results.datasets
    assert [feature.name for feature in dataset.features] == ["known"]
    baseline, against = dataset.method("baseline"), dataset.baseline
    assert baseline.test.auc == pytest.approx(roc_auc_score(table.default, table.live), abs=0.005)
    assert against.switch
    assert against.difference == pytest.approx(dataset.methods[0].test.auc - baseline.test.auc)
    assert 0 < against.interval[0] < against.difference < against.interval[1]
    assert dataset.verdict.startswith(f"Switch to {against.method}: it beats the baseline")
    assert list(dataset.method("blend").best_params) == ["weight_linear"]
    assert "baseline" in render_report(StudyDirectory(tmp_path), results)


def test_a_better_baseline_stays_and_the_best_method_is_exported(tmp_path):
    results = study(loans(noise=0), tmp_path / "study", objective="cost=5:1")
    (dataset,) = results.datasets
    assert dataset.selected.method == "baseline"
    assert not dataset.baseline.switch
    assert dataset.verdict.startswith("Keep the baseline: the best method, linear, does not beat")
    model = skewtune.load_model(results.export(tmp_path / "exports"))
    assert model.columns == ("known",)
    with pytest.raises(InputError, match="has no model"):
        results.model(method="baseline")


def test_a_lead_that_may_be_luck_is_no_reason(tmp_path):
    table = loans()
    blurred = table.known + 0.15 * np.random.default_rng(1).normal(size=len(table))
    (dataset,) = study(table.assign(live=blurred), tmp_path).datasets
    assert not dataset.baseline.switch
    assert dataset.verdict.startswith("Keep the baseline")


def test_a_method_whose_floor_breaks_is_no_reason(tmp_path):
    """Defaults are rarer in the test rows, so no threshold keeps its precision."""
    table = loans(9000, noise=8).assign(part=np.resize(["train", "test", "test"], 9000))
    table = table[(table.part == "train") | (table.default == 0) | (table.index % 5 == 0)]
    keys = {"split": "part", "objective": "recall_at_precision=0.5", "trials": 1}
    (dataset,) = study(table, tmp_path, **keys).datasets
    assert dataset.method("linear").test.floor.broken
    assert dataset.baseline.interval[0] > 0
    assert (dataset.baseline.switch, "Keep the baseline" in dataset.verdict) == (False, True)


@pytest.mark.parametrize("scale", [lambda p: 1000 * p, lambda p: 600 - 40 * np.log(p / (1 - p))])
def test_neither_its_scale_nor_its_direction_matters(tmp_path, scale):
    table = loans(noise=1)
    usual, scaled = (
        study(each, tmp_path / name).datasets[0].method("baseline").test
        for name, each in (("usual", table), ("scaled", table.assign(live=scale(table.live))))
    )
    assert scaled.auc == pytest.approx(usual.auc, abs=1e-4)
    assert scaled.gmean == pytest.approx(usual.gmean, abs=0.02)


def test_predictions_come_back_with_their_ids(tmp_path):
    table = loans(300)
    results = study(table, tmp_path)
    for method in (None, "baseline"):
        predictions = results.predictions(method=method)
        assert predictions.loan.tolist() == table.loan[predictions.row].tolist()


def test_it_joins_changes_and_leaves_a_study_with_no_training(tmp_path):
    table, untrained = loans(600, noise=1), {"drop": ["live"], "engine": InlineEngine(rounds=0)}
    study(table, tmp_path, drop=["live"], baseline=None)
    first = study(table, tmp_path, **untrained).datasets[0].method("baseline")
    shuffled = table.assign(live=table.live.sample(frac=1, random_state=0).to_numpy())
    second = study(shuffled, tmp_path, **untrained).datasets[0].method("baseline")
    assert first.test.auc > 0.7 > second.test.auc
    (dataset,) = study(table, tmp_path, **untrained, baseline=None).datasets
    assert [method.name for method in dataset.methods] == ["linear"]


def test_among_more_classes_it_needs_an_objective_about_one(tmp_path):
    table = loans(600)
    table.loc[(table.default == 0) & (table.index % 2 == 0), "default"] = 2
    with pytest.raises(InputError, match="one score cannot tell 3 classes apart"):
        study(table, tmp_path)
    results = study(table, tmp_path, positive=1, objective="precision_at_recall=0.5")
    assert results.datasets[0].method("baseline").test.recall["1"] == pytest.approx(0.5, abs=0.1)
