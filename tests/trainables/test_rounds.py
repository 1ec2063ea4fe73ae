from dataclasses import replace

import numpy as np
import pytest
from imblearn.metrics import geometric_mean_score
from sklearn.metrics import recall_score, roc_auc_score

from rounds import config as config_of
from rounds import exactly, run_round
from skewtune_trainables.decisions.metrics import METRICS
from skewtune_trainables.decisions.objectives import Objective
from skewtune_trainables.predictors.ensemble import Ensemble
from skewtune_trainables.predictors.files import from_bytes
from trainables.made_up_rounds import DEVICES, small, table, task_for


def gmean_on_test_rows(outcome, task, labels):
    return geometric_mean_score(labels[task.test_rows], outcome.test_scores.argmax(1))


@pytest.mark.parametrize("device", DEVICES)
def test_configs_of_any_shape_train_in_one_round_and_the_best_wins(device):
    features, labels = table()
    configs = [
        small(lr=1e-6),
        small(encoding="bins", loss="hinge2", tau=2, epochs=7),
        small(encoding="minmax", optimizer="sgd", hidden=(), batch_size=5),
        small(loss="msfe", epochs=9),
    ]
    task = task_for(labels, configs)
    outcome = run_round(task, features, labels, device)
    assert [len(trial.curves.val_recall) for trial in outcome.trials] == [4, 7, 4, 9]
    best = max(outcome.trials, key=lambda trial: trial.curves.best)
    assert outcome.winner == best.number
    assert set(outcome.validation) == set(METRICS)
    kept = best.curves.val_gmean[best.best_epoch - 1]
    assert outcome.validation["gmean"] == kept == max(best.curves.val_gmean)
    assert gmean_on_test_rows(outcome, task, labels) > 0.8


@pytest.mark.parametrize("decision", ["argmax", "tuned"])
def test_validation_scores_are_those_of_the_stored_networks(decision, unaligned):
    features, labels = table((130, 40), gap=1)
    task = task_for(labels, [small(epochs=12, lr=0.05, decision=decision)])
    outcome = run_round(task, features, labels)
    (trial,), model = outcome.trials, from_bytes(outcome.model)
    assert trial.best_epoch < 12
    pooled = np.concatenate(
        [
            Ensemble((network,), model.offsets).scores(features[fold.validation])
            for network, fold in zip(model.folds, task.folds, strict=True)
        ]
    )
    np.testing.assert_allclose(outcome.out_of_fold, pooled, atol=1e-5)
    truth = np.concatenate([labels[fold.validation] for fold in task.folds])
    recalls = recall_score(truth, pooled.argmax(1), average=None)
    assert trial.curves.val_recall[trial.best_epoch - 1] == pytest.approx(recalls)
    auc = roc_auc_score(truth, pooled[:, 1] - pooled[:, 0])
    assert outcome.validation["auc"] == pytest.approx(auc)


@pytest.mark.parametrize("objective", METRICS)
def test_the_objective_picks_the_epoch(objective):
    features, labels = table(gap=1)
    task = task_for(labels, [small()], objective=Objective(objective))
    outcome = run_round(task, features, labels)
    assert outcome.validation[objective] == max(outcome.trials[0].curves.val_objective)


@pytest.mark.parametrize("method", ["cost_sensitive", "oversample"])
def test_test_labels_are_never_read(method):
    features, labels = table()
    task = task_for(labels, [small(tau=3, decision="tuned"), small()], method=method)
    hidden = labels.copy()
    hidden[task.test_rows] = -(10**9)
    assert exactly(run_round(task, features, hidden)) == exactly(run_round(task, features, labels))


def test_test_values_change_only_the_test_scores():
    features, labels = table()
    task = task_for(labels, [small(encoding=name) for name in ("minmax", "standard", "bins")])
    before = run_round(task, features, labels)
    features.numbers[task.test_rows] *= -50
    features.categories[task.test_rows] = 99
    after = run_round(task, features, labels)
    assert (after.trials, after.model) == (before.trials, before.model)
    assert not np.allclose(after.test_scores, before.test_scores)


@pytest.mark.parametrize("remedy", [{"tau": 20}, {"decision": "tuned"}], ids=str)
def test_a_remedy_lifts_the_test_gmean(remedy):
    features, labels = table((1500, 100), gap=1)
    plain, mended = (task_for(labels, [small(batch_size=64, **each)]) for each in ({}, remedy))
    before, after = (run_round(task, features, labels) for task in (plain, mended))
    gain = gmean_on_test_rows(after, mended, labels) - gmean_on_test_rows(before, plain, labels)
    assert gain > 0.15


def test_a_tuned_decision_leaves_training_alone():
    features, labels = table(gap=1)
    argmax, tuned = (
        run_round(task_for(labels, [small(decision=decision)]), features, labels).trials[0].curves
        for decision in ("argmax", "tuned")
    )
    assert tuned.val_loss == argmax.val_loss
    assert all(np.array(tuned.val_gmean) >= argmax.val_gmean)


def test_pruning_halves_the_round_across_packs_and_changes_no_curve():
    features, labels = table(gap=1)
    configs = [
        small(lr=lr, hidden=hidden, epochs=20)
        for lr in (1e-4, 1e-3, 3e-3, 1e-2)
        for hidden in ((8,), (12, 6))
    ]
    task = task_for(labels, configs)
    full = run_round(task, features, labels)
    pruned = run_round(replace(task, pruning=True), features, labels)
    ends = sorted((len(trial.curves.val_loss), trial.state) for trial in pruned.trials)
    assert ends == [(5, "pruned")] * 4 + [(10, "pruned")] * 2 + [(20, "complete")] * 2
    for short, long in zip(pruned.trials, full.trials, strict=True):
        start = long.curves.val_loss[: len(short.curves.val_loss)]
        assert short.curves.val_loss == pytest.approx(start, rel=1e-4)
    assert pruned.trials[pruned.winner].state == "complete"


@pytest.mark.filterwarnings("error")
def test_a_config_that_diverges_is_recorded_and_the_round_goes_on():
    features, labels = table()
    wild = small(optimizer="sgd", loss="hinge3", lr=1e6, epochs=8)
    task = task_for(labels, [wild, config_of(wild, lr=0.01)], pruning=True)
    outcome = run_round(task, features, labels)
    lost, kept = outcome.trials
    assert (lost.state, lost.score, lost.best_epoch) == ("diverged", None, None)
    assert np.isfinite(lost.curves.val_loss).all()
    assert (kept.state, outcome.winner) == ("complete", 1)
    assert run_round(replace(task, trials=task.trials[:1]), features, labels).winner is None


def test_progress_is_reported_after_each_epoch():
    features, labels = table()
    task, reports = task_for(labels, [small(), small(lr=0.02)], keep_model=False), []
    outcome = run_round(task, features, labels, on_epoch=reports.append)
    assert {(live.attempt, live.started_ms) for live in reports} == {
        (outcome.attempt, outcome.started_ms)
    }
    assert [len(live.trials[1].curves.val_loss) for live in reports] == [1, 2, 3, 4]
    assert outcome.model is None


def test_a_round_may_have_no_test_rows():
    features, labels = table()
    task = task_for(labels, [small()], test_rows=np.arange(0))
    assert run_round(task, features, labels).test_scores.shape == (0, 3)
