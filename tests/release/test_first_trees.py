"""The trees of version 1, which skops stored."""

import io
import json
import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

from methods.made_up import data_set, member, round_task
from rounds import config as config_of
from rounds import run_round
from skewtune.store.migrate import skops_trees
from skewtune_trainables.api import FoldData, Layout
from skewtune_trainables.methods import METHODS
from skewtune_trainables.predictor import ModelError, Stored
from skewtune_trainables.rows import Rows

SAMPLES = Path(__file__).parents[1] / "samples"
RELEASED = ["forest_text", "boosted_text", "boosted_two_classes", "boosted_three_classes"]


def released(name):
    """What the first release stored of 4 trees, with its rows and its scores after 2 and 4."""
    sample = dict(np.load(SAMPLES / "trees_v1" / f"{name}.npz"))
    for key in ("train_inputs", "inputs") if name.endswith("text") else ():
        sample[key] = sparse.csr_array(sample[key])
    arrays = {"columns": sample["columns"]} if "columns" in sample else {}
    return sample, Stored(arrays=arrays, blob=sample["blob"].tobytes())


@pytest.mark.parametrize("name", RELEASED)
def test_released_trees_score_as_they_did(name):
    sample, stored = released(name)
    scores = skops_trees(stored).scores(sample["inputs"])
    np.testing.assert_allclose(scores, sample["scores"][-1], atol=1e-6)


@pytest.mark.parametrize("name", RELEASED)
def test_training_grows_the_released_trees(name):
    sample, _ = released(name)
    rows = Rows(sample["train_inputs"], sample["train_labels"])
    data = FoldData(rows, rows, Layout(rows.features.shape[1], rows.labels.max() + 1), 1, 0)
    method = METHODS["balanced_forest" if "forest" in name else "boosted_trees"]
    own = member(data, trees=4, min_leaf=2, leaves=4, epochs=2)
    learner = method.learner([own], "cpu")
    for epoch in range(2):
        learner.train_epoch(epoch)
    scores = learner.snapshot(own).scores(sample["inputs"])
    np.testing.assert_allclose(scores, sample["scores"][-1], atol=1e-6)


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
    monkeypatch.setattr("skewtune.store.migrate.SPARE_BYTES", 0)
    with pytest.raises(ModelError, match=f"cannot be loaded.*{reason}"):
        skops_trees(Stored(blob=damage(released(name)[1].blob)))


WITHOUT_LIBRARIES = """
import pickle, sys

sys.modules.update(dict.fromkeys(["sklearn", "skops", "imblearn", "torch"]))
from skewtune_trainables.predictors.files import from_bytes, to_bytes
from skewtune.store.migrate import skops_trees

model, features, released, rows = pickle.load(sys.stdin.buffer)
old = skops_trees(released).scores(rows)
pickle.dump((from_bytes(model).scores(features), old), sys.stdout.buffer)
"""


def test_new_and_released_models_predict_without_scikit_learn():
    features, labels = data_set("table", (40, 14, 8))
    config = config_of(trees=4, epochs=2)
    task = round_task("boosted_trees", [config], labels, range(12), keep_model=True)
    winner = run_round(task, features, labels)
    sample, stored = released("boosted_three_classes")
    given = pickle.dumps((winner.model, features[task.test_rows], stored, sample["inputs"]))
    output = subprocess.check_output([sys.executable, "-c", WITHOUT_LIBRARIES], input=given)
    new, old = pickle.loads(output)
    np.testing.assert_array_equal(new, winner.test_scores)
    np.testing.assert_allclose(old, sample["scores"][-1], atol=1e-6)
