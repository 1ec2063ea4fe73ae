"""Each tutorial's commands and quoted output. RECORD_TUTORIALS=1 rewrites the quotes."""

import gzip
import os
from pathlib import Path

import pandas as pd
import pytest

import skewtune
from tutorials.pages import BLOCK, ROOT, follow

TUTORIALS = ROOT / "docs/tutorials"
RECORD = bool(os.environ.get("RECORD_TUTORIALS"))
OTHERS = sorted({page.stem for page in TUTORIALS.glob("*.md")} - {"cluster", "production"})


@pytest.mark.parametrize("name", [*OTHERS, pytest.param("cluster", marks=pytest.mark.cluster)])
def test_a_reader_gets_what_the_page_says(name, tmp_path):
    follow(TUTORIALS / f"{name}.md", tmp_path, RECORD)


def cost_per_row(rows, flagged):
    affected = rows["affected"] == "yes"
    return (rows["miss_cost"][affected & ~flagged].sum() + (flagged & ~affected).sum()) / len(rows)


def test_production_with_its_costs_counted_anew(shared_data, tmp_path, monkeypatch):
    download = gzip.decompress((shared_data / "tables/birds.csv.gz").read_bytes())
    page, folder = TUTORIALS / "production.md", tmp_path / "examples/production"
    folder.mkdir(parents=True)
    (folder / "birds.csv").write_bytes(download)
    follow(page, tmp_path, RECORD)
    monkeypatch.chdir(folder)
    (shown,) = (b["body"] for b in BLOCK.finditer(page.read_text()) if b["language"] == "yaml")
    assert set(shown.splitlines()) <= set(Path("study.yaml").read_text().splitlines())

    results = skewtune.load_results("studies/strikes")
    (dataset,) = results.datasets
    test = dataset.best_trained.test
    assert dataset.baseline.column == "live_score"
    assert test.savings["all"].share_interval[0] > 0.2
    assert test.auc > dataset.method("baseline").test.auc
    tested = results.predictions().merge(pd.read_csv("history.csv"), on="report")
    assert test.objective == pytest.approx(cost_per_row(tested, tested["prediction"] == "yes"))

    model = skewtune.load_model("exports/strikes")
    assert not {"report", "live_score", "miss_cost"} & set(model.columns)
    later = pd.read_csv("flagged.csv")
    flagged, chance = later["prediction"] == "yes", later["probability_yes"]
    assert flagged.equals(chance * later["miss_cost"] > 1 - chance)
    assert later["reason_1"][flagged].mode().item() == "phase_of_flt"
    assert model.evaluate("1997.csv").test.objective == pytest.approx(cost_per_row(later, flagged))

    refitted = skewtune.load_model("exports/1998")
    assert (refitted.predict("1997.csv") == later["prediction"]).mean() > 0.85
    assert "14,456" in Path("exports/1998/model_card.md").read_text()
