"""What every method promises. A new one is found here as soon as its file exists."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from methods.made_up import data_set, round_task
from rounds import config as config_of
from rounds import run_round
from skewtune_trainables.api import DataShape
from skewtune_trainables.cost import trial_seconds, why_infeasible
from skewtune_trainables.methods import DEFAULT_METHODS, METHODS, SETTINGS
from skewtune_trainables.predictors.files import from_bytes

QUICK = config_of(lr=0.02, hidden=(16,), batch_size=16, epochs=6, trees=8, shrinkage=0.5)
QUICK_CNN = config_of(QUICK, network="cnn", lr=0.002)


def roc_auc(labels, scores):
    chances = softmax(scores.astype(float), axis=1)
    return np.mean([roc_auc_score(labels == m, own) for m, own in enumerate(chances.T)])


every_method = pytest.mark.parametrize("name", METHODS)


@every_method
def test_it_is_registered_and_declares_real_settings(name):
    method = METHODS[name]
    assert method.name == name
    assert not set(method.settings) & set(method.fixed)
    for key, setting in method.settings.items():
        assert setting.description
        # One key has one type and one set of checks, since a study may give it to all methods.
        own = {"default": setting.default, "search": setting.search, "skips": setting.skips}
        assert setting == replace(SETTINGS[key], **own)
        assert type(setting.default) is type(SETTINGS[key].default)


@every_method
@pytest.mark.parametrize("kind", ["table", "text", "image"])
@pytest.mark.parametrize("counts", [(60, 24), (48, 24, 18)], ids=["two", "many"])
def test_it_learns_repeats_itself_and_can_be_stored(name, kind, counts):
    features, labels = data_set(kind, counts)
    config = QUICK_CNN if kind == "image" else QUICK
    if name == "easy_ensemble":  # Each of its ten boosters needs two stumps for three classes.
        config = config_of(config, trees=30)
    assert why_infeasible(METHODS[name], config, DataShape(kind, counts, 64)) is None
    test_rows = np.arange(0, len(labels), 4)
    task = round_task(name, [config], labels, test_rows, keep_model=True)

    outcome, again = run_round(task, features, labels), run_round(task, features, labels)

    assert outcome.trials[0].state == "complete"
    assert roc_auc(labels[test_rows], outcome.test_scores) > 0.94
    assert balanced_accuracy_score(labels[test_rows], outcome.test_scores.argmax(1)) > 0.75
    assert (again.trials, again.notes) == (outcome.trials, outcome.notes)
    assert again.model == outcome.model
    restored = from_bytes(outcome.model)
    assert outcome.test_scores.shape == (len(test_rows), len(counts))
    np.testing.assert_array_equal(restored.scores(features[test_rows]), outcome.test_scores)


@every_method
@pytest.mark.parametrize("counts", [(40, 12, 5), (30, 2), (10, 10)], ids=["five", "two", "even"])
def test_no_class_size_stops_it(name, counts):
    features, labels = data_set("table", counts)
    epochs = 12 if name == "crt" else 2  # Its new classifier needs some steps of its own.
    task = round_task(name, [config_of(QUICK, epochs=epochs, neighbours=10, trees=8)], labels)
    outcome = run_round(task, features, labels)
    assert outcome.trials[0].state == "complete"
    assert outcome.out_of_fold.shape == (sum(counts), len(counts))
    assert np.ptp(outcome.out_of_fold[:, 0] - outcome.out_of_fold[:, 1]) > 0
    assert outcome.validation["auc"] > 0.5 or min(counts) < 5


@every_method
def test_a_cnn_on_a_table_is_refused_before_training(name):
    reason = why_infeasible(METHODS[name], QUICK_CNN, DataShape("table", (90, 10), 8))
    assert "needs images" in reason if METHODS[name].has_network else reason is None


@every_method
@pytest.mark.parametrize("kind", ["table", "text", "image"])
def test_its_estimate_grows_with_the_rows(name, kind):
    config = config_of(config_of(), **METHODS[name].fixed)
    tiny, small, large = (
        trial_seconds(METHODS[name], config, DataShape(kind, counts, inputs))
        for counts, inputs in [((1, 1), 0), ((900, 100), 64), ((9000, 1000), 64)]
    )
    assert 0 < tiny < small < large < 30 * small


def test_limits_count_what_a_method_adds():
    many_rows, many_columns = (5_000_000, 100), 1_000_000
    shape = DataShape("table", many_rows, 500)
    assert "Oversampling" in why_infeasible(METHODS["smote"], config_of(), shape)
    assert why_infeasible(METHODS["undersample"], config_of(), shape) is None
    shape = DataShape("table", (90, 10), many_columns)
    assert "weights" in why_infeasible(METHODS["gamo"], config_of(), shape)
    assert why_infeasible(METHODS["plain"], config_of(), shape) is None


def test_the_registry_loads_no_heavy_library():
    code = "import sys, skewtune_trainables.methods; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert not {"torch", "sklearn", "imblearn", "lightgbm", "onnx"} & set(loaded.stdout.split())
    assert set(DEFAULT_METHODS) <= set(METHODS)
