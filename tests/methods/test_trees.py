import io
import json
import pickle
import subprocess
import sys
import tracemalloc
import zipfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from imblearn.ensemble import (
    BalancedRandomForestClassifier,
    EasyEnsembleClassifier,
    RUSBoostClassifier,
)
from scipy import sparse
from sklearn.base import clone
from sklearn.ensemble import AdaBoostClassifier, HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from methods.made_up import data_set, fold, round_task
from rounds import config as config_of
from rounds import run_round
from skewtune_trainables.predictor import ModelError, Stored, restore_predictor
from skewtune_trainables.trees import FEWER_TERMS, BalancedForest, BoostedTrees, as_tree_predictor

SAMPLES = Path(__file__).parents[1] / "samples"
RELEASED = ["forest_text", "boosted_text", "boosted_two_classes", "boosted_three_classes"]
CLASS_COUNTS = [(150, 30), (120, 40, 25, 15)]
DEEP = DecisionTreeClassifier(max_depth=6)
VENDORS = {
    "histogram": HistGradientBoostingClassifier(max_iter=8, min_samples_leaf=3),
    "histogram without splits": HistGradientBoostingClassifier(max_iter=2, min_samples_leaf=500),
    "rusboost": RUSBoostClassifier(n_estimators=8, random_state=0),
    "deep rusboost": RUSBoostClassifier(DEEP, n_estimators=8, learning_rate=0.3, random_state=0),
    "adaboost that stops early": AdaBoostClassifier(DecisionTreeClassifier(), random_state=0),
    "easy": EasyEnsembleClassifier(3, AdaBoostClassifier(n_estimators=5), random_state=0),
    "deep easy on some columns": EasyEnsembleClassifier(
        3, AdaBoostClassifier(DEEP, n_estimators=5), random_state=0
    ),
}


def fitted(estimator, data):
    return clone(estimator).fit(data.train_inputs, data.train_labels)


def reloaded(estimator):
    predictor = as_tree_predictor(estimator)
    return restore_predictor(predictor.kind, predictor.store())


def released(name):
    """What the first release stored of 4 trees, with its rows and its scores after 2 and 4."""
    sample = dict(np.load(SAMPLES / "trees_v1" / f"{name}.npz"))
    for key in ("train_inputs", "inputs") if name.endswith("text") else ():
        sample[key] = sparse.csr_array(sample[key])
    arrays = {"columns": sample["columns"]} if "columns" in sample else {}
    return sample, Stored(arrays=arrays, blob=sample["blob"].tobytes())


def test_the_forest_differs_from_imbalanced_learns_only_by_chance():
    data = fold((150, 40, 12))
    forest = fitted(BalancedForest(200, min_leaf=3, feature_share=0.5, random_state=0), data)
    reference = fitted(
        BalancedRandomForestClassifier(200, min_samples_leaf=3, max_features=0.5, random_state=0),
        data,
    )
    rows = data.validation_inputs
    gaps = forest.predict_proba(rows) - reference.predict_proba(rows)
    assert np.abs(gaps).mean() < 0.035
    assert np.abs(gaps.mean(0)).max() < 0.03
    for tree in (forest.estimators_[0], forest.estimators_[-1], reference.estimators_[0]):
        assert tree.tree_.n_node_samples[0] == 3 * 12
        np.testing.assert_allclose(tree.tree_.value[0], 1 / 3)


def test_a_forest_of_two_classes_splits_as_gini_does():
    """But for splits that tie, which rounding decides."""
    data = fold((150, 40))
    ours = fitted(BalancedForest(40, min_leaf=5, random_state=0), data)
    with patch("skewtune_trainables.trees.DecisionTreeRegressor", DecisionTreeClassifier):
        gini = fitted(BalancedForest(40, min_leaf=5, random_state=0), data)
    pairs = zip(ours.estimators_, gini.estimators_, strict=True)
    assert sum(np.array_equal(a.tree_.threshold, b.tree_.threshold) for a, b in pairs) >= 34


