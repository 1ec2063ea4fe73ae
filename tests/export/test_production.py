"""The commands of the page "From a study to production", on the real reports.

With `pytest -s` it prints the output that the page quotes.
"""

import json
import re
import runpy
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

import skewtune
from skewtune.cli.app import app

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/tutorials/production.md").read_text()


def run(command):
    """The page's own line of that command. Gives what it printed."""
    (line,) = re.findall(rf"^skewtune ({command} .*)", PAGE, re.MULTILINE)
    outcome = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
    print(f"$ skewtune {line}\n{outcome.output}")
    assert outcome.exit_code == 0
    return " ".join(outcome.output.split())


def cost(rows, flagged):
    affected = rows["affected"] == "yes"
    return rows["miss_cost"][affected & ~flagged].sum() + (flagged & ~affected).sum()


def test_the_whole_way(shared_data, serve, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "examples/production", tmp_path, dirs_exist_ok=True))
    monkeypatch.setattr("sys.argv", ["prepare.py", str(shared_data / "tables/birds.csv.gz")])
    runpy.run_path("prepare.py")

    printed = run("run")
    results = skewtune.load_results("studies/strikes")
    (dataset,) = results.datasets
    assert dataset.verdict in printed
    assert dataset.baseline.column == "live_score"
    assert dataset.best_trained.test.savings["all"].share_interval[0] > 0.2
    assert dataset.best_trained.test.auc > dataset.method("baseline").test.auc
    tested = results.predictions().merge(pd.read_csv("history.csv"), on="report")
    paid = cost(tested, tested["prediction"] == "yes")
    assert dataset.best_trained.test.objective == pytest.approx(paid / len(tested))

    assert ("was not beaten" in run("export")) != dataset.baseline.switch
    model = skewtune.load_model("exports/strikes")
    assert not {"report", "live_score", "miss_cost"} & set(model.columns)

    run("predict")
    later = pd.read_csv("flagged.csv")
    flagged, chance = later["prediction"] == "yes", later["probability_yes"]
    assert flagged.equals(chance * later["miss_cost"] > 1 - chance)
    assert later["reason_1"][flagged].mode().item() == "phase_of_flt"

    monkeypatch.setenv("MLFLOW_TRACKING_URI", re.search("MLFLOW_TRACKING_URI=(.*)", PAGE)[1])
    ask = serve(shlex.split(re.search("(mlflow models serve .*) &", PAGE)[1]), "/ping")
    request = json.loads(re.search("-d '(.*?)'", PAGE, re.DOTALL)[1])
    (answer,) = ask("/invocations", request)["predictions"]
    (row,) = request["dataframe_records"]
    assert answer["probability_yes"] == pytest.approx(model.predict_proba(row)[0, 1])
    assert (answer["prediction"], model.predict(row)[0]) == ("yes", "yes")
    (cheap,) = ask("/invocations", {"dataframe_records": [row | {"miss_cost": 0.1}]})["predictions"]
    assert cheap["prediction"] == "no"

    assert f"{cost(later, flagged) / len(later):.3f}" in run("evaluate")

    run("refit")
    refitted = skewtune.load_model("exports/1998")
    assert (refitted.predict("1997.csv") == later["prediction"]).mean() > 0.85
    assert "14,456" in Path("exports/1998/model_card.md").read_text()
