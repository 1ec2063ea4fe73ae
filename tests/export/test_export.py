import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest

from inline import InlineEngine, run_inline
from skewtune import SkewtuneClassifier, load_model
from skewtune.common.errors import InputError
from skewtune.store.directory import StudyDirectory
from skewtune.store.files import EXPORT_VERSION, folder_name

OWN_NETWORK = """
from pathlib import Path
from torch import nn

Path("imported").touch()

def make(shape, classes):
    return nn.Linear(shape[0], classes)
"""


def files_in(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.mark.parametrize("method", ["net", "balanced_forest"])
def test_the_model_is_the_one_that_was_scored(study, patients, skewtune_json, tmp_path, method):
    skewtune_json("export", study.directory, "--to", tmp_path, "--method", method)
    model = load_model(tmp_path / "patients")
    rows = StudyDirectory(study.directory).splits("patients").test_rows("r1f1")
    truth = pd.read_csv(patients, dtype=str, keep_default_na=False)["outcome"].to_numpy()[rows]
    predicted = model.predict(patients)[rows]
    recall = {name: np.mean(predicted[truth == name] == name) for name in model.classes}
    assert recall == pytest.approx(study.dataset("patients").method(method).test.recall)


def test_the_leader_is_exported_by_default(study, skewtune_json, tmp_path):
    (exported,) = skewtune_json("export", study.directory, "--to", tmp_path)["datasets"]
    assert exported["method"] == study.datasets[0].selected.method
    assert exported["folder"] == str(tmp_path / "patients")
    assert "Corrected for that" in (tmp_path / "patients/model_card.md").read_text()


def test_the_config_and_the_card_say_what_the_results_say(study, exported):
    result = study.dataset("patients").method("net")
    config = json.loads((exported / "config.json").read_text())
    assert config.items() >= {**result.best_params, "format_version": EXPORT_VERSION}.items()
    assert {"tau", "lr", "loss"} <= config.keys()
    card = (exported / "model_card.md").read_text()
    low, high = result.test.gmean_interval
    assert f"| G-mean | {result.test.gmean:.3f} | {low:.3f} to {high:.3f} |" in card
    low, high = result.test.recall_interval["007"]
    rows, recall = result.test.rows["007"], result.test.recall["007"]
    assert (rows, f"| 007 | 8 | {recall:.3f} | {low:.3f} to {high:.3f} |" in card) == (8, True)
    assert "Its probabilities were calibrated out of fold" in card


def test_the_study_file_trains_just_that_config(study, exported, tmp_path):
    again = run_inline(exported / "study.yaml", tmp_path)
    (method,) = again.datasets[0].methods
    assert (again.state, method.name, method.trials) == ("finished", "net", 1)
    assert method.best_params == study.dataset("patients").method("net").best_params


def test_the_classifier_takes_the_export(exported, patients):
    table = pd.read_csv(patients, dtype={"outcome": str}, keep_default_na=False, na_values=[-999])
    X, y = table.drop(columns=["id", "outcome"]), table["outcome"]
    assert SkewtuneClassifier(exported).fit(X, y).score(X, y) > 0.6


def test_onnx_agrees_on_the_users_own_columns(exported, patients):
    table = pd.read_csv(patients, na_values=[-999])
    inputs = {
        "numbers": table[["age", "level"]].to_numpy(float),
        "categories": table[["site", "smokes"]].fillna("").to_numpy(object),
    }
    scores, _, _ = onnxruntime.InferenceSession(exported / "model.onnx").run(None, inputs)
    np.testing.assert_allclose(scores, load_model(exported).scores(patients), atol=1e-5)


def test_an_mlp_predicts_without_the_heavy_libraries(exported, patients, tmp_path):
    moved = shutil.copytree(exported, tmp_path / "moved")
    code = (
        "import sys, skewtune; skewtune.load_model(sys.argv[1]).predict(sys.argv[2]);"
        "print({'ray', 'mlflow', 'optuna', 'torch'} & sys.modules.keys())"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", code, moved, patients]).strip() == b"set()"
    )
    assert {p.suffix for p in (moved / "model").rglob("*.*")} == {".json", ".safetensors"}


def test_another_export_leaves_nothing_stale_and_keeps_the_users_files(
    study, exported, skewtune_json, tmp_path
):
    folder = shutil.copytree(exported, tmp_path / "over/patients")
    (folder / "model/notes.txt").write_text("mine")
    for method in ("balanced_forest", "net"):
        for to in ("over", method):
            skewtune_json("export", study.directory, "--to", tmp_path / to, "--method", method)
        fresh = files_in(tmp_path / method / "patients")
        assert files_in(folder) == {**fresh, "model/notes.txt": b"mine"}
        assert (b"TreeEnsemble" in fresh["model.onnx"]) == (method == "balanced_forest")


@pytest.mark.parametrize("name", ["config.json", "study.yaml", "export.json", "model"])
def test_a_users_file_is_never_replaced(study, skewtune_json, tmp_path, name):
    (tmp_path / "patients").mkdir()
    (tmp_path / "patients" / name).write_text("{}")
    with pytest.raises(InputError, match=f"{name} is in the way"):
        skewtune_json("export", study.directory, "--to", tmp_path, "--method", "net")
    assert files_in(tmp_path / "patients") == {name: b"{}"}


@pytest.mark.parametrize("name", ["model_card.md", "model.onnx"])
def test_an_edited_file_is_the_users(study, exported, skewtune_json, tmp_path, name):
    folder = shutil.copytree(exported, tmp_path / "patients")
    (folder / name).write_text("edited")
    before = files_in(folder)
    with pytest.raises(InputError, match=f"{name} is in the way"):
        skewtune_json("export", study.directory, "--to", tmp_path, "--method", "balanced_forest")
    assert files_in(folder) == before


def test_an_interrupted_export_is_told_and_mended(study, exported, skewtune_json, tmp_path):
    folder = shutil.copytree(exported, tmp_path / "patients")
    earlier = (folder / "export.json").read_bytes()
    arguments = ("export", study.directory, "--to", tmp_path, "--method", "balanced_forest")
    skewtune_json(*arguments)
    whole = files_in(folder)
    (folder / "export.json").write_bytes(earlier)
    with pytest.raises(InputError, match="missing or damaged"):
        load_model(folder)
    skewtune_json(*arguments)
    assert files_in(folder) == whole


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": EXPORT_VERSION + 1}, "newer skewtune"),
        ({"files": {"model/../../x": ""}}, "damaged"),
    ],
)
def test_a_list_of_files_that_cannot_be_followed_is_refused(exported, tmp_path, change, message):
    contents = json.loads((exported / "export.json").read_text())
    (tmp_path / "export.json").write_text(json.dumps(contents | change))
    with pytest.raises(InputError, match=message):
        load_model(tmp_path)


