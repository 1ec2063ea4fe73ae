"""A row's result depends neither on the part of a file that it is in, nor on how it is given."""

import io
import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.console import Console

from inline import run_inline
from skewtune import load_model, load_results
from skewtune.common.errors import InputError
from skewtune.data import limits
from skewtune.data.formats import grid, lines, parts
from skewtune.export import loading, predicting

ROWS = 900
METHODS = {
    "lightgbm": {"native_categories": True, "epochs": 2},
    "linear": {"encoding": "kernel"},
    "plain": {"hidden": [33, 7], "epochs": 2},
    "extra_trees": {"trees": 3},
}


def payments(seed, rows=ROWS):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({f"x{at}": rng.normal(size=rows).round(4) for at in range(9)})
    table["count"] = rng.integers(0, 3000, rows)
    table["shop"] = rng.choice(["Oslo", "Zürich", "Rome", "7", ""], rows)
    table["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 365, rows), "D")
    risk = table["x0"] + (table["shop"] == "Rome") + table["count"] / 2000 + rng.normal(size=rows)
    return table.assign(fraud=np.where(risk > 2.2, "yes", "no"))


def exported(table, methods, folder):
    entry = {"data": table, "target": "fraud", "time": "none", "group": "none", "missing": ["-9"]}
    keys = {"datasets": [entry], "trials": 1, "evaluation": {"test": "none", "inner_folds": 2}}
    keys["methods"] = [{"name": name, "params": METHODS.get(name, {})} for name in methods]
    run_inline(keys, folder / "study")
    results = load_results(folder / "study")
    return {name: load_model(results.export(folder / name, method=name)) for name in methods}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    table = payments(0).drop(columns="day")
    return exported(table, [*METHODS, "blend"], tmp_path_factory.mktemp("families"))


@pytest.fixture(scope="module")
def dated(tmp_path_factory):
    return exported(payments(0), ["linear"], tmp_path_factory.mktemp("dated"))["linear"]


def in_small_parts(patch, size=6000):
    patch.setattr(parts, "PART_BYTES", size)
    patch.setattr(lines, "BLOCK_CHARACTERS", 4000)
    patch.setattr(grid, "HEAD_ROWS", 20)
    patch.setattr(grid, "BATCH_CHARACTERS", size // 2)
    patch.setattr(grid, "BATCH_CHARACTERS_PER_COLUMN", 0)


def whole_and_in_parts(model, source, name, size=6000):
    """What `predict` writes and reports is the same either way. Gives the file and the report."""
    whole, cut = source.parent / f"whole_{name}", source.parent / name
    expected = predicting.predict_file(model, str(source), whole, {})
    with pytest.MonkeyPatch.context() as patch:
        in_small_parts(patch, size)
        patch.setattr(limits, "MOST_ROWS", ROWS // 2)
        patch.setattr(loading, "PART_CELLS", 3000)
        report = predicting.predict_file(model, str(source), cut, {})
    assert (report.rows, report.class_counts) == (expected.rows, expected.class_counts)
    assert sorted(report.notes) == sorted(expected.notes)
    if name.endswith(".parquet"):
        assert pq.read_table(cut).to_pylist() == pq.read_table(whole).to_pylist()
        assert (
            pd.read_parquet(cut)
            .dtypes.astype(str)
            .equals(pd.read_parquet(whole).dtypes.astype(str))
        )
    else:
        assert pd.read_csv(cut, sep="\0", dtype=str).equals(pd.read_csv(whole, sep="\0", dtype=str))
    return cut, report


@pytest.mark.parametrize("method", [*METHODS, "blend"])
def test_a_rows_answer_has_the_same_bits_whichever_rows_come_with_it(models, method):
    model, table = models[method], payments(1, 300)
    known, rng = model.answers(model.read(table)), np.random.default_rng(0)
    for size in (1, 1, 2, 3, 7, 16, 33, 65, 170):
        rows = rng.permutation(len(table))[:size]
        answers = model.answers(model.read(table.iloc[rows]))
        assert answers.equals(known.iloc[rows].reset_index(drop=True))


@pytest.mark.parametrize("seed", range(6))
def test_cells_are_read_as_the_whole_file_shows(dated, tmp_path, seed):
    """One late cell shows the order of the dates, and another that 1,250 is 1.25."""
    rng, table = np.random.default_rng(seed), payments(seed)
    table["day"] = table["day"].map(lambda day: day.replace(day=day.day % 12 + 1))
    table["count"] = (1000 + table["count"]) / 1000
    table[[f"x{at}" for at in range(9)]] = rng.integers(-2, 3, (ROWS, 9))
    late = rng.integers(ROWS // 2, ROWS, 2)
    table.loc[late[0], "day"], table.loc[late[1], "count"] = pd.Timestamp("2024-05-28"), 2.5
    spelled = table.assign(
        day=table["day"].dt.strftime(["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y"][seed % 3]),
        count=table["count"].map("{:.3f}".format).str.replace(".", ","),
        x1=table["x1"].astype(str),
    )
    spelled.loc[late[1], "count"] = "2,5"
    spelled.loc[100:190, "x1"], table.loc[100:190, "x1"] = ["n.v.", "0:10:00"][seed % 2], np.nan
    spelled.loc[::200, "shop"] = table.loc[::200, "shop"] = [f"new{at}" for at in range(5)]
    source = tmp_path / ["new.csv", "new.csv.gz"][seed % 2]
    spelled.to_csv(source, sep=";", index=False)
    out, report = whole_and_in_parts(dated, source, "out.csv", rng.integers(3000, 20000))
    written = pd.read_csv(out, sep=";", decimal=",").filter(like="score_")
    assert np.array_equal(written.astype(np.float32), dated.scores(table))
    assert "91 cells read as missing" in (notes := " ".join(report.notes))
    assert "(first in line 102)" in notes
    assert "5 cells with categories" in notes
    assert "'new3', 'new4'." in notes


def test_titles_gaps_and_footers_are_met_once(dated, tmp_path):
    rows = payments(2).assign(**{"": "", " ": [""] * (ROWS - 1) + ["late"]}).to_csv(index=False)
    header, *body = rows.splitlines()
    for at in (5, 19, 20, 21, 400, 401, ROWS):
        body.insert(at, "," * header.count(","))
    text = "\n".join(["Payments", header, *body[:500], header, *body[500:], "End of report", ""])
    (source := tmp_path / "new.csv").write_text(text)
    _, report = whole_and_in_parts(dated, source, "out.csv.gz")
    assert (report.rows, len(report.notes)) == (ROWS + 7, 3)


def test_parquet_gets_the_types_of_the_whole_text_file(dated, tmp_path):
    last = np.arange(ROWS) == ROWS - 1
    table = payments(3).assign(
        code=np.where(last, "007", "7"),
        share=np.where(last, "0.5", "1"),
        seen=np.where(last, "2024-01-02", ""),
        long=np.where(last, str(2**63), "1"),
    )
    table.to_csv(source := tmp_path / "new.csv", index=False)
    schema = pq.read_schema(whole_and_in_parts(dated, source, "out.parquet")[0])
    kinds = [str(schema.field(name).type) for name in ("code", "share", "seen", "long", "count")]
    assert [kind.removeprefix("large_") for kind in kinds] == [
        *("string", "double", "date32[day]", "uint64", "int64")
    ]


@pytest.mark.parametrize("name", ["out.parquet", "out.csv"])
def test_parquet_columns_pass_through_alike_in_every_part(dated, tmp_path, name):
    def but_last(usual, last):
        return [usual] * (ROWS - 1) + [last]

    table = payments(4).astype({"shop": "category"}).rename_axis("number")
    table = table.assign(
        at=pd.to_datetime(but_last("2024-01-01 00:00", "2024-01-01 10:30")),
        wait=pd.to_timedelta(but_last(86400, 5), "s"),
        price=but_last(None, Decimal("12.50")),
        flag=but_last(True, None),
        tags=but_last(None, ["a", "b"]),
        small=pd.array(but_last(1, None), "UInt8"),
    )
    table.to_parquet(source := tmp_path / "new.parquet", row_group_size=250)
    out, _ = whole_and_in_parts(dated, source, name, 20_000)
    written = pd.read_parquet(out) if name.endswith("parquet") else pd.read_csv(out, dtype=str)
    assert written["number"].astype(int).tolist() == list(range(ROWS))
    assert pd.to_datetime(written["at"]).tolist() == table["at"].tolist()


def test_a_folder_of_parquet_files_streams(dated, tmp_path):
    content = pa.Table.from_pandas(payments(5).replace("", "Oslo"), preserve_index=False)
    pq.write_to_dataset(content, tmp_path / "new", partition_cols=["shop"])
    assert whole_and_in_parts(dated, tmp_path / "new", "out.parquet", 20_000)[1].rows == ROWS


def test_a_late_mistake_names_its_line_and_leaves_the_output_as_it_was(
    dated, tmp_path, monkeypatch
):
    in_small_parts(monkeypatch)
    text = payments(6).to_csv(index=False).splitlines()
    text[850] = text[850].partition(",")[2]
    (source := tmp_path / "new.csv").write_text("\n".join(text))
    (out := tmp_path / "out.csv").write_text("earlier")
    with pytest.raises(InputError, match=r"^new\.csv: line 851 has 12 cells"):
        predicting.predict_file(dated, str(source), out, {})
    assert (out.read_text(), len(list(tmp_path.iterdir()))) == ("earlier", 2)


def test_memory_does_not_grow_with_the_file(models, tmp_path, monkeypatch):
    in_small_parts(monkeypatch, 40_000)
    peaks = []
    for rows in (1500, 1500, 6000):
        payments(7, rows).to_csv(source := tmp_path / "new.csv", index=False)
        tracemalloc.start()
        predicting.predict_file(models["plain"], str(source), tmp_path / "out.parquet", {})
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.3 * peaks[1]


@pytest.mark.parametrize("is_terminal", [True, False])
def test_a_terminal_sees_progress(dated, tmp_path, monkeypatch, is_terminal):
    errors = Console(file=io.StringIO(), force_terminal=is_terminal, _environ={"TERM": "xterm"})
    monkeypatch.setattr(predicting, "console", lambda stderr: errors)
    payments(8).to_csv(source := tmp_path / "new.csv", index=False)
    predicting.predict_file(dated, str(source), tmp_path / "out.csv", {})
    shown = errors.file.getvalue()
    assert "900 rows" in shown if is_terminal else not shown


NUMBERS = st.one_of(
    st.floats(),
    st.integers(-(2**70), 2**70),
    st.sampled_from(
        [None, pd.NA, -9, -0.0, True, np.float32(0.1), "", "NA", "-9.0", "1.250", "07"]
    ),
)
SHOPS = st.sampled_from(["Oslo", " oslo", "Zürich", "'Rome'", "Bern", 7, 7.0, -9, "", None, np.nan])


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.fixed_dictionaries({"x0": NUMBERS, "shop": SHOPS}), min_size=1, max_size=3))
def test_dicts_and_small_frames_are_read_as_any_table_is(models, cells):
    model = models["linear"]
    records = [dict.fromkeys(model.columns, 0.5) | row for row in cells]
    frame = pd.DataFrame(records, dtype=object)
    for rows in (records, frame, frame.infer_objects()):
        known = model.decided.scores(model.read(rows).features)
        assert np.array_equal(model.scores(rows), known)


def test_one_row_gets_the_files_answer_without_the_files_reader(models, tmp_path, monkeypatch):
    model, table = models["lightgbm"], payments(9, 40)
    table.to_csv(source := tmp_path / "new.csv", index=False)
    classes, chances = model.predict(source), model.predict_proba(source)
    assert np.array_equal(model.predict_proba(table.to_dict("list")), chances)
    monkeypatch.delattr(loading, "RowReader")
    for at, record in enumerate(table.to_dict("records")):
        for row in (record, [record], table.iloc[[at]]):
            assert model.predict(row).tolist() == [classes[at]]
            assert np.array_equal(model.predict_proba(row), chances[[at]])


def test_a_dicts_mistakes_are_named(models, caplog):
    model, record = models["lightgbm"], payments(9, 1).to_dict("records")[0]
    model.predict(record | {"shop": "Atlantis"})
    assert "'Atlantis'" in caplog.text
    with pytest.raises(InputError, match="'x0' should hold numbers"):
        model.predict(record | {"x0": "high"})
    with pytest.raises(InputError, match="cannot be read as a table"):
        model.predict({"x0": [1, 2], "x1": [1]})
    del record["count"]
    with pytest.raises(InputError, match="'count' is missing"):
        model.predict(record)
