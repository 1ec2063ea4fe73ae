"""Damaged files and full disks."""

import errno
import shutil
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from inline import InlineEngine, run_inline
from skewtune import load_results
from skewtune.api.export import export_study
from skewtune.common.errors import InputError
from skewtune.store.directory import StudyDirectory
from toy import outcome, toy_study

KEYS = {"evaluation": {"test": "holdout", "inner_folds": 2}, "trials": 8}
PLAIN = "datasets/toy/methods/plain/r1f1"


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sound")
    study = toy_study(folder, **KEYS)
    return study, run_inline(study, folder / "out")


@pytest.fixture
def out(sound, tmp_path):
    return shutil.copytree(sound[1].directory, tmp_path / "out")


def truncate(path):
    path.write_bytes(path.read_bytes()[:-40])


def zero_the_middle(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2 : len(content) // 2 + 16] = bytes(16)
    path.write_bytes(content)


@pytest.mark.parametrize("damage", [Path.unlink, truncate, zero_the_middle])
@pytest.mark.parametrize(
    ("pattern", "rounds"),
    [
        (f"{PLAIN}/*.model.zip", 1),
        (f"{PLAIN}/*.scores.npy", 1),
        (f"{PLAIN}/*.oof.npy", 1),
        (f"{PLAIN}/000000.json", 2),
        (f"{PLAIN}/000004.json", 2),
        ("datasets/toy/splits.npz", 0),
        ("status.json", 0),
    ],
)
def test_a_run_makes_again_just_what_is_damaged(sound, out, pattern, rounds, damage):
    (path,) = out.glob(pattern)
    damage(path)
    results = run_inline(sound[0], out, engine=InlineEngine(rounds=rounds))
    assert (results.state, outcome(results)) == ("finished", outcome(sound[1]))
    assert export_study(out, out / "exports", method="plain").datasets


@pytest.mark.parametrize("damage", [Path.unlink, truncate, zero_the_middle])
@pytest.mark.parametrize("pattern", [f"{PLAIN}/*.model.zip", f"{PLAIN}/*.scores.npy", "*/*/*.npz"])
def test_what_is_damaged_is_named(out, pattern, damage):
    (path,) = out.glob(pattern)
    damage(path)
    with pytest.raises(InputError, match=f"{path.name} is (missing|damaged).* Run the study again"):
        export_study(out, out / "exports", method="plain")


def test_a_study_that_lacks_a_record_is_not_finished(out):
    (out / PLAIN / "000004.json").unlink()
    results = load_results(out)
    assert (results.state, results.datasets[0].method("plain").state) == ("stopped", "stopped")
    assert "'plain' are missing. Run the study again" in results.error


def test_a_full_disk_is_named_and_leaves_a_study_that_goes_on(sound, tmp_path, monkeypatch):
    class FillingUp(InlineEngine):
        def do(self, job):
            if list(tmp_path.glob("out/datasets/**/*.json")):
                monkeypatch.setattr("os.fsync", no_room)
            return super().do(job)

    def no_room(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    results = run_inline(sound[0], tmp_path / "out", engine=FillingUp())
    monkeypatch.undo()
    assert results.error.startswith(f"The disk is full, so {tmp_path}")
    assert StudyDirectory(tmp_path / "out").status().state == "failed"
    assert not list(tmp_path.rglob("*.partial"))
    assert outcome(run_inline(sound[0], tmp_path / "out")) == outcome(sound[1])


def test_the_stored_out_of_fold_scores_give_the_validation_score(sound, out):
    directory = StudyDirectory(out)
    splits = directory.splits("toy")
    search = directory.manifest.datasets[0].exported_search("plain")
    (path,) = out.glob(f"{PLAIN}/*.oof.npy")
    scores = directory.out_of_fold(search, directory.round(search, int(path.name[:6])))
    rows = splits.validation_rows("r1f1")
    assert not np.isin(rows, splits.test_rows("r1f1")).any()
    expected = sound[1].datasets[0].method("plain").validation.auc
    # They are on the shipped model's scale, which keeps their order.
    assert roc_auc_score(splits.labels[rows], np.diff(scores)) == pytest.approx(expected, abs=1e-3)
