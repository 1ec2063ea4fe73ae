"""Whole studies of a table that is subsampled."""

import numpy as np
import pytest

import skewtune
from inline import InlineEngine, run_inline
from skewtune.common.errors import InputError
from skewtune.planning import subsampling
from skewtune.planning.plan import plan_study
from skewtune.planning.source import read_study
from skewtune.planning.subsampling import most_of_a_class
from skewtune.results.entry import Entry
from skewtune.store.directory import StudyDirectory
from skewtune.tracking.content import MethodContent
from skewtune_trainables.api import DataShape


@pytest.fixture
def study(tmp_path):
    labels = np.repeat([0, 1], [2900, 100])
    rows = np.random.default_rng(0).normal(size=(3000, 3)) + 1.5 * labels[:, None]
    np.savez(tmp_path / "table.npz", X=rows, y=labels)
    return {
        "datasets": [{"path": str(tmp_path / "table.npz")}],
        "methods": ["cost_sensitive", "balanced_forest", "blend"],
        "params": {"epochs": 5, "hidden": [8], "trees": 20, "encoding": "standard"},
        "evaluation": {"test": "holdout"},
        "trials": 12,
        "subsample": 150,
    }


@pytest.mark.parametrize(
    ("counts", "most"),
    [
        ((440_000, 4_400), 19_600),
        ((400_000, 44_000), 44_000),
        ((222_000, 222_000), 50_000),
        ((100_000, 9_000, 1_000), 14_000),
        ((5_000,) * 20 + (20,) * 180, 1_020),
        ((29_000, 1_000), None),
        ((300,) * 200, None),
    ],
)
def test_auto_keeps_every_rare_row(counts, most):
    assert most_of_a_class("auto", DataShape("table", counts, 30)) == most
    assert most_of_a_class("auto", DataShape("image", counts, 30)) is None
    assert most_of_a_class(False, DataShape("table", counts, 30)) is None


@pytest.mark.parametrize(
    ("space", "given", "most"),
    [
        ("default", "auto", 1000),
        ("paper", "auto", None),
        ({"extends": "sadouk"}, "auto", None),
        ({"extends": "paper", "subsample": True}, "auto", 1000),
        ("wang", 150, 150),
    ],
)
def test_the_papers_presets_keep_all_rows_unless_told(study, space, given, most, monkeypatch):
    monkeypatch.setattr(subsampling, "FOLD_ROWS", 500)
    study |= {"search_space": space, "subsample": given, "evaluation": {"test": "none"}}
    assert plan_study(read_study(study)).manifest.datasets[0].subsample == most


@pytest.mark.parametrize(("given", "most"), [("150", 150), ("False", None), ("1,000", 1000)])
def test_the_flag_takes_text(study, given, most):
    assert plan_study(read_study(study, subsample=given)).manifest.datasets[0].subsample == most


@pytest.mark.parametrize("given", [0.5, 3, -1, "half", [], "9" * 5000])
def test_anything_else_is_refused(study, given):
    with pytest.raises(InputError, match="subsample: should be auto, false, or a number of rows"):
        read_study(study, subsample=given)


def test_the_results_say_so_and_an_interruption_changes_nothing(study, tmp_path):
    results = run_inline(study, tmp_path / "whole")
    (dataset,) = results.datasets
    assert any("150 of class '0', and every row of the other" in note for note in dataset.notes)
    for method in dataset.methods:
        assert np.sum(method.test.confusion) == 1000
        assert method.test.gmean > 0.8
        assert method.validation.objective == pytest.approx(method.validation.gmean)

    out = tmp_path / "resumed"
    with pytest.raises(KeyboardInterrupt):
        run_inline(study, out, engine=InlineEngine(backwards=True, rounds=3))
    resumed = run_inline(out / "study.yaml", out).datasets[0]
    assert [m.test for m in resumed.methods] == [m.test for m in dataset.methods]
    with pytest.raises(InputError, match="subsample was 150, is False"):
        run_inline(study, out, subsample=False)


@pytest.mark.parametrize(("given", "tag"), [(150, "150"), (False, None)])
def test_the_export_and_mlflow_know_what_the_winner_trained_on(study, tmp_path, given, tag):
    out = tmp_path / "out"
    study |= {"methods": ["balanced_forest"], "objective": "mcc", "trials": 1}
    (method,) = run_inline(study, out, subsample=given).datasets[0].methods
    skewtune.load_results(out).export(tmp_path / "exports")
    assert read_study(tmp_path / "exports" / "table" / "study.yaml").subsample == given

    directory = StudyDirectory(out)
    (plans,) = directory.manifest.entries()
    entry = Entry(directory, directory.status(), *plans)
    parent = MethodContent(directory.manifest, *plans).ended_parent(entry, 0)
    assert parent.tags.get("subsample") == tag
    assert ("best_val_mcc", method.validation.objective, 0) in parent.points
