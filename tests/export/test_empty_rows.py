"""Rows are counted as pandas counts them, so that a join by position holds."""

import numpy as np
import pandas as pd
import pytest

from inline import run_inline
from skewtune import load_model, load_results
from skewtune.data import load_dataset, read_new_rows
from skewtune.spec.dataset import DatasetSpec

WRITERS = {
    "csv": lambda table, path: table.to_csv(path, index=False),
    "tsv": lambda table, path: table.to_csv(path, index=False, sep="\t"),
    "xlsx": lambda table, path: table.to_excel(path, index=False),
    "parquet": lambda table, path: table.to_parquet(path),
}
READERS = {
    "csv": pd.read_csv,
    "tsv": pd.read_table,
    "xlsx": pd.read_excel,
    "parquet": pd.read_parquet,
}


@pytest.fixture(scope="module")
def table(patients):
    """With empty rows at its start, and before and past the rows by which a header is found."""
    whole = pd.concat(
        [pd.read_csv(patients, dtype=str, keep_default_na=False)] * 2, ignore_index=True
    )
    return whole.replace("=1+1", "two").drop([0, 5, 6, 400]).reindex(whole.index)


@pytest.mark.parametrize("suffix", WRITERS)
def test_an_empty_row_keeps_its_place(exported, table, skewtune_json, tmp_path, suffix):
    WRITERS[suffix](table, path := tmp_path / f"new.{suffix}")
    skewtune_json("predict", exported, path, "--to", tmp_path / "out.parquet")
    written = pd.read_parquet(tmp_path / "out.parquet").filter(like="score_")
    np.testing.assert_allclose(written, load_model(exported).scores(table), atol=1e-6)
    origins = load_dataset(DatasetSpec(path=str(path), target="outcome")).origins
    assert origins[:, 1].tolist() == table.dropna().index.tolist()


def test_what_counts_as_a_row(tmp_path):
    (path := tmp_path / "a.csv").write_text('x,y\n1,a\n\n,\n2,"b\nb"\n  \nx,y\n3,a\n,\n')
    dataset = load_dataset(DatasetSpec(path=str(path), target="y"))
    assert pd.read_csv(path)["x"][dataset.origins[:, 1]].tolist() == ["1", "2", "3"]
    assert read_new_rows(path, dataset.schema).table["x"].tolist() == ["1", "", "2", "3", ""]
    pd.DataFrame({"x": [None, 1, None]}).to_csv(path, index=False)
    assert np.isnan(read_new_rows(path, dataset.schema).features.numbers).tolist() == [
        [1],
        [0],
        [1],
    ]


@pytest.mark.parametrize("suffix", WRITERS)
def test_no_rows_give_no_rows(exported, table, skewtune_json, tmp_path, suffix):
    WRITERS[suffix](table[:0], path := tmp_path / f"new.{suffix}")
    assert skewtune_json("predict", exported, path, "--to", tmp_path / f"out.{suffix}")["rows"] == 0
    written = READERS[suffix](tmp_path / f"out.{suffix}")
    assert (len(written), list(written)[:7]) == (0, [*table, "prediction"])


def test_no_rows_of_dates_and_text_through_any_family(tmp_path):

    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        {
            "born": pd.Timestamp("1990-01-01") + pd.to_timedelta(rng.integers(0, 9000, 90), "D"),
            "note": rng.choice(["red wine", "green tea"], 90),
            "y": rng.random(90) < 0.4,
        }
    )
    dataset = {"data": rows, "target": "y", "types": {"note": "text"}}
    methods = ["linear", "lightgbm", "balanced_forest"]
    run_inline({"datasets": [dataset]}, tmp_path, methods=methods, trials=1, params={"trees": 2})
    for method in methods:
        model = load_results(tmp_path).model(method=method)
        assert (model.predict(rows[:0]).shape, model.predict_proba(rows[:0]).shape) == (
            (0,),
            (0, 2),
        )
