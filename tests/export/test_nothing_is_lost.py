import os
import shutil
from contextlib import suppress
from itertools import count
from pathlib import Path

import numpy as np
import pytest

from inline import run_inline
from skewtune import load_model, load_results
from skewtune.common.errors import InputError
from skewtune.export.folder import ExportFolder
from skewtune.export.winner import finished_winners
from skewtune.spec.yaml_file import to_yaml
from skewtune.store.directory import StudyDirectory


def files_in(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.fixture(scope="module")
def project(study_keys, patients, skewtune_json, tmp_path_factory):
    """A study file, its data, its directory and its export, and links to them."""
    root = tmp_path_factory.mktemp("project")
    lines = patients.read_text().splitlines(keepends=True)
    for name, rows in (("train", lines[1:161]), ("test", lines[161:]), ("new", lines[1:9])):
        (root / f"{name}.csv").write_text("".join([lines[0], *rows]))
    entry = {**study_keys["datasets"][0], "path": "train.csv", "test_path": "test.csv"}
    keys = {"datasets": [entry], "methods": ["linear"], "trials": 1}
    (root / "mine.yaml").write_text(to_yaml(keys))
    run_inline(root / "mine.yaml", root / "study")
    skewtune_json("export", root / "study", "--to", root / "exports")
    (root / "study/mlflow.db").touch()
    (root / "link.csv").symlink_to("train.csv")
    (root / "link.txt").symlink_to("mine.yaml")
    (root / "hard.db").hardlink_to(root / "study/mlflow.db")
    (root / "door").symlink_to("study")
    return root


@pytest.mark.parametrize(
    "command",
    [
        "results study --format csv --to {}",
        "report door --to {}",
        "predict exports/train new.csv --to {}",
        "export study --optuna {}",
        "export study --optuna sqlite:///{}",
        "init new.csv --target outcome --to {}",
    ],
)
@pytest.mark.parametrize(
    "target",
    [
        *("train.csv", "test.csv", "link.csv", "absent/../train.csv", "mine.yaml", "link.txt"),
        *("study/study.json", "door/status.json", "study/mlflow.db", "study/ray.log"),
        *("door/datasets/train/splits.npz", "exports/train/model_card.md"),
        *("exports/train/model/model.json", "exports/train/model.onnx"),
    ],
)
def test_no_command_overwrites_data_a_study_or_an_export(
    project, skewtune_json, monkeypatch, command, target
):
    monkeypatch.chdir(project)
    before = files_in(project)
    with pytest.raises(InputError, match="another"):
        skewtune_json(*command.format(target).split())
    assert files_in(project) == before


def test_nor_does_an_export(project):
    results, before = load_results(project / "study"), files_in(project)
    for folder in ("study/datasets", "exports/train/model"):
        with pytest.raises(InputError, match="belongs to"):
            results.export(project / folder)
    with pytest.raises(InputError, match="belongs to the study"):
        results.export(project / "elsewhere", optuna=str(project / "hard.db"))
    assert files_in(project) == before


def test_earlier_answers_are_replaced_in_a_study_or_an_export_too(project, skewtune_json, tmp_path):
    root = shutil.copytree(project, tmp_path / "copy", symlinks=True)
    study, export = root / "study", root / "exports/train"
    for _ in range(2):
        skewtune_json("report", study)
        skewtune_json("results", study, "--to", study / "table.csv")
        skewtune_json("predict", export, root / "new.csv", "--to", export / "answers.csv")
    assert {"report.html", "table.csv"} <= files_in(study).keys()
    with pytest.raises(InputError, match="belongs to the study"):
        skewtune_json("results", study, "--format", "csv", "--to", study / "report.html")


@pytest.mark.parametrize("for_good", [False, True], ids=["fails", "is killed"])
def test_an_export_that_is_cut_off_at_any_write_leaves_the_earlier_one(
    study, exported, patients, tmp_path, monkeypatch, for_good
):
    """After a kill, nothing more is written: not by any cleaning up either."""
    (winner,) = finished_winners(StudyDirectory(study.directory), "balanced_forest").values()
    files, contents = winner.model_files() | {"model_card.md": b"new"}, winner.contents
    earlier = shutil.copytree(exported, tmp_path / "earlier")
    for name in ("notes.txt", "model/notes.txt"):
        (earlier / name).write_text("mine")
    ExportFolder(shutil.copytree(earlier, tmp_path / "later")).write(files, contents)
    rows = load_model(earlier).read(patients).table[:5]
    scores = {name: load_model(tmp_path / name).scores(rows) for name in ("earlier", "later")}

    for failing in count():
        folder, calls = Path(shutil.copytree(earlier, tmp_path / str(failing))), count()

        def cut(function, failing=failing, calls=calls):
            def write(*arguments, **keywords):
                if (call := next(calls)) == failing or (for_good and call > failing):
                    raise OSError(28, "No space left on device")
                return function(*arguments, **keywords)

            return write

        outcome = "earlier"
        with monkeypatch.context() as patch, suppress(InputError):
            for name in ("fsync", "replace", "unlink", "rmdir"):
                patch.setattr(os, name, cut(getattr(os, name)))
            ExportFolder(folder).write(files, contents)
            outcome = "later"
        assert np.array_equal(load_model(folder).scores(rows), scores[outcome])
        if outcome == "earlier" and not for_good:
            assert files_in(folder) == files_in(earlier)
        assert ExportFolder(folder).conflicts(files) == []
        assert files_in(folder) == files_in(tmp_path / outcome)
        if next(calls) <= failing:
            break
    assert failing > 3 * len(files)
