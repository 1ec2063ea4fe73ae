"""`linear`, `lightgbm`, `blend` and `best`."""

import lightgbm
import numpy as np
import onnxruntime
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import skewtune
from inline import InlineEngine, run_inline
from methods.made_up import fold, member
from skewtune.common.errors import InputError
from skewtune.planning.plan import plan_study
from skewtune.planning.source import read_study
from skewtune.report import render_report
from skewtune.store.directory import StudyDirectory
from skewtune_trainables.methods import DEFAULT_METHODS, METHODS
from skewtune_trainables.predictors.blend import greedy_weights
from toy import outcome, toy_study, toy_table

MEMBERS = ["linear", "lightgbm", "blend"]
HOLDOUT = {"test": "holdout", "inner_folds": 2}


def mixed_table(count, seed=0):
    """A line explains a part of it, and trees another."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(count, 4)), columns=list("abcd"))
    table["shop"] = random.choice(list("klmnopqr"), count)
    odds = table["a"] + table["d"] + 2 * np.sign(table["b"] * table["c"]) - 4
    odds += 2 * table["shop"].isin(list("kor"))
    return table.assign(kind=np.where(random.random(count) < expit(odds), "rare", "common"))


def test_linear_is_scikit_learns_with_class_weights():
    data = fold((80, 30, 20))
    one = member(data, penalty=4.0)
    one.class_weights[:] = 1, 3, 5
    weights = one.class_weights[data.train_labels]
    reference = LogisticRegression(C=0.25).fit(
        data.train_inputs, data.train_labels, weights / weights.mean()
    )
    scores = METHODS["linear"].learner([one], "cpu").train_epoch(0)[one].val_scores
    np.testing.assert_allclose(
        scores, reference.decision_function(data.validation_inputs), atol=1e-4
    )


def test_lightgbm_splits_on_categories_and_stops_early(tmp_path):
    entry = {"name": "lightgbm", "params": {"native_categories": True, "shrinkage": 0.3}}
    study = toy_study(tmp_path, mixed_table(1500), methods=[entry], trials=1, evaluation=HOLDOUT)
    method = run_inline(study, tmp_path / "out").datasets[0].methods[0]
    directory = StudyDirectory(tmp_path / "out")
    (record,) = directory.rounds(directory.manifest.datasets[0].exported_search("lightgbm"))
    losses = record.trials[0].curves.val_loss
    assert len(losses) == np.argmin(losses) + 4 < 100
    booster = (
        skewtune.load_results(tmp_path / "out").model().decided.model.folds[0].predictor.booster
    )
    assert isinstance(booster, lightgbm.Booster)
    assert method.best_epoch < booster.num_trees() <= 20 * method.best_epoch
    assert booster.num_feature() == 5
    assert "==" in set(booster.trees_to_dataframe()["decision_type"])


def test_greedy_selection_finds_the_mixture_and_leaves_out_noise():
    random = np.random.default_rng(0)
    one, other, noise = expit(3 * random.normal(size=(3, 20_000)))
    labels = 1 * (random.random(20_000) < 0.75 * one + 0.25 * other)
    weights = greedy_weights(labels, [np.log([1 - p, p]).T for p in (one, other, noise)])
    np.testing.assert_allclose(weights, [0.75, 0.25, 0], atol=0.051)


def test_a_blend_is_its_members_weighted_mean_and_exports_as_one_model(tmp_path):
    table, out = mixed_table(2400), tmp_path / "out"
    study = toy_study(tmp_path, table, methods=MEMBERS, trials=2, evaluation=HOLDOUT)
    run_inline(study, out, objective="log_loss")
    results = skewtune.load_results(out)
    dataset, new = results.datasets[0], mixed_table(5000, seed=1)
    blend, chances = (
        dataset.method("blend"),
        {n: results.model(method=n).predict_proba(new) for n in MEMBERS},
    )
    losses = {name: log_loss(new["kind"], each) for name, each in chances.items()}
    assert losses["blend"] < min(losses["linear"], 1.01 * losses["lightgbm"])
    mean = sum(blend.best_params[f"weight_{name}"] * chances[name] for name in MEMBERS[:2])
    model = skewtune.load_model(results.export(tmp_path / "exports", method="blend"))
    np.testing.assert_allclose(np.exp(model.scores(new)), mean, atol=1e-5)
    tested = results.predictions(method="blend")
    np.testing.assert_allclose(
        model.predict_proba(table.iloc[tested["row"]])[:, 1], tested["probability_rare"], atol=1e-5
    )
    assert blend.seconds > sum(dataset.method(name).seconds for name in MEMBERS[:2])
    assert "its training time includes theirs" in blend.notes[0]
    assert "weight_lightgbm" in render_report(StudyDirectory(out))


def test_a_blend_is_at_chance_on_random_labels(tmp_path):
    study = toy_study(tmp_path, toy_table((450, 150), signal=0), methods=MEMBERS, trials=2)
    blend = run_inline(study, tmp_path / "out").datasets[0].method("blend")
    assert blend.test.auc == pytest.approx(0.5, abs=0.06)
    assert blend.test.gmean_interval[0] < 0.5


def test_a_blend_follows_more_trials_and_methods_as_if_they_had_been_there(tmp_path):
    study = toy_study(tmp_path, evaluation=HOLDOUT, methods=["plain", "linear", "blend"], trials=8)
    run_inline(study, tmp_path / "grown", methods=["linear", "blend"], trials=4)
    grown = run_inline(study, tmp_path / "grown")
    assert outcome(grown) == outcome(run_inline(study, tmp_path / "whole"))
    assert run_inline(study, tmp_path / "grown", engine=InlineEngine(rounds=0)) == grown


def test_a_search_with_patience_stops_by_itself_in_any_order(tmp_path):
    entry = {"name": "linear", "patience": 4, "params": {"decision": "calibrated"}}
    study = toy_study(tmp_path, evaluation=HOLDOUT, methods=[entry, "blend"], trials=64)
    results = run_inline(study, tmp_path / "one")
    dataset = results.datasets[0]
    assert (results.state, dataset.budget, dataset.selected.method) == (
        "finished",
        "unequal",
        "blend",
    )
    assert dataset.method("linear").trials in (8, 16, 32)
    assert outcome(
        run_inline(study, tmp_path / "other", engine=InlineEngine(backwards=True))
    ) == outcome(results)


def test_sets_of_methods(tmp_path):
    def spec(methods, **keys):
        return read_study({"datasets": [{"builtin": "wdbc"}], "methods": methods, **keys})

    def names(methods):
        return [entry.label for entry in spec(methods).methods]

    assert names("default") == list(DEFAULT_METHODS)
    assert names(["linear", "all"]) == ["linear", *(n for n in METHODS if n != "linear"), "blend"]
    assert {"lightgbm", "blend"} < set(names(["best"]))
    for stated, folds in (({}, 5), ({"inner_folds": 2}, 2)):
        settings = plan_study(spec("best", evaluation=stated)).manifest.settings
        assert settings.evaluation.inner_folds == folds
    with pytest.raises(InputError, match="'blend' combines the study's other methods"):
        spec(["blend"])


def test_a_search_starts_with_its_portfolio_within_its_own_space(tmp_path):
    entry = {"name": "lightgbm", "params": {"leaves": 5}}
    run_inline(toy_study(tmp_path, methods=[entry], trials=2, evaluation=HOLDOUT), tmp_path / "out")
    portfolio = StudyDirectory(tmp_path / "out").manifest.datasets[0].methods[0].portfolio
    trials = skewtune.load_results(tmp_path / "out").trials_frame()
    assert trials["shrinkage"].tolist() == [config["shrinkage"] for config in portfolio[:2]]
    assert set(trials["leaves"]) == {5}


@pytest.mark.parametrize(
    ("counts", "keys", "decision"),
    [
        ((3000, 1500, 9), {}, "tuned"),
        ((3000, 1500, 9), {"search_space": {"extends": "default"}}, "tuned"),
        ((3000, 1500, 9), {"decision": "argmax"}, "argmax"),
        ((3000, 1500, 9), {"search_space": "paper"}, "argmax"),
        ((3000, 9), {}, "argmax"),
    ],
)
def test_a_class_that_costs_cannot_weigh_up_gets_offsets(tmp_path, counts, keys, decision):
    study = toy_study(tmp_path, toy_table(counts), methods=["cost_sensitive"], **keys)
    found = plan_study(read_study(study)).manifest.datasets[0].methods[0].space
    assert found.decision == decision


@pytest.mark.parametrize(("space", "encoding"), [("default", "scores"), ("paper", "minmax")])
def test_only_the_default_space_gives_networks_the_scores_of_a_text(tmp_path, space, encoding):
    table = toy_table()[["kind"]].assign(
        text=[f"a note on case {n % 50} of w{n % 7}" for n in range(120)]
    )
    keys = {"methods": ["plain"], "trials": 1, "evaluation": HOLDOUT, "search_space": space}
    results = run_inline(toy_study(tmp_path, table, **keys), tmp_path / "out")
    assert results.datasets[0].methods[0].best_params["encoding"] == encoding
    assert run_inline(tmp_path / "out" / "study.yaml", tmp_path / "out") == results


@pytest.mark.parametrize("classes", [2, 3])
def test_a_blend_of_trees_and_lines_is_one_onnx_graph(tmp_path, classes):
    table = mixed_table(900)
    table.loc[(table["d"] < -1) & (classes > 2), "kind"] = "third"
    boosted = {"name": "lightgbm", "params": {"native_categories": True, "random_cuts": False}}
    methods = ["linear", boosted, "balanced_forest", "easy_ensemble", "blend"]
    keys = {"trials": 1, "evaluation": HOLDOUT, "params": {"trees": 10}}
    run_inline(toy_study(tmp_path, table, methods=methods, **keys), tmp_path / "out")
    results, new = skewtune.load_results(tmp_path / "out"), mixed_table(300, seed=1)
    inputs = {"numbers": new[list("abcd")].to_numpy(), "categories": new[["shop"]].to_numpy(object)}
    for method in results.datasets[0].methods:
        folder = results.export(tmp_path / method.name, method=method.name)
        scores, _, chances = onnxruntime.InferenceSession(folder / "model.onnx").run(None, inputs)
        np.testing.assert_allclose(scores, skewtune.load_model(folder).scores(new), atol=1e-3)
        np.testing.assert_allclose(
            chances, skewtune.load_model(folder).predict_proba(new), atol=1e-3
        )
