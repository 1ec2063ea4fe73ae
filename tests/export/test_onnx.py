"""The ONNX graph against the model that it was made from, run by onnxruntime."""

import json
import sys
from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
from scipy import sparse

from rounds import config, run_round
from skewtune.data.schema import Column, Schema
from skewtune.export.onnx_model import to_onnx
from skewtune_trainables.decisions.objectives import Objective
from skewtune_trainables.methods import METHODS
from skewtune_trainables.onnx_graph import Graph
from skewtune_trainables.predictor import NoOnnxError
from skewtune_trainables.predictors.decided import Decided
from skewtune_trainables.predictors.files import from_bytes
from skewtune_trainables.round.records import Fold, Round, Trial
from skewtune_trainables.rows import MISSING_CATEGORY, UNSEEN_CATEGORY, Features

ROWS = 120
CLASSES = ("<=50K", "süß", "None")
LABELS = np.arange(ROWS) % 5 % 3
COLOURS = ("blue", "grün", "red")
NETWORKS = """
import torch
from torch import nn

def normed(shape, classes):
    layers = nn.Linear(shape[0], 6), nn.BatchNorm1d(6), nn.GELU(), nn.Dropout()
    return nn.Sequential(*layers, nn.Linear(6, classes))

class Branching(nn.Linear):
    def forward(self, rows):
        return super().forward(rows if rows.abs().sum() == 0 else -rows)

def branching(shape, classes):
    return Branching(shape[0], classes)

class Counting(nn.Linear):
    def forward(self, rows):
        return super().forward(rows if len(rows) > 2 else -rows)

def counting(shape, classes):
    return Counting(shape[0], classes)

class Unusual(nn.Linear):
    def forward(self, rows):
        return super().forward(torch.special.bessel_j0(rows))

def unusual(shape, classes):
    return Unusual(shape[0], classes)
"""


def trained(features, method="cost_sensitive", **params):
    rows = np.arange(ROWS)
    folds = tuple(Fold(rows[rows % 2 != k], rows[rows % 2 == k]) for k in range(2))
    trial = Trial(0, config({"epochs": 1, "hidden": (8, 4), "lr": 0.01}, **params), 0)
    task = Round(
        method, (trial,), folds, rows[:0], 3, Objective("gmean"), False, 0, keep_model=True
    )
    return from_bytes(run_round(task, features, LABELS).model, trust_code=True)


def table(seed, numbers=4, categories=2):
    """With a timestamp, a constant column, missing cells and, unless the seed is 0, wild ones."""
    rng = np.random.default_rng(seed)
    values = rng.normal(LABELS[:, None], 1, (ROWS, 4)) * [1, 5, 0, 1e-4] + [0, 1.7e9, 3, 0]
    values[rng.random(ROWS) < 0.2, 0] = np.nan
    codes = rng.integers(MISSING_CATEGORY, len(COLOURS), (ROWS, 2))
    if seed:
        values[:4], codes[4] = [[np.nan], [1e300], [-np.inf], [1e40]], UNSEEN_CATEGORY
    columns = [Column(name=f"n{i}", type="number") for i in range(numbers)]
    columns += [
        Column(name=f"c{i}", type="category", categories=COLOURS) for i in range(categories)
    ]
    features = Features(values[:, :numbers], codes[:, :categories])
    words = np.array([*COLOURS, "purple", ""], dtype=object)[features.categories]
    schema = Schema(target="y", classes=CLASSES, columns=columns)
    return features, schema, {"numbers": features.numbers, "categories": words}


def assert_same_answers(model, features, schema, inputs):
    session = onnxruntime.InferenceSession(to_onnx(Decided(model, None), schema))
    declared = {each.name: inputs[each.name] for each in session.get_inputs()}
    scores, predictions = session.run(["scores", "prediction"], declared)
    np.testing.assert_allclose(scores, model.scores(features), rtol=1e-4, atol=1e-5)
    assert predictions.tolist() == [CLASSES[best] for best in scores.argmax(1)]
    return session