@pytest.mark.parametrize("density", [None, 0.3])
@pytest.mark.parametrize("counts", CLASS_COUNTS)
def test_the_forest_adds_half_a_vote_to_its_trees_votes(counts, density):
    data = fold(counts, density=density)
    forest = fitted(BalancedForest(9, min_leaf=2, random_state=0), data)
    if len(counts) == 2:
        second = sum(tree.predict(data.validation_inputs) for tree in forest.estimators_)
        votes = np.column_stack([9 - second, second])
    else:
        votes = sum(tree.predict_proba(data.validation_inputs) for tree in forest.estimators_)
    expected = np.log((votes + 0.5) / (9 + len(counts) / 2))
    np.testing.assert_allclose(reloaded(forest).scores(data.validation_inputs), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("counts", "gap"), [((150, 30), 1e-6), ((150, 40, 12), 1e-6), ((900, 100), 0.03)]
)
def test_boosting_is_scikit_learns_with_class_weights(counts, gap):
    """Past 255 rows, the bins' edges differ a little."""
    data = fold(counts)
    ours = BoostedTrees(12, min_leaf=5, feature_share=1, leaves=4)
    reference = HistGradientBoostingClassifier(
        max_iter=12,
        max_leaf_nodes=4,
        min_samples_leaf=5,
        l2_regularization=1,
        class_weight="balanced",
    )
    got, expected = (
        fitted(e, data).predict_proba(data.validation_inputs) for e in (ours, reference)
    )
    assert np.abs(got - expected).mean() < gap


def test_a_warm_start_keeps_the_trees_so_far_and_ends_as_one_fit_does():
    data = fold()
    rows, booster = data.validation_inputs, fitted(BoostedTrees(3, random_state=0), data)
    early, scores = as_tree_predictor(booster), booster.predict_log_proba(rows)
    booster.set_params(trees=8, warm_start=True).fit(data.train_inputs, data.train_labels)
    np.testing.assert_array_equal(early.scores(rows), scores)
    late = booster.predict_log_proba(rows)
    np.testing.assert_allclose(late, fitted(booster, data).predict_log_proba(rows), atol=1e-6)

    booster.set_params(trees=9, shrinkage=1e-9).fit(data.train_inputs, data.train_labels)
    np.testing.assert_allclose(booster.predict_log_proba(rows), late, atol=1e-6)


def test_on_wide_text_boosting_keeps_the_telling_terms_and_says_so():
    booster = fitted(BoostedTrees(2, leaves=2), fold(width=3000, density=0.05))
    assert booster.notes_ == (FEWER_TERMS,)
    assert {0, 1, 2} <= set(booster.columns_.tolist())
    assert fitted(booster, fold(density=0.5)).notes_ == ()


@pytest.mark.parametrize("counts", CLASS_COUNTS)
@pytest.mark.parametrize("name", VENDORS)
def test_arrays_score_as_the_library_does(name, counts):
    """This also fails if scikit-learn changes the private attributes of its histogram boosting."""
    data = fold(counts)
    estimator = clone(VENDORS[name])
    if name.endswith("some columns"):
        estimator.max_features = 4
    estimator.fit(data.train_inputs, data.train_labels)
    predictor, rows = reloaded(estimator), data.validation_inputs
    expected, scores = estimator.predict_proba(rows), predictor.scores(rows)
    assert scores.dtype == np.float32
    np.testing.assert_allclose(scores, np.log(expected), atol=1e-6)
    np.testing.assert_array_equal(scores.argmax(1), expected.argmax(1))
    np.testing.assert_array_equal(predictor.scores(sparse.csr_array(rows)), scores)
    assert predictor.scores(rows[:0]).shape == (0, len(counts))


def test_a_threshold_between_neighbouring_floats_still_parts_them():
    rows = (np.float32(1000) + np.spacing(np.float32(1000)) * np.arange(8, dtype="f"))[:, None]
    labels = np.arange(8) % 2
    booster = HistGradientBoostingClassifier(max_iter=3, min_samples_leaf=1).fit(rows, labels)
    np.testing.assert_array_equal(reloaded(booster).scores(rows).argmax(1), labels)


def test_many_wide_rows_are_scored_in_little_memory():
    data = fold(width=5000, density=0.01)
    predictor = as_tree_predictor(fitted(BalancedForest(50, random_state=0), data))
    rows = sparse.vstack([data.validation_inputs] * 300, "csr")
    tracemalloc.start()
    scores = predictor.scores(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**24
    expected = np.tile(predictor.scores(data.validation_inputs), (300, 1))
    np.testing.assert_array_equal(scores, expected)


@pytest.mark.parametrize(
    "estimator",
    [
        LogisticRegression(),
        RUSBoostClassifier(LogisticRegression(), n_estimators=2, random_state=0),
        EasyEnsembleClassifier(2, LogisticRegression()),
        HistGradientBoostingClassifier(max_iter=2, categorical_features=[0]),
    ],
)
def test_what_the_arrays_cannot_hold_is_refused(estimator):
    data = fold()
    with pytest.raises(TypeError, match="cannot be stored as plain trees"):
        as_tree_predictor(estimator.fit(data.train_inputs.round().clip(0), data.train_labels))


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("children", lambda links: links + 10_000),
        ("children", lambda links: links - 10_000),
        ("children", np.zeros_like),
        ("children", lambda links: links.astype(float)),
        ("roots", lambda links: links + 10_000),
        ("features", lambda features: features + 100),
        ("columns", lambda columns: columns - 100),
        ("columns", lambda columns: columns + 100),
        ("outputs", lambda outputs: outputs + 1),
        ("thresholds", lambda thresholds: thresholds[1:]),
        ("values", lambda values: values * np.nan),
        ("values", np.negative),
        ("values", np.ravel),
        ("base", np.ravel),
    ],
)
def test_damaged_arrays_are_refused(name, damage):
    data = fold()
    stored = as_tree_predictor(fitted(BalancedForest(3, random_state=0), data)).store()
    stored.arrays[name] = damage(stored.arrays[name])
    with pytest.raises(ModelError):
        restore_predictor("tree_arrays", stored).scores(data.validation_inputs)


