"""Rows of units, of totals and of nothing, which change no other row."""

import numpy as np
import pandas as pd
import pytest

from skewtune.data import read_new_rows

UNITS = {"age": "years", "income": "€", "change": "%"}
TOTALS = {"age": 3_005, "income": 2_785_504.31, "change": -1.234, "city": "Total"}


def with_row(frame, row, at):
    return pd.concat([frame[:at].astype(object), pd.DataFrame([row]), frame[at:]])


@pytest.mark.parametrize("file", ["new.csv", "new.xlsx"])
@pytest.mark.parametrize(
    ("row", "at", "note"),
    [(UNITS, 0, "2 as data"), (TOTALS, 60, "62 looks like a row of totals"), ({}, 30, "")],
)
def test_an_extra_row_changes_no_other(row, at, note, file, patients, load, tmp_path):
    clean, frame, path = load(patients), with_row(patients, row, at), tmp_path / file
    (frame.to_csv if file.endswith(".csv") else frame.to_excel)(path, index=False)
    assert load(path).fingerprint == clean.fingerprint

    rows = read_new_rows(path, clean.schema)
    assert len(rows.table) == len(rows.features) == 61
    assert note in " ".join(rows.notes)
    for part in ("numbers", "categories"):
        real = np.delete(getattr(rows.features, part), at, axis=0)
        np.testing.assert_array_equal(real, getattr(clean.features, part))


def test_the_sum_of_the_labels_is_no_class(patients, refusal):
    counted = patients.assign(outcome=[0, 0, 1] * 20)
    message = refusal(with_row(counted, TOTALS | {"outcome": 20}, 60))
    assert "line 62 is a row of totals: '20' would be a class" in message


def test_total_may_be_a_category(patients, load, tmp_path):
    stations = patients.assign(outcome=[0, 0, 1] * 20, city=["Shell", "Total"] * 30)
    dataset = load(stations)
    assert read_new_rows(tmp_path / "data.csv", dataset.schema).notes == ()
    assert len(load(stations.assign(city=["Shell"] * 59 + ["Total"])).labels) == 60