@pytest.mark.parametrize(
    "encoding", ["minmax", "pooled", "standard", "bins", "cuts", "kernel", "splines"]
)
@pytest.mark.parametrize(("numbers", "categories"), [(4, 2), (4, 0), (0, 2)])
def test_a_table_goes_in_as_it_is(encoding, numbers, categories):
    model = trained(table(0, numbers, categories)[0], encoding=encoding, decision="tuned")
    assert_same_answers(model, *table(1, numbers, categories))


@pytest.mark.parametrize(
    "settings",
    [
        {"hidden": ()},
        {"ensemble": False},
        {"method": "gamo"},
        {"method": "smote"},
        {"network": "real_mlp"},
    ],
)
def test_other_networks_and_methods(settings):
    assert_same_answers(trained(table(0)[0], **settings), *table(1))


@pytest.mark.parametrize("method", [name for name in METHODS if not METHODS[name].has_network])
def test_every_other_family(method):
    features, schema, inputs = table(0)
    assert_same_answers(trained(features, method, trees=5), features, schema, inputs)


def test_scaled_numbers_have_the_same_bits():
    """Rounded data often lie on a tree's threshold, where the last digit picks the leaf."""
    numbers = np.r_[np.arange(-5000, 5000) / 1000, 1e-17, -1e-7, 1e100, -1e100][:, None]
    graph = Graph([], 0)
    graph.output("scaled", np.arcsinh(graph.input("numbers", np.float64, 1)).astype(np.float32))
    session = onnxruntime.InferenceSession(graph.to_model({}).SerializeToString())
    (scaled,) = session.run(None, {"numbers": numbers})
    assert np.array_equal(scaled, np.arcsinh(numbers).astype(np.float32))


def test_the_graph_names_its_columns_and_classes():
    session = assert_same_answers(trained(table(0)[0]), *table(1))
    metadata = {k: json.loads(v) for k, v in session.get_modelmeta().custom_metadata_map.items()}
    assert metadata["classes"] == list(CLASSES)
    assert (metadata["numbers"], metadata["categories"]) == (["n0", "n1", "n2", "n3"], ["c0", "c1"])


def test_text_goes_in_as_term_counts():
    counts = np.random.default_rng(0).poisson(np.linspace(0, 1, 30), (ROWS, 30)).astype(np.float32)
    counts[0] = 0
    plain, schema, inputs = table(0)
    features = Features(plain.numbers, plain.categories, sparse.csr_array(counts))
    schema = schema.model_copy(update={"terms": tuple(f"t{i:02}" for i in range(30))})
    assert_same_answers(trained(features), features, schema, {**inputs, "term_counts": counts})


@pytest.mark.parametrize(("network", "side"), [("mlp", 5), ("cnn", 7), ("cnn", 17)])
def test_images_go_in_as_pixels(network, side):
    images = np.random.default_rng(0).integers(0, 256, (ROWS, 2, side, side), np.uint8)
    features = Features(np.zeros((ROWS, 0)), np.zeros((ROWS, 0), int), images=images)
    columns = [Column(name="pixels", type="number")]
    schema = Schema(target="y", classes=CLASSES, columns=columns, image_shape=(2, side, side))
    model = trained(features, network=network, ensemble=side < 10)
    assert_same_answers(model, features, schema, {"pixels": images.astype(np.float32)})


@pytest.fixture
def own_networks(tmp_path, monkeypatch):
    (tmp_path / "traced_networks.py").write_text(NETWORKS)
    monkeypatch.syspath_prepend(tmp_path)
    yield "traced_networks"
    del sys.modules["traced_networks"]


def test_an_own_network_is_traced(own_networks, tmp_path):
    features, schema, _ = table(0)
    model = trained(features, network=f"{own_networks}:normed")
    assert_same_answers(model, *table(1))
    content = to_onnx(Decided(replace(model, folds=model.folds[:1]), None), schema)
    assert str(tmp_path).encode() not in content
    assert b"site-packages" not in content


@pytest.mark.parametrize(
    ("name", "cause"),
    [("branching", "data-dependent"), ("counting", "scores differ"), ("unusual", "bessel")],
)
def test_a_network_that_cannot_be_traced_is_refused_quietly(own_networks, capfd, name, cause):
    features, schema, _ = table(0)
    with pytest.raises(NoOnnxError, match=cause):
        to_onnx(Decided(trained(features, network=f"{own_networks}:{name}"), None), schema)
    assert capfd.readouterr() == ("", "")
