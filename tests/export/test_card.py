import json
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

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


def test_a_single_test_split_tests_the_export_itself(exported):
    assert "This is the very model that was tested." in (exported / "model_card.md").read_text()


@pytest.mark.parametrize(("name", "cause"), [("time", "refitted"), ("text", "one more search")])
def test_a_card_says_if_another_model_was_tested(name, cause, tmp_path):
    directory = shutil.copytree(RELEASED / name, tmp_path / "study")
    card = (load_results(directory).export(tmp_path / "exports") / "model_card.md").read_text()
    assert "This is not the model that was tested." in card
    assert cause in card
