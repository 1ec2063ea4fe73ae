import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from imblearn.metrics import geometric_mean_score

from inline import InlineEngine, run_inline
from skewtune import load_results
from skewtune.data import load_dataset
from skewtune.planning.plan import plan_study
from skewtune.planning.source import read_study
from skewtune.results.entry import Entry
from skewtune.running.study import run_study
from skewtune.store.directory import StudyDirectory
from skewtune_trainables.decisions.metrics import METRICS
from toy import toy_study, toy_table


@pytest.mark.parametrize("copies", [1, 3])
def test_random_labels_score_no_better_than_chance(tmp_path, copies):
    rng = np.random.default_rng(0)
    noise = pd.DataFrame(rng.normal(size=(240, 30)).round(3)).add_prefix("x")
    table = pd.concat([noise.assign(kind=["common"] * 160 + ["rare"] * 80)] * copies)
    memorising = {"hidden": [64], "epochs": 15, "lr": 0.01, "encoding": "standard"}
    study = toy_study(tmp_path, table, methods=["cost_sensitive"], params=memorising)
    test = run_inline(study, tmp_path / "out").datasets[0].methods[0].test
    assert 0.38 < test.gmean < 0.58
    assert test.gmean_interval[0] < 0.5

    if copies > 1:  # Parting the copies would have leaked.
        study["datasets"][0]["equal_rows"] = "separate"
        assert run_inline(study, tmp_path / "leaky").datasets[0].methods[0].test.gmean > 0.7


def test_test_rows_change_nothing_that_is_chosen(tmp_path):
    methods = ["cost_sensitive", "smote", "gamo", "balanced_forest"]
    study = toy_study(
        tmp_path, methods=methods, evaluation={"test": "holdout"}, trials=12, decision="tuned",
        params={"trees": 5, "epochs": 4},
    )  # fmt: skip
    plan = plan_study(read_study(study))
    rows = plan.splits["toy"].test_rows("r1f1")
    table = toy_table()
    table.loc[rows, list("abcd")] *= -50
    table.to_csv(tmp_path / "toy.csv", index=False)
    labels = plan.datasets["toy"].labels.copy()
    labels[rows] = 1 - labels[rows]
    changed = replace(
        plan,
        datasets={"toy": replace(load_dataset(plan.spec.datasets[0]), labels=labels)},
        splits={"toy": replace(plan.splits["toy"], labels=labels)},
    )

    def chosen_and_scored(plan, name):
        results = run_study(plan, StudyDirectory(tmp_path / name), InlineEngine).datasets[0]
        chosen = {m.name: (m.best_params, m.best_epoch, m.validation) for m in results.methods}
        return chosen, {m.name: m.test for m in results.methods}

    before, after = chosen_and_scored(plan, "before"), chosen_and_scored(changed, "after")
    assert before[0] == after[0]
    assert all(before[1][name] != after[1][name] for name in methods)


def test_the_test_score_pools_each_repeat_and_needs_no_data(tmp_path):
    evaluation = {"repeats": 2, "inner_folds": 1}
    study = toy_study(tmp_path, toy_table((70, 30, 20)), methods=["st1"], evaluation=evaluation)
    run_inline(study, tmp_path / "out")
    (tmp_path / "toy.csv").unlink()
    directory = StudyDirectory(shutil.move(tmp_path / "out", tmp_path / "moved"))
    entry = Entry(directory, directory.status(), *next(directory.manifest.entries()))
    labels, predicted = directory.splits("toy").labels, np.full((2, 120), -1)
    for fold in entry.predictions:
        predicted[fold.repeat, fold.rows] = fold.scores.argmax(axis=1)
    expected = np.mean([geometric_mean_score(labels, repeat) for repeat in predicted])
    assert expected > 0.3
    assert load_results(directory.path).datasets[0].methods[0].test.gmean == pytest.approx(expected)


@pytest.mark.parametrize("mode", ["nested", "holdout", "given", "none"])
def test_every_evaluation_mode_scores_the_right_rows(tmp_path, mode):
    study = toy_study(tmp_path, methods=["cost_sensitive"], evaluation={"test": mode})
    if mode == "given":
        toy_table((20, 10), seed=1).to_csv(tmp_path / "test.csv", index=False)
        study["datasets"][0]["test_path"] = str(tmp_path / "test.csv")
        study["evaluation"] = {"test": "auto"}
    dataset = run_inline(study, tmp_path / "out").datasets[0]
    method = dataset.methods[0]
    assert dataset.evaluation == mode
    assert method.validation.gmean > 0.6
    if mode == "none":
        assert method.test is None
    else:
        assert np.sum(method.test.confusion) == {"nested": 120, "holdout": 40, "given": 30}[mode]
        assert method.test.gmean_interval[0] < method.test.gmean < method.test.gmean_interval[1]


@pytest.mark.parametrize("objective", METRICS)
def test_the_objective_picks_the_config(tmp_path, objective):
    keys = {"methods": ["cost_sensitive"], "evaluation": {"test": "holdout"}, "pruning": False}
    results = run_inline(toy_study(tmp_path, objective=objective, **keys), tmp_path / "out")
    directory, method = StudyDirectory(results.directory), results.datasets[0].methods[0]
    (record,) = directory.rounds(directory.manifest.datasets[0].exported_search(method.name))
    winner = max(record.trials, key=lambda trial: trial.curves.best)
    assert method.best_params == winner.params
    reached = winner.curves.val_objective[winner.best_epoch - 1]
    assert getattr(method.validation, objective) == pytest.approx(reached, abs=1e-4)
