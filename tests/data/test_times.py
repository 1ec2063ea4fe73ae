from datetime import UTC, datetime
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from pydantic import TypeAdapter

from skewtune.cluster.payload import rows_from_bytes, rows_to_bytes
from skewtune.spec.dataset import gap_seconds
from skewtune.spec.duration import Duration

DAY = 86400


@pytest.fixture
def visits(patients):
    return patients.assign(seen=pd.date_range("2021-03-01", periods=60).strftime("%d/%m/%Y"))


def test_the_column_gives_times_and_no_feature(load, visits, patients):
    dataset = load(visits, time="Seen", gap="7d")
    start = datetime(2021, 3, 1, tzinfo=UTC).timestamp()
    assert dataset.times.tolist() == [start + DAY * day for day in range(60)]
    assert (dataset.time_is_date, dataset.gap) == (True, 7 * DAY)
    assert dataset.schema == load(patients).schema
    others = [load(patients), load(visits, time="seen")]
    assert len({each.fingerprint for each in (dataset, *others)}) == 3
    plan = SimpleNamespace(name="data", data_schema=dataset.schema)
    assert rows_from_bytes(rows_to_bytes(dataset), plan).fingerprint == dataset.fingerprint


def test_numbers_and_months_are_times(load, patients):
    dataset = load(patients.assign(week=np.arange(60) / 2), time="week", gap=3)
    assert (dataset.times[3], dataset.time_is_date, dataset.gap) == (1.5, False, 3)
    dataset = load(patients.assign(month=["1970-01", "1970-02"] * 30), time="month", gap="2 months")
    assert (dataset.times[:2].tolist(), dataset.gap) == ([0, 31 * DAY], 62 * DAY)


def test_equal_rows_are_separate_cases_but_groups_stay(load, visits):
    twice = pd.concat([visits, visits])
    assert load(twice, time="seen").groups.tolist() == list(range(120))
    assert load(twice, time="seen", group="city").groups.max() == 2


def test_a_missing_time_is_refused_with_its_place(refusal, visits):
    visits.loc[4, "seen"] = "31/02/2021"
    assert "line 6 it is '31/02/2021', which is no date" in refusal(visits, time="seen")
    visits.loc[2, "seen"] = ""
    assert "no time in 2 rows: in line 4 it is empty" in refusal(visits, time="seen")


def test_a_gap_fits_its_column(load, refusal, visits):
    assert "give a unit" in refusal(visits, time="seen", gap=7)
    assert "give a plain number" in refusal(visits, time="age", gap="7d")
    assert "is the target" in refusal(visits, time="outcome")
    for gap in ("2m", -1, "soon", True, float("nan")):
        with pytest.raises(ValueError, match="length of time"):
            load(visits, time="seen", gap=gap)
    with pytest.raises(ValueError, match="needs 'time'"):
        load(visits, gap="7d")


def test_gaps_and_time_limits_share_their_units_but_for_m():
    limit = TypeAdapter(Duration).validate_python
    lengths = {"90s": 90, "2 mins": 120, "1h30min": 5400, "1 Day 1 hour": 90_000, "0.5w": 302_400}
    for text, seconds in lengths.items():
        assert gap_seconds(text) == limit(text) == seconds
    assert limit("1h30m") == 5400
    for text in ("500ms", "1h30", "h"):
        with pytest.raises(ValueError, match="length of time"):
            limit(text)
