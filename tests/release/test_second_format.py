"""A study directory and an export of format version 2. `python THIS_FILE` makes them anew."""

import json
import shutil
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest

import skewtune
from inline import InlineEngine, run_inline
from release.comparing import assert_kept
from release.samples import command
from skewtune.common.errors import InputError
from skewtune.planning.spaces import SHORTCUTS

SAMPLES = Path(__file__).parents[1] / "samples" / "v2"


def study():
    """Its data is in memory, so that no path is stored."""
    data = {"name": "orders", "data": pd.read_csv(SAMPLES / "orders.csv"), "target": "fraud"}
    return {
        "datasets": [{**data, "time": "day", "positive": "yes"}],
        "methods": ["cost_sensitive", "lightgbm", "balanced_forest", "blend"],
        "objective": {"recall_at_specificity": 0.8},
        "confidence": 0.8,
        "search_space": {},
        "params": {"hidden": [4], "epochs": 5, "lr": 0.05, "trees": 4, "leaves": 3, "shrinkage": 1},
        "trials": 1,
        "evaluation": {"test": "holdout", "inner_folds": 2},
    }


def test_the_study_gives_the_same_results_and_resumes_with_no_training(tmp_path):
    directory = shutil.copytree(SAMPLES / "study", tmp_path / "study")
    known = json.loads((SAMPLES / "known.json").read_text())
    assert_kept(command("results", directory), known["results"], abs=1e-4)
    assert_kept(command("explain", directory), known["explain"])
    assert (
        run_inline(study(), directory, engine=InlineEngine(rounds=0)).id == known["results"]["id"]
    )


def test_the_export_and_the_stored_model_predict_the_same(tmp_path):
    results = skewtune.load_results(shutil.copytree(SAMPLES / "study", tmp_path / "study"))
    known = pd.read_csv(SAMPLES / "predicted.csv")
    for model in (skewtune.load_model(SAMPLES / "orders"), results.model(method="blend")):
        assert model.predict(known).tolist() == known["prediction"].tolist()
        np.testing.assert_allclose(
            model.predict_proba(known)[:, 1], known["probability_yes"], atol=1e-4
        )


def test_a_study_that_began_without_the_shortcuts_goes_on_without_them(tmp_path):
    default = study() | {"search_space": "default", "methods": ["balanced_forest"]}
    with patch.dict(SHORTCUTS, clear=True):
        run_inline(default, tmp_path)
    (method,) = run_inline(default, tmp_path, trials=2).datasets[0].methods
    assert (method.trials, method.best_params.get("pruner")) == (2, None)

    def stating(pruner):
        return default | {"methods": [{"name": "balanced_forest", "params": {"pruner": pruner}}]}

    assert run_inline(stating("halving"), tmp_path).state == "finished"
    with pytest.raises(InputError, match="pruner was halving, is asha"):
        run_inline(stating("asha"), tmp_path)


def make_samples():
    shutil.rmtree(SAMPLES, ignore_errors=True)
    SAMPLES.mkdir()
    random, rows = np.random.default_rng(0), 360
    fraud = random.random(rows) < 0.25
    table = {
        "day": np.arange(rows) // 3,
        "joined": np.datetime64("2020-01-01") + random.integers(900, size=rows),
        "amount": (random.normal(size=rows) + fraud).round(2),
        "shop": [f"s{number}" for number in random.integers(130, size=rows)],
        "note": [
            " ".join(random.choice(["late", "new", "card", "gift"][: 3 + f], 5)) for f in fraud
        ],
        "fraud": np.where(fraud, "yes", "no"),
    }
    pd.DataFrame(table).to_csv(SAMPLES / "orders.csv", index=False)
    directory = run_inline(study(), SAMPLES / "study").directory
    skewtune.load_results(directory).export(SAMPLES, method="blend")
    known = {name: command(name, directory) for name in ("results", "explain")}
    known["results"] |= {"directory": "", "tracking_uri": ""}
    (SAMPLES / "known.json").write_text(json.dumps(known))
    command(
        "predict", SAMPLES / "orders", SAMPLES / "orders.csv", "--to", SAMPLES / "predicted.csv"
    )
    pd.read_csv(SAMPLES / "predicted.csv")[:40].to_csv(SAMPLES / "predicted.csv", index=False)
    for path in (SAMPLES / "study" / ".lock", *SAMPLES.glob("orders/*.onnx")):
        path.unlink()


if __name__ == "__main__":
    make_samples()
