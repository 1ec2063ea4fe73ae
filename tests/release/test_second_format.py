"""A study directory and an export of format version 2."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import skewtune
from inline import InlineEngine, run_inline
from release.comparing import assert_kept, still_right
from release.samples import command
from skewtune.planning.plan import plan_study
from skewtune.planning.resuming import as_stored
from skewtune.planning.source import read_study
from skewtune.store.directory import StudyDirectory
from skewtune.store.resolved import resolved_study_file
from skewtune_spaces import PRESETS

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
    assert_kept(command("results", directory), still_right(known["results"]), abs=1e-4)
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


@pytest.mark.parametrize("name", ["default", "best", "text", "own", "time", "groups", "extended"])
def test_a_study_keeps_its_plan_by_any_of_its_study_files_after_a_preset_has_changed(
    name, tmp_path, monkeypatch
):
    changed = PRESETS["default"].read_text().replace("low: 5e-4", "low: 1e-3")
    (tmp_path / "preset.yaml").write_text(changed.replace("high: 128", "high: 99"))
    monkeypatch.setitem(PRESETS, "default", tmp_path / "preset.yaml")
    directory = StudyDirectory(SAMPLES / "studies" / name)
    (stored,) = directory.manifest.datasets
    files = shutil.copytree(SAMPLES / "study_files", tmp_path / "files")
    texts = (directory.path / "study.yaml").read_text(), resolved_study_file(directory.manifest)
    for number, text in enumerate(texts):
        (files / f"{number}.yaml").write_text(text.replace("/data/v", f"{SAMPLES.parent}/v"))
    for file in (SAMPLES / "study_files" / f"{name}.yaml", files / "0.yaml", files / "1.yaml"):
        (dataset,) = as_stored(plan_study(read_study(file)), directory).manifest.datasets
        assert [m.space for m in dataset.methods] == [m.space for m in stored.methods]
