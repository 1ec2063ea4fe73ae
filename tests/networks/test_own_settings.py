"""`network__x`: a network's own settings, from the study file to the export."""

import json

import numpy as np
import pytest
from safetensors.numpy import load_file

import skewtune
from inline import run_inline
from skewtune.common.errors import InputError
from skewtune.planning.plan import plan_study
from skewtune.planning.source import read_study

CODE = """
from torch import nn

def make_network(input_shape, classes, width=4, dropout=0.1, depth=1):
    layers = [nn.Conv2d(input_shape[0], width, 3, padding=1), nn.ReLU(), nn.Dropout(dropout)]
    layers += [nn.Conv2d(width, width, 3, padding=1) for _ in range(depth - 1)]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, classes))

def any_keywords(input_shape, classes, **keywords):
    return make_network(input_shape, classes, **keywords)
"""
OWN = "own_networks:make_network"


@pytest.fixture
def study(tmp_path):
    random = np.random.default_rng(0)
    labels = (np.arange(90) % 3 == 0).astype(int)
    images = random.integers(100, size=(90, 8, 8)) + 100 * labels[:, None, None]
    np.savez(tmp_path / "images.npz", x=images.astype(np.uint8), y=labels)
    (tmp_path / "own_networks.py").write_text(CODE)

    def write(**params):
        content = {"datasets": [{"path": "images.npz"}], "methods": ["plain"], "trials": 2}
        content |= {"evaluation": {"test": "holdout"}, "params": {"epochs": 2, **params}}
        (tmp_path / "study.yaml").write_text(json.dumps(content))
        return tmp_path / "study.yaml"

    return write


def planned(path):
    return plan_study(read_study(path)).manifest.datasets[0].methods[0]


def own_keys(path):
    return {k: v for k, v in planned(path).space.written().items() if k.startswith("network__")}


def test_a_range_has_the_type_of_the_parameters_default(study):
    ends = {"low": 0, "high": 1}
    keys = own_keys(study(network=OWN, network__width={"low": 2, "high": 9}, network__dropout=ends))
    assert {key: type(domain["low"]) for key, domain in keys.items()} == {
        "network__width": int,
        "network__dropout": float,
    }


def test_planning_writes_out_a_built_in_networks_defaults_and_drops_those_of_others(study):
    assert own_keys(study(network="resnet", network__depth="auto")) == {"network__depth": 20}
    assert own_keys(study(network=OWN)) == own_keys(study(network="mlp")) == {}
    keywords = study(network="own_networks:any_keywords", network__width=3)
    assert own_keys(keywords) == {"network__width": 3}


@pytest.mark.parametrize(
    ("params", "said"),
    [
        ({"network": OWN, "network__widht": 8}, "line 4.*Did you mean 'network__width'"),
        ({"network": "resnet", "network__dept": 8}, "Did you mean 'network__depth'"),
        ({"network": "resnet", "network__depth": 21}, "network__depth: .*20, 32"),
        ({"network": "resnt"}, "Did you mean 'resnet'"),
        ({"network": "resnet", "network__depth": {"low": 8, "high": 32}}, "be a range.*from 8, 14"),
        ({"network_depth": 8}, "Did you mean 'network__depth'"),
        ({"network": OWN, "network__width": 10**5, "network__depth": "x"}, "make_network"),
    ],
)
def test_a_mistake_is_named(study, params, said):
    with pytest.raises(InputError, match=said):
        planned(study(**params))


def test_a_users_network_is_planned_by_its_real_size(study):
    small, large = (
        planned(study(network=OWN, network__width=width, network__depth=2)).trial_seconds
        for width in (4, 512)
    )
    assert large > 20 * small


@pytest.mark.parametrize("key", ["hidden", "network__hidden"])
def test_hidden_has_both_spellings(study, tmp_path, key):
    run_inline(study(network="mlp", **{key: [5]}), tmp_path / "out")
    folder = skewtune.load_results(tmp_path / "out").export(tmp_path / "export")
    stored = [load_file(path) for path in folder.rglob("arrays.safetensors")]
    assert {each["weight0"].shape for each in stored if "weight0" in each} == {(64, 5)}


def test_the_export_builds_the_network_with_the_winners_settings(study, tmp_path, monkeypatch):
    run_inline(study(network=OWN, network__width={"choices": [6, 7]}), tmp_path / "out")
    monkeypatch.syspath_prepend(tmp_path)
    folder = skewtune.load_results(tmp_path / "out").export(tmp_path / "export", trust_code=True)
    assert json.loads((folder / "config.json").read_text())["network__width"] in (6, 7)
    model = skewtune.load_model(folder, trust_code=True)
    assert len(model.predict(np.load(tmp_path / "images.npz")["x"])) == 90