def test_mistakes_are_explained(study, exported, skewtune_json, tmp_path):
    with pytest.raises(InputError, match="Did you mean 'net'"):
        skewtune_json("export", study.directory, "--to", tmp_path, "--method", "nett")
    with pytest.raises(InputError, match="not a study directory"):
        skewtune_json("export", tmp_path, "--to", tmp_path)
    with pytest.raises(InputError, match="Say where to"):
        skewtune_json("export", study.directory)
    with pytest.raises(InputError, match=r"Did you mean .*patients\?"):
        load_model(exported.parent)


def test_an_unfinished_study_has_nothing_to_export(study_keys, skewtune_json, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        run_inline(study_keys, tmp_path, engine=InlineEngine(rounds=0))
    with pytest.raises(InputError, match="nothing to export"):
        skewtune_json("export", tmp_path, "--to", tmp_path / "out")


def test_a_failed_data_set_does_not_hold_up_the_others(study_keys, skewtune_json, tmp_path):
    (entry,) = study_keys["datasets"]
    name = "../a|b <i>*c*"
    diverging = {"optimizer": "sgd", "lr": 1e6, "loss": "hinge3"}
    datasets = [{**entry, "name": name}, {**entry, "name": "bad", "params": diverging}]
    keys = {**study_keys, "datasets": datasets, "methods": ["cost_sensitive"], "trials": 1}
    run_inline(keys, tmp_path / "study", evaluation={"test": "none"})
    report = skewtune_json("export", tmp_path / "study", "--to", tmp_path / "out", exit_code=1)
    assert report["unfinished"] == ["bad"]
    (folder,) = (tmp_path / "out").iterdir()
    assert folder.name == folder_name(name)
    card = (folder / "model_card.md").read_text()
    assert r"../a\|b \<i\>\*c\*" in card
    assert "no test rows" in card


def test_data_from_memory_can_be_saved_beside_the_study_file(study_keys, skewtune_json, tmp_path):
    X = pd.DataFrame({"x": np.random.default_rng(0).normal(size=90)})
    y = pd.Series(X["x"] > 0.5, name="high")
    keys = {**study_keys, "datasets": [{"data": (X, y)}], "methods": ["plain"], "trials": 1}
    first = run_inline(keys, tmp_path / "first")
    skewtune_json("export", tmp_path / "first", "--to", tmp_path)
    X.assign(high=y).to_parquet(tmp_path / "data/data.parquet")
    again = run_inline(tmp_path / "data/study.yaml", tmp_path / "again")
    assert again.datasets[0].methods[0].test == first.datasets[0].methods[0].test


def test_own_code_is_imported_only_when_trusted(
    study_keys, patients, skewtune_json, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("trusted_network.py").write_text(OWN_NETWORK)
    params = {"network": "trusted_network:make", "epochs": 1}
    run_inline(study_keys, "study", methods=["plain"], params=params, trials=1)
    Path("imported").unlink()
    assert str(tmp_path) not in sys.path
    assert "trusted_network" not in sys.modules

    assert "--trust-code" in skewtune_json("export", "study", "--to", "out")["notes"][0]
    with pytest.raises(InputError, match="--trust-code"):
        skewtune_json("predict", "out/patients", patients, "--to", "predicted.csv")
    assert not Path("imported").exists()

    Path("trusted_network.py").rename("out/trusted_network.py")
    with pytest.raises(InputError, match="Install it, or put it in"):
        load_model("out/patients", trust_code=True)
    Path("out/trusted_network.py").rename("out/patients/trusted_network.py")
    arguments = ("out/patients", patients, "--to", "predicted.csv", "--trust-code")
    assert skewtune_json("predict", *arguments)["rows"] == 240
    assert Path("imported").exists()
    sys.modules.pop("trusted_network", None)
