"""Roles that were chosen from the data are planned once, and reach all that follows."""

import shutil

import pytest

import skewtune
from inline import run_inline
from leaky_tables import as_text, bad_periods, entities
from release.samples import command
from skewtune.cluster import finding
from skewtune.common.errors import InputError
from skewtune.data import loading
from skewtune.data.schema import Conventions
from skewtune.planning.plan import plan_study
from skewtune.planning.source import read_study
from skewtune.spec.dataset import Chosen
from skewtune.spec.yaml_file import read_yaml
from skewtune.store.directory import StudyDirectory

QUICK = {"methods": ["linear"], "trials": 1, "evaluation": {"test": "holdout", "inner_folds": 1}}


def study_of(frame, folder, **keys):
    frame.to_csv(folder / "data.csv", index=False)
    return {"datasets": [{"path": str(folder / "data.csv"), "target": "outcome", **keys}], **QUICK}


def two_dates():
    frame = bad_periods(rows=1500)
    return frame.assign(sent=frame.placed.shift(-9).ffill())


def choosing_nothing(patch):
    patch.setattr(loading, "choose_roles", lambda *_: (Chosen(), []))


def test_a_choice_is_stored_and_outlives_its_rule(tmp_path, monkeypatch):
    frame = bad_periods(rows=1500).assign(ref=range(1500))
    study, out = study_of(frame, tmp_path), tmp_path / "study"
    first = run_inline(study, out)
    assert first.datasets[0].time == "placed"
    assert first.datasets[0].periods
    assert any(note.startswith("'placed' is the 'time'") for note in first.datasets[0].notes)
    (entry,) = read_yaml(out / "study.yaml")["datasets"]
    assert (entry["time"], entry["drop"]) == ("placed", ["ref", "batch"])
    command("export", out, "--to", tmp_path / "export")
    assert len(skewtune.load_model(tmp_path / "export/data").predict(frame[["a", "b"]])) == 1500

    for overruled in ({"time": "none"}, {"types": {"ref": "number"}}):
        with pytest.raises(InputError, match="the data has changed"):
            run_inline(study_of(frame, tmp_path, **overruled), out)
    choosing_nothing(monkeypatch)
    for source in (study, out / "study.yaml"):
        again = run_inline(source, out, trials=2)
        assert (again.id, again.trials, again.datasets[0].time) == (first.id, 2, "placed")


def test_a_study_that_left_out_rows_with_no_time_goes_on(tmp_path):
    frame, out = bad_periods(rows=1500), tmp_path / "study"
    frame.loc[::100, "placed"] = None
    first = run_inline(study_of(frame, tmp_path), out)
    predictions = skewtune.load_results(out).predictions()
    assert (frame.outcome.to_numpy()[predictions.row] == predictions.label).all()
    assert (predictions.row % 100).all()
    again = run_inline(out / "study.yaml", out, trials=2)
    assert (again.id, again.trials, again.datasets[0].time) == (first.id, 2, "placed")


def test_time_none_is_no_time_in_the_results_or_the_stored_study_file(tmp_path):
    study_of(bad_periods(rows=1500), tmp_path)
    checked = command("check", tmp_path / "data.csv", "--target", "outcome", "--time", "none")
    assert checked["datasets"][0]["time"] is None
    results = run_inline(study_of(bad_periods(rows=1500), tmp_path, time="none"), tmp_path / "out")
    assert results.datasets[0].time is None
    stored = StudyDirectory(tmp_path / "out").manifest.datasets[0]
    planned = plan_study(read_study(tmp_path / "out/study.yaml")).manifest.datasets[0]
    assert planned.fingerprint == stored.fingerprint


@pytest.mark.parametrize("frame", [entities(count=150), two_dates()], ids=["chosen", "refused"])
def test_a_study_that_chose_nothing_goes_on_as_it_was(frame, tmp_path, monkeypatch):
    study, out = study_of(frame, tmp_path), tmp_path / "study"
    with monkeypatch.context() as patch:
        choosing_nothing(patch)
        first = run_inline(study, out)
    again = skewtune.run(study, out, trials=2, engine="inline", progress=False)
    assert (again.id, again.trials) == (first.id, 2)
    assert again.datasets[0].features == first.datasets[0].features

    stored = StudyDirectory(out).manifest
    shutil.copytree(out, tmp_path / "storage" / stored.id)
    submitted = finding.planned_or_stored(read_study(study), lambda: str(tmp_path / "storage"))
    assert submitted.manifest.datasets[0].fingerprint == stored.datasets[0].fingerprint


def test_a_stored_study_goes_on_with_cells_that_a_new_one_refuses(tmp_path, monkeypatch):
    frame = entities(count=150).assign(holder=lambda f: "1." + (f.holder % 7).astype(str) + "e+18")
    study, out = study_of(frame, tmp_path, types={"holder": "category"}), tmp_path / "study"
    with pytest.raises(InputError, match="lost its last digits"):
        plan_study(read_study(study))
    with monkeypatch.context() as patch:
        earlier = (Conventions(reads_notations=False), None)
        patch.setattr(loading.load_dataset, "__defaults__", earlier)
        first = run_inline(study, out)
    again = skewtune.run(study, out, trials=2, engine="inline", progress=False)
    assert (again.id, again.trials) == (first.id, 2)


def test_a_new_study_that_is_in_doubt_is_not_submitted(tmp_path):
    spec = read_study(study_of(two_dates(), tmp_path))
    with pytest.raises(InputError, match="'time: none'"):
        finding.planned_or_stored(spec, lambda: str(tmp_path / "storage"))


def test_splits_that_a_choice_makes_impossible_name_the_way_out(tmp_path):
    frame = entities(count=100)
    frame = frame.assign(outcome=frame.holder < 2, holder=as_text(frame.holder))
    with pytest.raises(InputError, match=r"(?s)in 2 groups.*'holder' was chosen.*'group: none'"):
        plan_study(read_study(study_of(frame, tmp_path)))

    frame = bad_periods()
    frame[::3].to_csv(tmp_path / "test.csv", index=False)
    study = study_of(frame.drop(frame.index[::3]), tmp_path, test_path=str(tmp_path / "test.csv"))
    with pytest.raises(InputError, match=r"(?s)test set starts.*'placed' was chosen.*'time: none'"):
        plan_study(read_study(study | {"evaluation": {}}))
