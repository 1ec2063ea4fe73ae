import calendar
import math
from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from release.samples import FIRST_CONVENTIONS
from skewtune.common.errors import InputError
from skewtune.data import read_new_rows, starter_study
from skewtune.data.dates import parse_dates
from skewtune.data.schema import Schema
from skewtune.spec.dataset import DatasetSpec, ReadOptions

MOMENTS = [datetime(1998, 11, 2, 0, 5) + timedelta(days=11 * n, hours=5 * n) for n in range(60)]
DAYS = [
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d/%m/%Y", "%m/%d/%Y", "%-m/%-d/%y", "%d.%m.%y"),
    *("%-d. %-m. %Y", "%d-%m-%Y", "%d-%b-%y", "%d%b%Y", "%-d %B %Y", "%b %-d, %Y", "%Y-%b-%d"),
    *("%A, %B %-d, %Y", "%-m/%-d/%Y 0:00:00"),
]
MINUTES = [
    *("%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S.000Z", "%d.%m.%Y %H:%M", "%-m/%-d/%y %-I:%M %p"),
    *("%a, %d %b %Y %H:%M:%S GMT", "%d/%m/%Y, %H:%M:%S", "%Y-%m-%d %H:%M:%S+00"),
]


def by_hand(moment):
    days = (moment - datetime(1970, 1, 1)) / timedelta(days=1)
    angle = math.tau * (moment.timetuple().tm_yday - 1) / (365 + calendar.isleap(moment.year))
    parts = moment.month, moment.day, moment.weekday(), moment.hour + moment.minute / 60
    return [days, *parts, math.sin(angle), math.cos(angle)]


def table(cells):
    return pd.DataFrame({"seen": cells, "outcome": ["a", "b"] * (len(cells) // 2)})


@pytest.mark.parametrize("spelling", [*DAYS, *MINUTES])
def test_each_spelling_gives_the_calendars_numbers(load, spelling):
    moments = [m if spelling in MINUTES else m.replace(hour=0, minute=0) for m in MOMENTS]
    dataset = load(table([moment.strftime(spelling) for moment in moments]))
    assert dataset.schema.columns[0].type == "date"
    expected = [by_hand(moment) for moment in moments]
    np.testing.assert_allclose(dataset.features.numbers, expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        *((month, "2021-04-01") for month in ("2021-04", "4/2021", "April 2021", "2021M04")),
        ("2021-Q2", "2021-04-01"),
        ("20210403", "2021-04-03"),
        ("3rd April 2021", "2021-04-03"),
        ("3/4/68", "2068-04-03"),
        ("3-Apr-69", "1969-04-03"),
        ("2021-04-03T01:30:00+02:00", "2021-04-02T23:30"),
        *((text, None) for text in ("2021-13-01", "30/2/2021", "12:30", "May", "Apr-21", "now")),
        *((text, None) for text in ("2021", "3/4", "2021-04-03 25:00", "3/4/2021!", "")),
    ],
)
def test_single_cells(text, meant):
    expected = np.datetime64(meant, "s").astype(np.int64) if meant else np.nan
    np.testing.assert_equal(parse_dates(pa.array([text]), day_first=True), [expected])


def test_stored_dates_are_the_same_as_written_ones(load, tmp_path):
    frame = table(MOMENTS)
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_excel(tmp_path / "a.xlsx", index=False)
    files = (frame, tmp_path / "a.parquet", tmp_path / "a.xlsx")
    assert len({load(file).fingerprint for file in files}) == 1


def test_the_order_is_never_guessed(load, refusal):
    doubtful = table(["3/4/2021", "5/6/2021"] * 5)
    dataset = load(doubtful)
    assert dataset.schema.columns[0].type == "category"
    assert "'3/4/2021', which may have the day or the month first" in dataset.notes[0]
    assert "Set 'day_first'" in refusal(doubtful, types={"seen": "date"})
    assert load(doubtful, day_first=True).features.numbers[0, 1] == 4
    assert load(doubtful, day_first=False).features.numbers[0, 1] == 3
    mixed = table(["13/4/2021", "4/13/2021"])
    assert "day first in '13/4/2021', and the month" in refusal(mixed, types={"seen": "date"})
    short = table([f"21-03-{day:02}" for day in range(1, 21)])
    assert "the day or the year first" in refusal(short, types={"seen": "date"})
    certain = table(["13/4/2021", "1/4/2021"])
    assert "asks for the month first" in refusal(certain, day_first=False)


def test_the_order_is_stored_with_the_model(load):
    schema = load(table(["13/4/2021", "5/6/2021"])).schema
    schema = Schema.model_validate_json(schema.model_dump_json())

    def months(*cells, **keys):
        rows = read_new_rows(pd.DataFrame({"seen": cells}), schema, ReadOptions(**keys))
        return rows.features.numbers[:, 1].tolist()

    assert months("1/2/2022", "2022-03-01", date(2022, 5, 1)) == [2, 3, 5]
    assert months("1/2/2022", day_first=False) == [1]
    assert np.isnan(months(None)).all()
    with pytest.raises(InputError, match="the model was trained with the day first"):
        months("1/2/2022", "1/20/2022")


def test_what_is_no_date(load):
    assert load(table(["1.2.10", "1.13.11"] * 5)).schema.columns[0].type == "category"
    assert load(table(MOMENTS), conventions=FIRST_CONVENTIONS).schema.columns[0].type == "category"
    dataset = load(table([*MOMENTS[:57], "soon", "unknown", ""]))
    assert dataset.schema.columns[0].missing_share == 3 / 60
    assert "2 cells read as missing: 'soon', 'unknown' (first in line 59)" in dataset.notes[0]


def test_a_date_without_time_is_warned_of_and_offered(load, tmp_path):
    frame = table(MOMENTS).assign(born=MOMENTS[::-1])
    dataset, spec = load(frame), DatasetSpec(path=str(tmp_path / "data.csv"), target="outcome")
    assert dataset.notes[0].startswith("Holds dates: 'seen', 'born'. The splits ignore time")
    assert '    # time: "seen"' in starter_study(spec, dataset, tmp_path)
    assert load(frame, time="seen").notes == ()
