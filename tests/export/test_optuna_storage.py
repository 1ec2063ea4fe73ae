import shutil

import optuna
import pytest
from optuna.trial import TrialState

from inline import run_inline
from skewtune.common.errors import InputError


def searches(url):
    names = optuna.get_all_study_names(url)
    return {name.split(" / ")[2]: optuna.load_study(study_name=name, storage=url) for name in names}


def test_optuna_dashboard_opens_it(study, skewtune_json, serve, tmp_path):
    url = skewtune_json("export", study.directory, "--optuna", tmp_path / "o.db")["optuna_storage"]
    ask = serve(["optuna-dashboard", url], ready="/api/meta")
    listed = {each["study_name"]: each for each in ask("/api/studies")["study_summaries"]}
    assert len(listed) == 2
    shown = ask(f"/api/studies/{listed[f'{study.id} / patients / net / r1f1']['study_id']}")
    winner = study.dataset("patients").method("net")
    (best,) = shown["best_trials"]
    assert len(shown["trials"]) == 3
    assert best["values"] == pytest.approx([winner.validation.gmean], abs=1e-5)
    params = {param["name"]: param["param_external_value"] for param in best["params"]}
    assert (float(params["tau"]), params["loss"]) == tuple(
        winner.best_params[key] for key in ("tau", "loss")
    )


def test_writing_again_adds_only_new_trials(study, study_keys, skewtune_json, tmp_path):
    directory = shutil.copytree(study.directory, tmp_path / "study")
    url = f"sqlite:///{tmp_path}/o.db"
    for trials in (3, 3, 5):
        run_inline(study_keys, directory, trials=trials)
        skewtune_json("export", directory, "--optuna", url)
        for search in searches(url).values():
            assert [trial.user_attrs["trial"] for trial in search.trials] == list(range(trials))


def test_a_diverged_trial_has_failed(study_keys, skewtune_json, tmp_path):
    params = {"optimizer": "sgd", "lr": 1e6, "loss": "hinge3", "epochs": 3}
    run_inline(study_keys, tmp_path, methods=["cost_sensitive"], params=params, trials=1)
    url = skewtune_json("export", tmp_path, "--optuna", tmp_path / "a b?%20.db")["optuna_storage"]
    assert (tmp_path / "a b?%20.db").exists()
    assert [trial.state for trial in searches(url)["cost_sensitive"].trials] == [TrialState.FAIL]


def test_what_is_no_storage_is_refused_and_left_alone(study, skewtune_json, tmp_path):
    (tmp_path / "notes.txt").write_text("mine " * 100)
    with pytest.raises(InputError, match="not a database"):
        skewtune_json("export", study.directory, "--optuna", tmp_path / "notes.txt")
    assert (tmp_path / "notes.txt").read_text() == "mine " * 100
    with pytest.raises(InputError, match="Cannot write an Optuna storage") as refusal:
        skewtune_json("export", study.directory, "--optuna", "nosuchdb://me:s3cret@127.0.0.1/db")
    assert "s3cret" not in str(refusal.value)
