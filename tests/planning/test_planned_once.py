"""Planning settles every default once, and a stored study goes on with what it stored."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

from inline import InlineEngine, run_inline
from release.samples import recorded_trials
from skewtune import NETWORK_SETTINGS, Method, Setting, StudySpec
from skewtune.common.errors import InputError
from skewtune.planning.plan import plan_study
from skewtune.planning.source import read_study
from skewtune.spec import method as method_keys
from skewtune.store.directory import StudyDirectory
from skewtune_spaces import BEST, PRESETS
from skewtune_trainables.methods import METHODS
from toy import files_in, outcome, toy_study, toy_table

HOLDOUT = {"evaluation": {"test": "holdout", "inner_folds": 2}}
OWN = Method("own", "", {**NETWORK_SETTINGS, "lr": Setting(0.25), "neighbours": Setting(77)})


def planned(study, **keys):
    return plan_study(read_study(study, **keys)).manifest


def spaces(manifest):
    return {(d.name, method.name): method.space.written() for d, method in manifest.entries()}


@pytest.fixture
def upgrade(tmp_path, monkeypatch):
    """Changes the default preset, what `auto` gives, and the defaults of a setting and two keys."""

    def change():
        preset = PRESETS["default"].read_text()
        preset = preset.replace("low: 5e-4, high: 2e-2", "low: 0.1, high: 0.2")
        (tmp_path / "default.yaml").write_text(preset.replace("cosine", "constant"))
        monkeypatch.setitem(PRESETS, "default", tmp_path / "default.yaml")
        for settings in (METHODS[name].settings for name in ("cost_sensitive", "plain")):
            monkeypatch.setitem(settings, "init", replace(settings["init"], default="he"))
            batch_size = replace(settings["batch_size"], auto=lambda *_: 7)
            monkeypatch.setitem(settings, "batch_size", batch_size)
        monkeypatch.setattr(StudySpec.model_fields["seed"], "default", 5)
        monkeypatch.setattr(StudySpec.model_fields["wave"], "default", 3)
        StudySpec.model_rebuild(force=True)

    yield change
    monkeypatch.undo()
    StudySpec.model_rebuild(force=True)


@pytest.mark.parametrize("preset", PRESETS)
def test_to_extend_a_preset_by_nothing_is_that_preset(tmp_path, preset):
    study = toy_study(tmp_path, toy_table((3000, 1500, 9)), methods="all")
    named, extended = (planned(study, search_space=s) for s in (preset, {"extends": preset}))
    assert named == extended


def test_a_space_has_every_setting_and_no_auto(tmp_path):
    study = toy_study(tmp_path, methods="all", params={"batch_size": "auto", "epochs": "auto"})
    found = spaces(planned(study))
    for name, method in METHODS.items():
        assert found["toy", name].keys() == {*method.settings, *method.fixed}
    assert "auto" not in str(found)
    tau = found["toy", "cost_sensitive"]["tau"]
    assert (tau["low"], tau["high"]) == pytest.approx((1, 6))
    assert [found["toy", m]["pruner"] for m in ("gamo", "lightgbm")] == ["asha", "halving"]


def test_a_preset_leaves_the_settings_of_an_own_method_alone(tmp_path):
    (own,) = spaces(planned(toy_study(tmp_path, methods=[OWN]))).values()
    assert (own["lr"], own["neighbours"], own["schedule"]) == (0.25, 77, "cosine")
    (own,) = spaces(planned(toy_study(tmp_path, methods=[OWN], params={"lr": 0.5}))).values()
    assert own["lr"] == 0.5


def test_a_study_goes_on_as_it_was_planned_after_an_upgrade(tmp_path, upgrade):
    study = toy_study(tmp_path, params={"batch_size": "auto"}, trials=12, **HOLDOUT)
    whole = run_inline(study, tmp_path / "whole")
    run_inline(study, tmp_path / "out", trials=4)
    shutil.copytree(tmp_path / "out", tmp_path / "copy")
    upgrade()
    anew = planned(study)
    space = spaces(anew)["toy", "plain"]
    assert (space["init"], space["batch_size"], space["lr"]["low"]) == ("he", 7, 0.1)
    assert (anew.id, anew.settings.seed) == (whole.id, 5)

    assert outcome(run_inline(study, tmp_path / "out")) == outcome(whole)
    assert outcome(run_inline(StudySpec(**study), tmp_path / "copy")) == outcome(whole)
    assert outcome(run_inline(tmp_path / "whole/study.yaml", tmp_path / "new")) == outcome(whole)

    run_inline(study, tmp_path / "out", methods=["st1"])
    joined = spaces(StudyDirectory(tmp_path / "out").manifest)["toy", "st1"]
    assert (joined["schedule"], joined["lr"]["low"]) == ("cosine", 5e-4)


def test_best_goes_on_with_the_entries_that_it_began_with(tmp_path, monkeypatch):
    study, out = toy_study(tmp_path, methods="best", trials=1), tmp_path / "out"
    with pytest.raises(KeyboardInterrupt):
        run_inline(study, out, engine=InlineEngine(rounds=0))
    before = StudyDirectory(out).manifest
    improved = BEST.read_text().replace("[64, 64, 64]", "[9]").replace("patience: 8", "patience: 3")
    (tmp_path / "best.yaml").write_text(improved.replace("kernel_mlp", "newcomer"))
    monkeypatch.setattr(method_keys, "BEST", tmp_path / "best.yaml")
    assert spaces(planned(study))["toy", "cost_sensitive"]["hidden"] == [9]
    with pytest.raises(KeyboardInterrupt):
        run_inline(study, out, engine=InlineEngine(rounds=0))
    assert StudyDirectory(out).manifest == before


@pytest.mark.parametrize(
    "keys",
    [
        {"subsample": False},
        {"subsample": 5000},
        {"decision": "argmax"},
        {"seed": 0},
        {"evaluation": {"test": "nested", "inner_folds": 2}},
        {"search_space": {"extends": "default"}},
        {"params": {"hidden": [8], "epochs": 2, "batch_size": 32, "init": "uniform"}},
    ],
    ids=str,
)
def test_to_state_what_was_planned_is_no_change(finished, keys):
    study, out, first = finished
    assert run_inline(study | keys, out, engine=InlineEngine(rounds=0)) == first


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"params": {"epochs": 2}}, r"hidden was \[8\], is \[96, 48\]"),
        ({"evaluation": {}}, "inner_folds was 2, is 3"),
        ({"evaluation": {"test": "holdout", "inner_folds": 2}}, "test was nested, is holdout"),
        ({"search_space": "paper"}, "optimizer was adam, is sgd"),
        ({"search_space": {}}, "schedule was cosine, is None"),
        ({"decision": "tuned"}, "decision was auto, is tuned"),
        ({"methods": [{"name": "plain", "params": {"init": "he"}}]}, "init was uniform, is he"),
    ],
    ids=str,
)
def test_to_change_or_drop_what_was_stated_is_refused(finished, keys, words):
    study, out, _ = finished
    before = files_in(out)
    with pytest.raises(InputError, match=words):
        run_inline(study | keys, out)
    assert files_in(out) == before


def test_an_edit_of_what_was_planned_is_refused(finished, tmp_path):
    _, out, _ = finished
    edited = (out / "study.yaml").read_text().replace("init: uniform", "init: he")
    (tmp_path / "edited.yaml").write_text(edited)
    with pytest.raises(InputError, match="init was uniform, is he"):
        run_inline(tmp_path / "edited.yaml", out)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    study = toy_study(folder, methods=["plain"], trials=1) | {
        "params": {"hidden": [8], "epochs": 2}
    }
    return study, folder / "out", run_inline(study, folder / "out")


def test_the_study_file_of_several_data_sets_gives_the_same_study(tmp_path):
    np.savez(tmp_path / "images.npz", X=np.random.default_rng(0).random((60, 4, 4)), y=[0, 1] * 30)
    estimator = {"estimator": "sklearn.svm:SVC", "params": {"C": {"low": 1, "high": 9}}}
    space = {"extends": "default", "methods": {"cost_sensitive": {"lr": 0.02}}}
    methods = ["cost_sensitive", estimator, "blend"]
    study = toy_study(tmp_path, methods=methods, trials=2, search_space=space, **HOLDOUT)
    images = {"path": str(tmp_path / "images.npz"), "params": {"network": "mlp", "lr": 0.01}}
    study["datasets"].append(images)
    out, new = tmp_path / "out", tmp_path / "new"
    first = run_inline(study, out)
    assert run_inline(out / "study.yaml", out, engine=InlineEngine(rounds=0)) == first
    assert run_inline(out / "study.yaml", new).id == first.id
    assert recorded_trials(new) == recorded_trials(out)
    found = spaces(StudyDirectory(new).manifest)
    table, image = (found[name, "cost_sensitive"] for name in ("toy", "images"))
    assert (table["pruner"], table["lr"], image["pruner"], image["lr"]) == (
        *("asha", 0.02),
        *("halving", 0.01),
    )
