import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from inline import run_inline
from skewtune import load_results
from skewtune.cli.app import app

RELEASED = Path(__file__).resolve().parents[1] / "samples/v2/studies"


def test_a_floor_that_was_not_reached_comes_first(study, skewtune_json, tmp_path):
    words = "export", study.directory, "--to", str(tmp_path), "--method", "net"
    words += "--objective", "precision_at_recall=0.999", "--confidence", "0.99"
    report = skewtune_json(*words)
    shortfall = report["datasets"][0]["operating_point"]["shortfall"]
    assert shortfall
    assert next(iter(report.values())) == [f"patients: {shortfall}"] == report["notes"][:1]
    assert CliRunner().invoke(app, words).stdout.startswith(f"patients: {shortfall}")
    assert (
        next(iter(json.loads((tmp_path / "patients/export.json").read_text()).values()))
        == shortfall
    )
    card = (tmp_path / "patients/model_card.md").read_text()
    assert card.split("\n\n")[1].replace("\\", "") == f"**Warning:** {shortfall}"


def test_the_verdict_is_about_the_model_of_the_card(study, tmp_path):
    (dataset,), results = study.datasets, load_results(study.directory)
    leader, other = dataset.methods

    def verdict(folder, **keys):
        card = (results.export(tmp_path / folder, **keys) / "model_card.md").read_text()
        return card.partition("## Verdict\n\n")[2].replace("\\", "").split("\n\n")

    assert verdict("leader")[:2] == [dataset.verdict, dataset.statistics]
    assert verdict("other", method=other.name)[0].startswith(
        f"The study ranks {leader.name} above this model. Expect its G-mean on new data to be "
        f"about {other.test.gmean:.3f}"
    )
    moved = verdict("moved", objective="cost=5:1")[0]
    assert "at another operating point than it has here. Expect its cost per row" in moved


def test_a_single_test_split_tests_the_export_itself(exported):
    assert "This is the very model that was tested." in (exported / "model_card.md").read_text()


@pytest.mark.parametrize(("name", "cause"), [("time", "refitted"), ("text", "one more search")])
def test_a_card_says_if_another_model_was_tested(name, cause, tmp_path):
    directory = shutil.copytree(RELEASED / name, tmp_path / "study")
    card = (load_results(directory).export(tmp_path / "exports") / "model_card.md").read_text()
    assert "This is not the model that was tested." in card
    assert cause in card


def test_a_floor_that_broke_on_test_rows_comes_first_too(tmp_path):
    """The labels of the given test rows are noise."""
    random = np.random.default_rng(0)
    for name, signal in (("train", 4), ("test", 0)):
        y = random.random(600) < 0.2
        table = pd.DataFrame({"x": random.normal(size=600) + signal * y, "y": y})
        table.assign(x=table.x + 2 * (not signal)).to_csv(tmp_path / f"{name}.csv", index=False)
    data = {"path": tmp_path / "train.csv", "test_path": tmp_path / "test.csv", "target": "y"}
    keys = {"methods": ["linear"], "trials": 1, "objective": "recall_at_precision=0.8"}
    run_inline({"datasets": [data], **keys}, tmp_path / "study")
    folder = load_results(tmp_path / "study").export(tmp_path / "exports")
    first = json.loads((folder / "export.json").read_text())["shortfall"]
    assert first.startswith("The precision of 0.8 did not hold: test rows gave 0.")
    assert first in (folder / "model_card.md").read_text().split("\n\n")[1]