@pytest.mark.parametrize("name", RELEASED)
def test_released_trees_score_as_they_did(name):
    sample, stored = released(name)
    scores = restore_predictor("trees", stored).scores(sample["inputs"])
    np.testing.assert_allclose(scores, sample["scores"][-1], atol=1e-6)


@pytest.mark.parametrize("name", RELEASED)
def test_training_grows_the_released_trees(name):
    sample, _ = released(name)
    estimator = BalancedForest() if "forest" in name else BoostedTrees(leaves=4, warm_start=True)
    for trees, expected in zip((2, 4), sample["scores"], strict=True):
        estimator.set_params(trees=trees, min_leaf=2, random_state=0)
        estimator.fit(sample["train_inputs"], sample["train_labels"])
        scores = estimator.predict_log_proba(sample["inputs"])
        np.testing.assert_allclose(scores, expected, atol=1e-6)


def rezipped(blob, change, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(blob)) as old, zipfile.ZipFile(buffer, "w", method) as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)))
    return buffer.getvalue()


def with_schema(change):
    return lambda blob: rezipped(blob, lambda file: change(file) if file[:1] == b"{" else file)


def with_link(child):
    def change(file):
        nodes = np.load(io.BytesIO(file)) if file.startswith(b"\x93NUMPY") else np.zeros(0)
        for name in {"left", "left_child"}.intersection(nodes.dtype.names or ()):
            nodes[name][0] = child
            np.save(buffer := io.BytesIO(), nodes)
            return buffer.getvalue()
        return file

    return lambda blob: rezipped(blob, change)


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda blob: blob[:-40], ""),
        (lambda blob: blob[:60] + bytes(40) + blob[100:], ""),
        (lambda blob: pickle.dumps([]), ""),
        (with_schema(lambda _: json.dumps({"__class__": "list", "content": []})), ""),
        (with_schema(lambda _: "[" * 100_000), ""),
        (with_link(0), "does not exist"),
        (with_link(10_000), "does not exist"),
        (with_schema(lambda schema: schema + b" " * 2**21), "too much memory"),
        (lambda blob: rezipped(blob, bytes, zipfile.ZIP_BZIP2), "too much memory"),
    ],
)
@pytest.mark.parametrize("name", ["forest_text", "boosted_two_classes"])
def test_damaged_or_oversized_released_trees_are_refused(name, damage, reason, monkeypatch):
    monkeypatch.setattr("skewtune_trainables.trees_v1.SPARE_BYTES", 0)
    with pytest.raises(ModelError, match=f"cannot be loaded.*{reason}"):
        restore_predictor("trees", Stored(blob=damage(released(name)[1].blob)))


WITHOUT_LIBRARIES = """
import pickle, sys

sys.modules.update(dict.fromkeys(["sklearn", "skops", "imblearn", "torch"]))
from skewtune_trainables.model import Model
from skewtune_trainables.predictor import restore_predictor

model, features, released, rows = pickle.load(sys.stdin.buffer)
old = restore_predictor("trees", released).scores(rows)
pickle.dump((Model.from_bytes(model).scores(features), old), sys.stdout.buffer)
"""


def test_new_and_released_models_predict_without_scikit_learn():
    features, labels = data_set("table", (40, 14, 8))
    config = config_of(trees=4, epochs=2)
    task = round_task("boosted_trees", [config], labels, range(12), keep_model=True)
    winner = run_round(task, features, labels)
    sample, stored = released("boosted_three_classes")
    given = pickle.dumps((winner.model, features.take(task.test_rows), stored, sample["inputs"]))
    output = subprocess.check_output([sys.executable, "-c", WITHOUT_LIBRARIES], input=given)
    new, old = pickle.loads(output)
    np.testing.assert_array_equal(new, winner.test_scores)
    np.testing.assert_allclose(old, sample["scores"][-1], atol=1e-6)
