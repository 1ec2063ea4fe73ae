"""A study and an export of format version 3. Run as a script, it made them, with 0.3.0.

Never make them again to let a test pass: users hold files like these.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd

import skewtune
from inline import run_inline
from release.comparing import assert_kept
from release.samples import command
from toy import files_in

SAMPLES = Path(__file__).resolve().parents[1] / "samples"
V3, DATA = SAMPLES / "v3", SAMPLES / "v2" / "data"
SWEPT = {"method": "focal", "sweep": {"gamma": [1, 2]}}
STUDY = {
    "datasets": [{"path": str(DATA / "claims.csv"), "target": "fraud", "drop": ["shop", "born"]}],
    "methods": ["cost_sensitive", "lightgbm", "extra_trees", "blend", SWEPT],
    "reference": "lightgbm",
    "params": {"hidden": [4], "epochs": 3, "trees": 4, "leaves": 4, "encoding": "standard"},
    "objective": "cost=5:1",
    "evaluation": {"test": "holdout", "inner_folds": 2},
    "trials": 1,
}


def answers(model):
    return model.answers(model.read(DATA / "new_claims.csv"))


def assert_predicts_the_same(model):
    found, known = answers(model), pd.read_csv(V3 / "predicted.csv")
    assert found["prediction"].tolist() == known["prediction"].tolist()
    np.testing.assert_allclose(found.iloc[:, 1:], known.iloc[:, 1:], atol=1e-5)


def test_the_study_answers_the_same_and_goes_on(tmp_path):
    directory = shutil.copytree(V3 / "study", tmp_path / "study")
    before, known = files_in(directory), json.loads((V3 / "known.json").read_text())
    assert_kept(command("results", directory)["datasets"], known, rel=1e-6, abs=1e-4)
    assert_predicts_the_same(skewtune.load_results(directory).model(method="blend"))
    assert files_in(directory) == before
    assert run_inline(STUDY, directory, trials=2).state == "finished"


def test_the_export_predicts_the_same():
    assert_predicts_the_same(skewtune.load_model(V3 / "claims"))


if __name__ == "__main__":
    run_inline(STUDY, V3 / "study")
    for path in (V3 / "study" / "study.json", V3 / "study" / "study.yaml"):
        path.write_text(path.read_text().replace(str(SAMPLES), "/data"))
    folder = skewtune.load_results(V3 / "study").export(V3, method="blend")
    answers(skewtune.load_model(folder)).to_csv(V3 / "predicted.csv", index=False)
    (V3 / "known.json").write_text(json.dumps(command("results", V3 / "study")["datasets"]))
