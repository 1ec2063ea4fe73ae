"""Each method of the first release proposes, trains and scores as it did then."""

import pytest

from inline import run_inline
from release.comparing import assert_trained_as_released
from release.samples import STUDY_FILES, known

RELEASED = known("methods")
PRESET = {
    "tau": {"low": "auto", "high": "auto", "log": True},
    "loss": {
        "choices": ["l2", "l2_sigmoid", "hinge", "hinge2", "hinge3", "cross_entropy", "mfe", "msfe"]
    },
    "optimizer": "adam",
    "weight_decay": 5e-4,
    "schedule": "cosine",
    "init": "uniform",
    "precision": "float32",
    "pruner": "halving",
    "decision": "argmax",
    "encoding": {"choices": ["cuts", "kernel"]},
    "gamo_loss": {"choices": ["least_squares", "cross_entropy"]},
    "adjustment": {"low": 0.25, "high": 2},
    "min_leaf": {"low": 1, "high": 20, "log": True},
    "feature_share": {"low": 0.1, "high": 1},
    "shrinkage": {"low": 0.02, "high": 0.5, "log": True},
}
"""What that release's `default` gave the study."""


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    out = tmp_path_factory.mktemp("methods")
    run_inline(STUDY_FILES / "methods.yaml", out, search_space={"params": PRESET})
    return out


@pytest.mark.parametrize("method", [search.split("/")[1] for search in RELEASED["searches"]])
def test_its_params_curves_and_test_scores(directory, method):
    assert_trained_as_released(directory, RELEASED, method)
