"""One value, however it is written or stored, in training and in new rows."""

from datetime import timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from skewtune.common.errors import InputError
from skewtune.data import load_dataset, read_new_rows
from skewtune.data.schema import CALENDAR, Conventions, Schema
from skewtune.spec.dataset import DatasetSpec

EARLIER = Conventions(reads_notations=False)
MOMENTS = pd.Series(pd.date_range("2021-01-02 03:20", periods=48, freq="367h"))
DAYS = MOMENTS.dt.normalize()
MONTHS = pd.Series(pd.date_range("2019-01-01", periods=48, freq="MS"))
BIRTHS = pd.Series(pd.date_range("1941-03-13", periods=48, freq="483D"))
WAITS = pd.Series(pd.to_timedelta(np.arange(-3, 45) * 40_000, "s"))
IDS = [2**60 + 1, 2**60 + 2, 2**60 + 3, None] * 12


def table(cells, name="x"):
    return pd.DataFrame({name: cells, "outcome": ["a", "b"] * (len(cells) // 2)})


def learnt(cells, name="x", **keys):
    return load_dataset(DatasetSpec(data=table(cells, name), target="outcome", **keys))


def timed(cells, **keys):
    data = table(cells).assign(other=1.5)
    return load_dataset(DatasetSpec(data=data, target="outcome", time="x", **keys))


def read(dataset, cells):
    schema = Schema.model_validate_json(dataset.schema.model_dump_json())
    return read_new_rows(pd.DataFrame({schema.columns[0].name: cells}), schema).features


def seconds(moments):
    return [moment.timestamp() for moment in moments]


def assert_dates(features, moments):
    found = dict(zip(CALENDAR, features.numbers.T, strict=True))
    moments = pd.Series(pd.to_datetime(moments))
    days = (moments - pd.Timestamp(0).as_unit("s")) / pd.Timedelta(days=1)
    np.testing.assert_allclose(found["days"], days, rtol=0, atol=1e-6)
    np.testing.assert_array_equal(found["weekday"], moments.dt.day_of_week)
    np.testing.assert_array_equal(np.floor(found["hour"]), moments.dt.hour)


@pytest.mark.parametrize(
    "ids",
    [
        pd.array(IDS, "Int64"),
        pd.array(IDS, "UInt64"),
        pd.array([each and str(each) for each in IDS], "string"),
        [each and Decimal(f"{each}.000") for each in IDS],
    ],
)
def test_long_ids_stay_apart(ids):
    dataset = learnt(ids)
    assert dataset.features.categories[:4, 0].tolist() == [0, 1, 2, -1]
    assert read(dataset, [2**60 + 3, 2**60 + 1]).categories[:, 0].tolist() == [2, 0]
    assert read(dataset, [str(2**60 + 2), None]).categories[:, 0].tolist() == [1, -1]
    data = table(ids).assign(y=range(48))
    assert load_dataset(DatasetSpec(data=data, target="outcome", group="x")).groups.max() == 14


def test_ids_that_a_float_has_rounded_are_refused():
    rounded = np.array(IDS, float)
    with pytest.raises(InputError, match="lost its last digits"):
        learnt(rounded, types={"x": "category"})
    with pytest.raises(InputError, match="lost its last digits"):
        read(learnt(pd.array(IDS, "Int64")), rounded)
    assert learnt(rounded).schema.columns[0].type == "number"


TRUTHS = [[True, False], ["TRUE", "FALSE"], ["true", "false"], [1, 0], [1.0, 0.0], ["1.0", "0.0"]]


@pytest.mark.parametrize("types", [{}, {"x": "category"}, {"x": "number"}])
@pytest.mark.parametrize("trained", TRUTHS)
def test_true_is_one(trained, types):
    dataset = learnt(trained * 10, types=types)
    for new in TRUTHS:
        features = read(dataset, new)
        assert features.numbers.tolist() == dataset.features.numbers[:2].tolist()
        assert features.categories.tolist() == dataset.features.categories[:2].tolist()


def test_true_and_one_are_one_class_but_not_among_other_numbers(load):
    assert len(load("x,outcome\n1,True\n2,1\n3,0\n4,FALSE\n").schema.classes) == 2
    assert len(load("x,outcome\n1,True\n2,1\n3,2\n").schema.classes) == 3


@pytest.mark.parametrize(
    "waits",
    [
        *(WAITS.dt.as_unit(unit) for unit in ("s", "ms", "ns")),
        WAITS.astype("duration[us][pyarrow]"),
        WAITS.astype(str),
        [str(timedelta(seconds=wait.total_seconds())) for wait in WAITS],
        [f"{wait.total_seconds():.0f} seconds" for wait in WAITS],
    ],
)
def test_a_duration_is_its_seconds(waits):
    expected = WAITS.dt.total_seconds().tolist()
    assert learnt(waits).features.numbers[:, 0].tolist() == expected
    assert read(learnt(WAITS), waits).numbers[:, 0].tolist() == expected
    assert timed(waits).times.tolist() == expected


def test_durations_need_their_unit(load):
    dataset = learnt(WAITS)
    found = read(dataset, ["3 days", "P1DT2H0M0S", "26:00:00", None]).numbers[:, 0]
    np.testing.assert_array_equal(found, [259_200, 93_600, 93_600, np.nan])
    with pytest.raises(InputError, match="trained on durations"):
        read(dataset, [3])
    with pytest.raises(InputError, match="trained on plain numbers"):
        read(learnt(np.arange(48) / 2), WAITS)
    assert load(table(WAITS), conventions=EARLIER).schema.columns[0].type == "category"


@pytest.mark.parametrize(
    "stand_in",
    [
        *("9999-12-31", "9999-12-31 23:59:59", "31/12/9999", "2999-01-01", "0001-01-01"),
        *("1900-01-01", "0000-00-00", "0000-00-00 00:00:00", "1970-01-01", "2262-04-11"),
        *("31-Dec-4712", "infinity"),
    ],
)
def test_what_stands_for_no_date_is_missing(stand_in):
    dataset = learnt([*DAYS.astype(str), *[stand_in] * 48])
    assert_dates(dataset.features, [*DAYS, *[None] * 48])
    assert "in 48 cells, read as a placeholder" in dataset.notes[0]
    assert_dates(read(dataset, [stand_in]), [None])


def test_such_a_day_is_real_among_its_neighbours():
    dataset = learnt(["1899-06-01", "1900-01-01"])
    assert_dates(read(dataset, ["1900-01-01"]), ["1900-01-01"])
    assert_dates(read(learnt(BIRTHS), [0]), ["1970-01-01"])


@pytest.mark.parametrize(
    ("name", "first", "last"),
    [
        *(("x", 1950, 1996), ("x", 1941, 2004), ("x", 2019, 2055), ("x", 1998, 2023)),
        *(("born", 1931, 1945), ("DOB", 1915, 1990), ("date_of_birth", 1935, 2022)),
    ],
)
def test_years_of_two_digits_stay_together(name, first, last):
    days = pd.Series(pd.to_datetime([f"{year}-10-29" for year in range(first, last + 1)] * 2))
    texts = days.dt.strftime("%d-%m-%y")
    dataset = learnt(texts, name)
    assert_dates(dataset.features, days)
    for at in (0, len(days) - 1):
        assert_dates(read(dataset, [texts[at]]), [days[at]])


def test_whole_years_in_training_give_new_rows_their_century():
    assert_dates(read(learnt(BIRTHS), ["29-Oct-45"]), ["1945-10-29"])


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "Europe/Berlin", "America/New_York"])
@pytest.mark.parametrize("spelling", [None, "%Y-%m-%d %H:%M:%S%:z", "%d %b %Y %H:%M %Z"])
def test_the_clock_is_the_local_one_and_the_order_that_of_utc(zone, spelling):
    aware = MOMENTS.dt.tz_localize(zone)
    cells = aware
    if spelling:
        cells = aware.astype(str) if "%:z" in spelling else aware.dt.strftime(spelling)
    dataset = learnt(cells)
    assert_dates(dataset.features, MOMENTS)
    assert timed(cells).times.tolist() == seconds(aware)
    elsewhere = [aware.dt.tz_convert(other) for other in ("UTC", "Asia/Kolkata")]
    milliseconds = [int(1000 * each) for each in seconds(aware)]
    for new in (MOMENTS, aware, *elsewhere, milliseconds, MOMENTS.astype(str) + f" {zone}"):
        assert_dates(read(dataset, new), MOMENTS)


def test_offsets_that_name_no_one_zone_are_local_as_they_stand():
    cells = ["2021-01-05T09:00+09:00", "2021-01-05T08:00-05:00"]
    assert_dates(learnt(cells).features, ["2021-01-05 09:00", "2021-01-05 08:00"])
    winter = learnt(["2021-01-05T09:00+01:00", "2021-01-06T09:00+01:00"])
    assert_dates(read(winter, ["2021-07-05T09:00+02:00"]), ["2021-07-05 09:00"])
    with pytest.raises(InputError, match="the offset of 'IST' is not known"):
        timed(["2021-01-05 09:00 IST", "2021-01-05 09:00 UTC"])


def test_an_earlier_model_keeps_utc_and_its_centuries(load):
    dataset = load(table(["2021-01-05T03:00+09:00", "29-Oct-57"]), conventions=EARLIER)
    expected = ["2021-01-04 18:00", "2057-10-29 00:00"]
    assert_dates(dataset.features, expected)
    assert_dates(read(dataset, [1609783200000, "29-Oct-57"]), expected)


@pytest.mark.parametrize(
    "spelling",
    [
        *("%a %b %d %H:%M:%S +0000 %Y", "%a %b %e %H:%M:%S %Y", "%a %b %e %I:%M:%S %p EST %Y"),
        *("%a, %d %b %Y %H:%M:%S -0800 (PST)", "%d/%b/%Y:%H:%M:%S +0530", "%Y%m%dT%H%M%SZ"),
        *("%a %b %d %Y %H:%M:%S GMT+0900 (Japan Standard Time)", "%Y年%m月%d日 %H:%M"),
        "%Y-%m-%dT%H:%M:%S+09:00[Asia/Tokyo]",
    ],
)
def test_dates_as_programs_write_them(spelling):
    cells = [moment.to_pydatetime().strftime(spelling) for moment in MOMENTS]
    assert_dates(learnt(cells).features, MOMENTS)
    assert np.diff(timed(cells).times).tolist() == np.diff(seconds(MOMENTS)).tolist()


@pytest.mark.parametrize(
    ("cells", "moments"),
    [
        ((DAYS - pd.Timestamp("1899-12-30")).dt.days, DAYS),
        ((MOMENTS - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1), MOMENTS),
        (DAYS.dt.strftime("%Y%m%d").astype(int), DAYS),
        (DAYS.dt.strftime("%Y%m%d.0"), DAYS),
        (MONTHS.dt.strftime("%Y%m").astype(int), MONTHS),
        (MOMENTS.dt.strftime("%Y%m%d%H%M").astype(int), MOMENTS),
        (MOMENTS.dt.strftime("%Y%m%d%H%M%S").astype(int), MOMENTS),
        *((MOMENTS.dt.as_unit(unit).astype(int), MOMENTS) for unit in ("s", "ms", "us", "ns")),
    ],
)
def test_numbers_that_are_said_to_be_dates(cells, moments):
    dataset = learnt(cells, types={"x": "date"})
    assert_dates(dataset.features, moments)
    assert_dates(read(dataset, cells[:1]), moments[:1])
    assert timed(cells, gap="7d").times.tolist() == seconds(moments)
    assert not timed(cells, gap=7).time_is_date
    assert learnt(cells).schema.columns[0].type == "number"


def test_a_name_or_a_role_makes_dates_of_numbers():
    assert_dates(learnt(DAYS.dt.strftime("%Y%m%d").astype(int), "order_date").features, DAYS)
    assert timed([45214, 45107]).times.tolist() == seconds(
        pd.to_datetime(["2023-10-15", "2023-06-30"])
    )


@pytest.mark.parametrize("unit", ["s", "ms"])
def test_unix_time_around_1970(unit):
    cells = BIRTHS.dt.as_unit(unit).astype(int)
    trained = learnt(BIRTHS) if unit == "ms" else learnt(cells, types={"x": "date"})
    assert_dates(read(trained, cells), BIRTHS)


@pytest.mark.parametrize("zero", ["\uff10", "\u0660", "\u06f0", "\u0966"])
def test_digits_of_any_script(zero, load):
    def written(text):
        return text.translate({ord("0") + n: ord(zero) + n for n in range(10)})

    cells = [written("48"), "\uff0d" + written("7"), "\u2013" + written("3\u066b5"), "2"]
    assert load(table(cells)).features.numbers[:, 0].tolist() == [48, -7, -3.5, 2]
    assert read(learnt([1, 2]), cells).numbers[:, 0].tolist() == [48, -7, -3.5, 2]
    assert_dates(learnt(list(map(written, DAYS.astype(str)))).features, DAYS)
    assert load(f"x,outcome\n1,1\n2,1\n3,0\n4,{written('1')}\n").class_counts == {"0": 1, "1": 3}
    np.testing.assert_array_equal(read(learnt([1, 2]), ["10²", "3"]).numbers, [[np.nan], [3]])


@pytest.mark.parametrize("file", ["a.csv", "a.parquet", "a.xlsx"])
@pytest.mark.parametrize(
    "cells",
    [
        *(MONTHS.dt.strftime(form) for form in ("%m.%Y", "%-m.%Y", "%Y.%m", "%Y.%-m", "%m/%Y")),
        *(MONTHS.dt.strftime(form).astype(float) for form in ("%m.%Y", "%Y.%m")),
    ],
)
def test_months_with_dots(cells, file, load, tmp_path):
    frame, path = table(cells).assign(y=0.5), tmp_path / file
    {"csv": frame.to_csv, "parquet": frame.to_parquet, "xlsx": frame.to_excel}[file[2:]](
        path, index=False
    )
    dataset = load(path, drop=["y"])
    assert_dates(dataset.features, MONTHS)
    assert load(path, time="x").times.tolist() == seconds(MONTHS)
    for at in (12, 21):
        assert_dates(read(dataset, [cells[at]]), [MONTHS[at]])


@pytest.mark.parametrize(
    "cells",
    [
        [1.2, 2.2, 3.2, 4.2, 5.2, 6.2],
        [5.2013, 5.2014, 5.2021, 5.1999],
        [4.2021, 5.2021, 6.2021, 7.2021, 8.2021, 9.5],
        [2021.0, 2021.25, 2021.5, 2021.75],
        [2021.1, 2021.2, 2021.3, 2021.4],
    ],
)
def test_real_decimals_are_no_months(cells):
    assert learnt(cells).features.numbers[:, 0].tolist() == cells


def test_months_in_doubt_are_refused():
    cut = MONTHS.dt.strftime("%Y.%-m").astype(float)
    with pytest.raises(InputError, match=r"January or October.*'types'"):
        timed(cut)
    assert timed(cut, types={"x": "number"}).times.tolist() == cut.tolist()


def test_months_as_float32_with_no_end_or_with_short_years():
    cells = MONTHS.dt.strftime("%m.%Y")
    assert_dates(learnt(cells.astype("float32")).features, MONTHS)
    assert timed(cells.astype("float32")).times.tolist() == seconds(MONTHS)
    assert_dates(learnt(["12.9999", *cells[1:]]).features, [None, *MONTHS[1:]])
    with pytest.raises(InputError, match=r"'01.19', which may be a month or a number.*'types'"):
        timed(MONTHS.dt.strftime("%m.%y"))


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "America/New_York"])
def test_no_end_in_a_zone(zone):
    ends = np.array(["2021-01-05T12", "2021-01-06T12", "9999-12-31T23", "0001-01-01"], "M8[us]")
    aware = pd.Series(ends).dt.tz_localize("UTC").dt.tz_convert(zone)
    assert_dates(learnt(aware).features, [*aware[:2].dt.tz_localize(None), None, None])
