import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from skewtune.common.errors import InputError
from skewtune.data import limits, load_dataset, read_inputs, read_new_rows
from skewtune.data.formats.frames import as_pandas
from skewtune.planning.source import read_study
from skewtune.spec.dataset import DatasetSpec

pytestmark = pytest.mark.filterwarnings("error")

LIBRARIES = {
    "polars": pl.from_pandas,
    "lazy": lambda frame: pl.from_pandas(frame).lazy(),
    "arrow": pa.table,
    "batch": pa.RecordBatch.from_pandas,
}


def loaded(data, target=None, **keys):
    return load_dataset(read_study(data, target, **keys).datasets[0])


@pytest.mark.parametrize("library", LIBRARIES)
def test_any_frame_is_read_by_name(library, patients):
    convert, clean = LIBRARIES[library], loaded(patients, "outcome")
    X, y = convert(patients.drop(columns="outcome")), pl.from_pandas(patients.outcome)
    assert loaded(convert(patients), "outcome").fingerprint == clean.fingerprint
    assert loaded((X, y)).fingerprint == clean.fingerprint
    np.testing.assert_array_equal(loaded((X, convert(patients[["outcome"]]))).labels, clean.labels)
    rows = read_new_rows(convert(patients.iloc[:, ::-1]), clean.schema)
    np.testing.assert_array_equal(rows.features.numbers, clean.features.numbers)
    np.testing.assert_array_equal(rows.features.categories, clean.features.categories)
    with pytest.raises(InputError, match="'age' is missing"):
        read_new_rows(convert(patients.rename(columns={"age": "x"})), clean.schema)


@pytest.mark.parametrize("other", [np.eye(2), [[1]], pd.Series([1]), pl.Series([1]), "a.csv", None])
def test_what_is_no_frame(other):
    assert as_pandas(other) is None


def test_a_polars_frame_keeps_its_types():
    frame = pl.DataFrame(
        {
            "id": pl.Series([2**64 - 1, None], dtype=pl.UInt64),
            "code": pl.Series(["1", "2"], dtype=pl.Categorical),
            "size": pl.Series(["1", None], dtype=pl.Enum(["1", "2"])),
        }
    )
    assert as_pandas(frame).id[0] == 2**64 - 1
    schema, _, _ = read_inputs(frame.drop("id"))
    assert [column.type for column in schema.columns] == ["category"] * 2
    assert read_inputs(frame["code"])[0].columns[0].name == "code"


def test_a_lazy_frame_that_fails_or_is_too_long_is_refused(patients, monkeypatch):
    lazy = pl.from_pandas(patients).lazy()
    with pytest.raises(InputError, match="cannot be read"):
        loaded(lazy.with_columns(pl.col("city").cast(pl.Int64)), "outcome")
    monkeypatch.setattr(limits, "MOST_ROWS", 59)
    with pytest.raises(InputError, match="59 rows"):
        loaded(lazy, "outcome")


@pytest.mark.parametrize("index", [["day"], ["ward"], ["outcome"], ["ward", "day", "outcome"]])
@pytest.mark.parametrize("drop", [True, False])
def test_an_index_that_a_key_names_is_a_column(index, drop, patients, tmp_path):
    frame = patients.assign(day=pd.date_range("2024-01-01", periods=60), ward=np.arange(60) // 3)
    keys = {"target": "outcome", "time": "Day", "group": "ward"}
    indexed = frame.set_index(index, drop=drop)
    indexed.to_parquet(tmp_path / "a.parquet")
    sources = (frame, indexed, pa.table(frame.set_index(index)), tmp_path / "a.parquet")
    assert len({loaded(source, **keys).fingerprint for source in sources}) == 1


def test_another_index_is_no_feature_unless_the_model_has_it(patients):
    clean, indexed = loaded(patients, "outcome"), patients.set_index("age")
    assert len(loaded(indexed, "outcome").schema.columns) == 3
    rows = read_new_rows(indexed, clean.schema)
    np.testing.assert_array_equal(rows.features.numbers, clean.features.numbers)
    pair = load_dataset(DatasetSpec(data=(indexed[["income"]], patients.outcome), time="age"))
    np.testing.assert_array_equal(pair.times, patients.age)
