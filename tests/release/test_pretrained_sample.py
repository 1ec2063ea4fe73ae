"""A study and exports with pretrained encoders, as `pretrained_samples.py` made them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import skewtune
from inline import run_inline
from release.samples import command
from skewtune.api.machine import plan_here
from skewtune.planning.resuming import same_study
from skewtune.planning.source import read_study
from skewtune.store.directory import StudyDirectory

pytest.importorskip("sentence_transformers")
from data import tiny_models

SAMPLE = Path(__file__).resolve().parents[1] / "samples/v2/pretrained"
KNOWN = json.loads((SAMPLE / "known.json").read_text())
ROWS = {"notes": "notes.csv", "pooled": "notes.csv", "photos": "photos"}


@pytest.fixture(autouse=True)
def whole_cache(tmp_path, monkeypatch):
    """It has more files than the one that `notes` was trained with."""
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "cache")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    for request in ("answers", "download"):
        monkeypatch.delattr(f"skewtune.data.pretrained.hub.{request}")
    for name, folder in (("sentences", "sentences"), ("pooled", "sentences"), ("images", "images")):
        tiny_models.into_cache(SAMPLE / folder, tmp_path / "hub", f"tiny/{name}")
    monkeypatch.chdir(tmp_path)
    shutil.copy(SAMPLE / "notes.csv", tmp_path)
    tiny_models.photos(tmp_path / "photos", 30)


def assert_scores_as_released(exports):
    for name, rows in ROWS.items():
        scores = skewtune.load_model(exports / name).scores(rows)[:8]
        np.testing.assert_allclose(scores, KNOWN[name], rtol=1e-4, atol=1e-5)


def test_exports_predict_what_they_did():
    assert_scores_as_released(SAMPLE / "exports")


def test_the_study_goes_on_with_its_embeddings(tmp_path):
    directory = shutil.copytree(SAMPLE / "study", tmp_path / "study")
    command("export", directory, "--to", tmp_path / "exports")
    assert_scores_as_released(tmp_path / "exports")

    stored, spec = StudyDirectory(directory).manifest, read_study(KNOWN["study"])
    fingerprints = [dataset.fingerprint for dataset in stored.datasets]
    new, kept = plan_here(spec), plan_here(spec, out=directory)
    assert [dataset.fingerprint for dataset in kept.manifest.datasets] == fingerprints
    assert same_study(new, stored).manifest.id == stored.id
    for name in ROWS:
        ours, theirs = (plan.datasets[name].features.embeddings for plan in (kept, new))
        assert ours.shape != theirs.shape or np.abs(ours - theirs).max() > 1e-2

    run_inline(KNOWN["study"], directory, trials=2)
    manifest = StudyDirectory(directory).manifest
    assert manifest.trials == 2
    assert [d.data_schema for d in manifest.datasets] == [d.data_schema for d in stored.datasets]
    assert {d.data_schema.encoder.preparation for d in manifest.datasets} == {"generic"}
