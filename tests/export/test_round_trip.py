"""Labels, rows and columns come back as they went in."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import skewtune
from inline import run_inline
from skewtune.cluster.payload import rows_from_bytes, rows_to_bytes
from skewtune.common.errors import InputError
from skewtune.data import load_dataset
from skewtune.planning.plan import plan_study
from skewtune.planning.source import read_study
from skewtune.spec.dataset import DatasetSpec
from skewtune.store.directory import StudyDirectory

QUICK = {"methods": ["linear"], "trials": 1, "params": {"encoding": "standard"}}


def made_up(rows=200, seed=0):
    rng = np.random.default_rng(seed)
    rare = rng.random(rows) < 0.3
    return pd.DataFrame(
        {"x": rng.normal(rare * 1.5).round(4), "n": rng.permutation(rows), "y": rare}
    )


def results_of(dataset, out, **keys):
    run_inline({"datasets": [{"target": "y", **dataset}], **QUICK, **keys}, out)
    return skewtune.load_results(out)


@pytest.mark.parametrize(
    ("labels", "in_memory", "in_csv"),
    [
        ([False, True], "bool", "bool"),
        (["FALSE", "TRUE"], "text", "bool"),
        ([-1, 1], "int", "int"),
        (["0", "1"], "text", "int"),
        ([0.0, 1.0], "float", "float"),
        ([0.5, 1.0], "float", "float"),
        (["7", "007"], "text", "text"),
        (["no", "1"], "text", "text"),
        (["1" * 30, "2"], "text", "text"),
        (pd.Categorical([3, 4]), "int", "int"),
        (pd.array([False, True, None]), "bool", "bool"),
    ],
)
def test_the_labels_type_is_the_columns_or_what_pandas_reads(labels, in_memory, in_csv, tmp_path):
    table = made_up(12).assign(y=pd.Series(labels).repeat(6).array[:12])
    table.to_csv(tmp_path / "a.csv", index=False)
    table.to_parquet(tmp_path / "a.parquet")
    sources = {"data": table}, {"path": tmp_path / "a.parquet"}, {"path": tmp_path / "a.csv"}
    found = [load_dataset(DatasetSpec(target="y", **each)).schema.label_type for each in sources]
    assert found == [in_memory, in_memory, in_csv]


def test_boolean_labels_come_back_everywhere(skewtune_json, tmp_path):
    table, data = made_up(), tmp_path / "a.csv"
    data.write_text(table.to_csv(index=False).replace("True", "TRUE").replace("False", "FALSE"))
    results = results_of({"path": data}, tmp_path / "study")
    tested, folder = results.predictions(), results.export(tmp_path)
    assert tested["label"].tolist() == table["y"].tolist()
    assert tested["prediction"].dtype == bool
    model = skewtune.load_model(folder)
    predicted = model.predict(table)
    assert (model.classes_.tolist(), predicted.dtype) == ([False, True], bool)
    assert 0.6 < np.mean(predicted == table["y"]) < 1
    assert set(skewtune.load_model(folder, label_type=str).predict(table)) == {"FALSE", "TRUE"}
    for name, read in (("parquet", pd.read_parquet), ("xlsx", pd.read_excel), ("csv", pd.read_csv)):
        report = skewtune_json("predict", folder, data, "--to", tmp_path / f"out.{name}")
        assert read(tmp_path / f"out.{name}")["prediction"].tolist() == predicted.tolist()
        assert report["class_counts"]["TRUE"] == predicted.sum()
    assert "True" not in (tmp_path / "out.csv").read_text()

    contents = json.loads((folder / "export.json").read_text())
    del contents["data_schema"]["label_type"]
    (folder / "export.json").write_text(json.dumps(contents))
    assert set(skewtune.load_model(folder).predict(table)) == {"FALSE", "TRUE"}


@pytest.fixture
def gappy(tmp_path):
    """Two files with rows that have no label."""
    tables = {"path": made_up(300, 1), "test_path": made_up(150, 2)}
    for key, table in tables.items():
        table["y"] = table["y"].astype(float).where(table.index % 7 != 2)
        table.to_csv(tmp_path / f"{key}.csv", index=False)
    return tables, {key: str(tmp_path / f"{key}.csv") for key in tables}


def assert_joins(tested, table, rows):
    assert len(tested) == rows
    assert tested["label"].tolist() == table["y"].iloc[tested["row"]].tolist()


def test_row_is_the_position_in_the_table_as_given(gappy, tmp_path):
    tables, paths = gappy
    results = results_of({"path": paths["path"], "rare_share": 0.2}, tmp_path / "thinned")
    assert_joins(results.predictions(), tables["path"], results.datasets[0].rows)
    labelled = {key: table["y"].count() for key, table in tables.items()}
    given = results_of(paths, tmp_path / "given").predictions()
    assert_joins(given, tables["test_path"], labelled["test_path"])
    both = results_of(paths, tmp_path / "both", evaluation={"test": "nested"}).predictions()
    for key, (_, part) in zip(tables, both.groupby("in_test_file"), strict=True):
        assert_joins(part, tables[key], labelled[key])


def test_the_positions_travel_to_a_cluster(gappy):
    plan = plan_study(read_study({"datasets": [{"target": "y", **gappy[1]}], **QUICK}))
    (dataset,) = plan.datasets.values()
    sent = rows_from_bytes(rows_to_bytes(dataset), plan.manifest.datasets[0])
    assert sent.origins[:3].tolist() == [[0, 0], [0, 1], [0, 3]]
    assert np.array_equal(sent.origins, dataset.origins)


def test_a_study_that_recorded_no_positions_finds_them_or_gives_none(gappy, tmp_path, caplog):
    dataset, out = {"path": gappy[1]["path"]}, tmp_path / "study"
    known = results_of(dataset, out).predictions()
    splits = replace(StudyDirectory(out).splits("path"), origins=None)
    (out / "datasets/path/splits.npz").write_bytes(splits.to_bytes())
    assert skewtune.load_results(out).predictions().equals(known)

    dataset = {"path": shutil.move(dataset["path"], tmp_path / "moved.csv"), "name": "path"}
    tested = skewtune.load_results(out).predictions()
    assert "row" not in tested
    assert tested["kept_row"].tolist() == list(range(len(known)))
    assert "Run it again" in caplog.text
    results = results_of(dataset, out)
    dataset["path"].unlink()
    assert results.predictions().equals(known)


def test_from_csv_to_parquet_columns_get_their_types(exported, skewtune_json, tmp_path):
    (tmp_path / "new.csv").write_text(
        "zip;Age;level;site;smokes;id;rate;ok;day;seen\n"
        "0150;40;1.234,5;Oslo;no;1152921504606846977;0,5;TRUE;2024-01-31;2024-01-31 10:00:00\n"
        "5003;;high;NA;yes;;-2;false;;2024-02-01\n"
    )
    skewtune_json("predict", exported, tmp_path / "new.csv", "--to", tmp_path / "out.parquet")
    written = pq.read_table(tmp_path / "out.parquet").select(range(10))
    assert [str(kind).removeprefix("large_") for kind in written.schema.types] == [
        *("string", "int64", "double", "string", "string", "int64", "double", "bool"),
        *("date32[day]", "timestamp[us]"),
    ]
    assert [list(row.values())[:8] for row in written.to_pylist()] == [
        ["0150", 40, 1234.5, "Oslo", "no", 1152921504606846977, 0.5, True],
        ["5003", None, None, "NA", "yes", None, -2, False],
    ]


def test_a_number_column_with_no_number_is_refused(exported):
    model = skewtune.load_model(exported)
    rows = pd.DataFrame({"age": [30, 40], "site": "Oslo", "smokes": "no"})
    with pytest.raises(InputError, match=r"'level' should hold numbers.*'high'"):
        model.predict(rows.assign(level=["high", ""]))
    gaps = model.scores(rows.assign(level=np.nan))
    for level in (["?", "unknown"], ["-999.0", None], [np.inf, -999]):
        assert np.array_equal(model.scores(rows.assign(level=level)), gaps)
    assert np.array_equal(model.scores(rows.assign(level="high"), missing=["high"]), gaps)


def test_decisions_by_cost_follow_the_prevalence(skewtune_json, tmp_path):
    made_up().to_csv(data := tmp_path / "a.csv", index=False)
    results = results_of({"path": data}, tmp_path / "study")
    for objective, outcome in (("cost=5:1", "follow them"), ("mcc", "stay as they were")):
        folder = results.export(tmp_path, objective=objective)
        model, out = skewtune.load_model(folder), tmp_path / "out.csv"
        (note,) = skewtune_json("predict", folder, data, "--to", out, "--prevalence", 0.02)["notes"]
        flagged = model.predict(data, prevalence=0.02)
        assert note.endswith(f"{outcome}.")
        assert pd.read_csv(out)["prediction"].tolist() == flagged.tolist()
        by_cost = model.predict_proba(data, prevalence=0.02)[:, 1] > 1 / 6
        assert np.array_equal(flagged, model.predict(data) if objective == "mcc" else by_cost)
        assert not np.array_equal(by_cost, model.predict(data))
