"""Ids, groups and times that the study does not name."""

import string

import numpy as np
import pandas as pd
import pytest

from leaky_tables import (
    as_addresses,
    as_dates,
    as_text,
    bad_periods,
    copies,
    entities,
    with_effect,
    with_signal,
)
from skewtune.common.errors import InputError
from skewtune.data import load_dataset, starter_study
from skewtune.planning.source import read_study
from skewtune.spec.dataset import Chosen, DatasetSpec

ROWS = 3000
NOTHING = Chosen()


def chosen(frame, **keys):
    return load_dataset(DatasetSpec(data=frame, target="outcome", **keys)).chosen


def names(dataset):
    return [column.name for column in dataset.schema.columns]


@pytest.mark.parametrize(
    "spelling", [as_text, as_addresses, lambda n: n, lambda n: 10**9 + n * 7919 % 104729]
)
@pytest.mark.parametrize(
    "kind",
    [
        {},
        {"shuffled": False},
        {"uneven": True},
        {"mixed": 0.06},
        {"shares": (0.7, 0.2, 0.1)},
        {"count": 50, "shares": (0.7, 0.3)},
    ],
    ids=str,
)
def test_a_column_of_entities_becomes_the_group(kind, spelling, load):
    frame = entities(**kind)
    frame["holder"] = spelling(frame.holder)
    dataset = load(frame)
    assert dataset.chosen == chosen(frame) == Chosen(group="holder")
    assert dataset.fingerprint == load(frame, group="holder").fingerprint
    assert dataset.notes[0].startswith("'holder' is the 'group'")


def test_what_describes_an_entity_stays_and_what_names_it_goes():
    frame, random = entities(), np.random.default_rng(1)
    described = frame.assign(
        email=as_text(frame.holder * 3),
        holder=pd.Categorical(as_text(frame.holder)),
        income=random.integers(10**4, 10**5, 600)[frame.holder],
        joined=as_dates(random.integers(0, 200, 600)[frame.holder]),
        graduated=as_dates(random.choice(9000, 600, replace=False)[frame.holder]),
    )
    assert chosen(described) == Chosen(group="holder", drop=["email"])
    assert chosen(described, group="holder") == NOTHING


def test_entities_whose_rows_follow_each_other_are_no_bursts():
    frame = entities(shuffled=False)
    frame["seen"] = pd.date_range("2024-01-01", periods=len(frame), freq="h")
    assert chosen(frame) == Chosen(group="holder")


def test_of_nested_entities_the_widest_is_the_group():
    frame = entities()
    halves = frame.holder * 2 + frame.groupby("holder").cumcount() // 3
    nested = frame.assign(card=as_text(halves), holder=as_text(frame.holder))
    assert chosen(nested) == Chosen(group="holder", drop=["card"])


def test_entities_that_cross_are_refused(refusal):
    frame = entities()
    device = np.random.default_rng(0).integers(np.where(frame.outcome, 40, 500)) * 2 + frame.outcome
    frame = frame.assign(holder=as_text(frame.holder), device=as_text(device))
    assert "group: each of 'holder', 'device'" in refusal(frame)
    assert chosen(frame, group="device") == chosen(frame, group="none") == NOTHING


IDS = {
    "counter": lambda random, rows: np.arange(rows),
    "shuffled": lambda random, rows: random.permutation(rows) + 1000,
    "sorted with gaps": lambda random, rows: random.integers(1, 500, rows).cumsum(),
    "shuffled with gaps": lambda random, rows: random.choice(5 * rows, rows, replace=False),
    "in tens": lambda random, rows: random.permutation(rows) * 10,
    "text": lambda random, rows: as_text(random.permutation(rows)),
    "halves": lambda random, rows: np.arange(rows) + 0.5,
    "hash": lambda random, rows: [random.bytes(8).hex() for _ in range(rows)],
}


@pytest.mark.parametrize("kind", [*IDS, "sparse"])
def test_an_id_hides_no_copies(kind, load):
    frame, random = copies(), np.random.default_rng(0)
    sparse = random.choice(10**9, len(frame), replace=False)
    with_id = frame.assign(ref=IDS[kind](random, len(frame)) if kind in IDS else sparse)
    dataset = load(with_id)
    assert dataset.chosen == chosen(with_id) == Chosen(drop=["ref"])
    assert dataset.fingerprint == load(frame).fingerprint
    assert dataset.groups.max() + 1 == len(frame) / 3


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("id", np.random.default_rng(0).random(1500)),
        ("ref", np.random.default_rng(0).permutation(1500) + 0.5),
        ("saved", 1.7e9 + np.random.default_rng(0).random(1500) * 1e6),
        ("ref", [f"claim number {n} of the file" for n in range(1500)]),
    ],
)
def test_an_id_with_fractions_or_words_hides_no_copies(name, values, load):
    dataset = load(copies().assign(**{name: values}))
    assert dataset.chosen == Chosen(drop=[name])
    assert dataset.groups.max() + 1 == 500


def test_a_measurement_that_is_named_like_an_id_stays():
    frame = copies().drop_duplicates()
    assert chosen(frame.assign(NO=np.random.default_rng(0).random(500))) == NOTHING


@pytest.mark.parametrize(
    ("name", "rows", "high", "low"),
    [("income", 3000, 1, 0), ("x", 3000, 0.95, 0.002), ("x", 50_000, 0.995, 0.001)],
)
def test_a_file_may_be_sorted_by_a_strong_feature(name, rows, high, low):
    random = np.random.default_rng(0)
    values = np.sort(random.integers(10**4, 10**7, rows))
    labels = (random.random(rows) < np.where(values > 9.52e6, high, low)).astype(int)
    assert chosen(with_signal(labels, random, **{name: values})) == NOTHING


@pytest.mark.parametrize(
    ("values", "each", "high"), [(200, 250, 0.8), (50, 100, 0.7), (50, 100, 0.9)]
)
def test_many_rows_of_a_value_tell_a_strong_effect_from_an_entity(values, each, high):
    random = np.random.default_rng(0)
    codes = random.integers(values, size=values * each)
    for chances, expected in [((high, 0.005), None), ((0.99, 0), "kind")]:
        labels = random.random(len(codes)) < np.where(codes < 0.1 * values, *chances)
        frame = with_signal(labels.astype(int), random, kind=as_text(codes))
        assert chosen(frame) == Chosen(group=expected)


@pytest.mark.parametrize(
    ("words", "telling", "letters"),
    [(5, " refund", string.digits), (30, "", string.digits), (5, "", "abdefghijk")],
)
def test_prose_stays_a_feature_and_its_repeats_stay_together(words, telling, letters, load):
    frame, random = entities(), np.random.default_rng(0)
    texts = np.array([" ".join(as_text(row)) for row in random.integers(300, size=(600, words))])
    texts = np.char.translate(texts, str.maketrans(string.digits, letters))
    frame["holder"] = texts[frame.holder] + np.where(frame.outcome, telling, "")
    dataset = load(frame)
    assert dataset.chosen == Chosen(together=["holder"])
    assert (names(dataset), dataset.groups.max() + 1) == (["a", "b", "holder"], 600)
    assert load(frame, planned={"chosen": dataset.chosen}).fingerprint == dataset.fingerprint
    assert load(frame, equal_rows="separate").groups.max() + 1 == len(frame)


def test_a_text_that_is_the_only_feature_stays(load):
    frame = entities()
    dataset = load(frame.assign(holder=as_addresses(frame.holder))[["holder", "outcome"]])
    assert (names(dataset), dataset.groups.max() + 1) == (["holder"], 600)


def test_a_sparse_id_hides_no_copies_of_a_few_rows():
    once = copies(count=1500).drop_duplicates()
    ids = np.random.default_rng(0).choice(10**8, 1650, replace=False)
    assert chosen(pd.concat([once, once[:150]]).assign(ref=ids)) == Chosen(drop=["ref"])


def test_one_long_burst_makes_a_time_and_a_lasting_change_does_not():
    def during(first, last):
        return lambda dates, _: np.where((age(dates) > first) & (age(dates) < last), 0, -4)

    assert chosen(with_effect(0, ROWS, days, during(-0.6, 0.6))) == Chosen(time="value")
    assert chosen(with_effect(0, ROWS, days, during(0.6, 9))) == NOTHING


def test_the_moment_of_saving_hides_no_copies():
    saved = pd.date_range("2024-01-01", periods=1500, freq="min")
    assert chosen(copies().assign(saved=saved)) == Chosen(drop=["saved"])


@pytest.mark.parametrize("kind", IDS)
def test_an_id_is_no_feature_even_if_it_was_given_out_by_class(kind):
    frame = copies().drop_duplicates().sort_values("outcome")
    ids = IDS[kind](np.random.default_rng(0), len(frame))
    assert chosen(frame.assign(ref=ids)) == Chosen(drop=["ref"])
    if kind != "sorted with gaps":
        by_class = frame.assign(ref=sorted(ids)).sample(frac=1, random_state=0)
        assert chosen(by_class) == Chosen(drop=["ref"])


def test_ids_beyond_the_limit_on_categories_are_left_out():
    random, rows = np.random.default_rng(0), 100_500
    frame = with_signal(random.integers(2, size=rows), random, ref=as_text(range(rows)))
    assert chosen(frame) == Chosen(drop=["ref"])


@pytest.mark.parametrize(
    "kind",
    [
        {},
        {"bad": 0.95},
        {"bad": 0.15},
        {"classes": 3},
        {"periods": 400, "length": 1},
        {"periods": 300, "length": 1, "bad": 0.95},
        {"periods": 24, "length": 30},
        {"periods": 200, "length": 60, "unit": "min"},
    ],
    ids=str,
)
def test_a_date_with_bursts_becomes_the_time(kind, load):
    frame = bad_periods(**kind).sample(frac=1, random_state=0)
    dataset = load(frame)
    assert dataset.chosen == chosen(frame) == Chosen(time="placed", drop=["batch"])
    assert dataset.fingerprint == load(frame, time="placed", drop=["batch"]).fingerprint
    assert dataset.notes[0].startswith("'placed' is the 'time'")
    assert chosen(frame.drop(columns="batch")) == Chosen(time="placed")


NUMERIC_TIMES = {
    "seconds": ("x", lambda day, part: 1641168000 + day * 86400),
    "moments": ("x", lambda day, part: 1641168000 + ((day + part) * 86400).astype(int)),
    "fractions": ("x", lambda day, part: 1641168000 + (day + part) * 86400),
    "milliseconds": ("x", lambda day, part: (1641168000 + day * 86400) * 1000),
    "digits": ("x", lambda day, part: as_dates(day).strftime("%Y%m%d").astype(int)),
    "sheet days": ("x", lambda day, part: 44564 + day),
    "sheet moments": ("x", lambda day, part: 44564 + day + part),
    "days": ("day", lambda day, part: day),
    "days with fractions": ("Time", lambda day, part: day + part),
    "weeks": ("week_no", lambda day, part: day // 7),
}


@pytest.mark.parametrize("kind", NUMERIC_TIMES)
def test_a_time_that_is_stored_as_numbers_is_found(kind, load):
    dated = bad_periods(rows=ROWS).drop(columns="batch").sample(frac=1, random_state=0)
    day, (name, spelling) = (dated.placed - dated.placed.min()).dt.days, NUMERIC_TIMES[kind]
    dated[name] = spelling(day.to_numpy(), np.random.default_rng(0).random(ROWS))
    frame = dated.drop(columns="placed")
    dataset = load(frame)
    assert dataset.chosen == chosen(frame) == Chosen(time=name)
    assert dataset.fingerprint == load(frame, time=name).fingerprint
    assert chosen(dated) == Chosen(time="placed", drop=[name])


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("age", np.arange(18, 90)),
        ("dose", np.arange(400) * 2.5),
        ("zip", np.arange(43_000, 46_000, 7)),
        ("salary", np.arange(44_000, 44_400)),
        ("days_since_order", np.arange(400)),
        ("response_time", np.arange(400)),
        ("week", np.arange(1, 53)),
    ],
)
def test_a_measurement_with_a_wiggly_effect_is_no_time(name, values):
    def wiggly(drawn, _):
        return 2 * np.sin(40 * np.searchsorted(values, drawn) / len(values)) - 3

    frame = with_effect(0, ROWS, lambda random: random.choice(values, ROWS), wiggly)
    assert chosen(frame.rename(columns={"value": name})) == NOTHING


@pytest.mark.parametrize(("first", "length"), [(0, 730), (0, 1095), (180, 550), (330, 770)])
def test_a_month_that_is_bad_each_year_is_no_burst_and_one_bad_month_is(first, length):
    def dates(random):
        return as_dates(random.integers(first, first + length, 8000))

    each = with_effect(0, 8000, dates, lambda v, _: 3.0 * (v.month == 12) - 3.9)
    once = with_effect(0, 8000, dates, lambda v, _: 3.5 * (v.strftime("%y%m") == "2303") - 3.9)
    assert (chosen(each), chosen(once)) == (NOTHING, Chosen(time="value"))


def test_two_dates_with_bursts_are_refused_unless_one_rounds_the_other(refusal):
    frame = bad_periods().drop(columns="batch")
    delay = pd.to_timedelta(np.random.default_rng(0).integers(3, size=len(frame)), unit="D")
    assert "time: each of 'placed', 'sent'" in refusal(frame.assign(sent=frame.placed + delay))
    week = frame.placed.dt.to_period("W").dt.start_time
    assert chosen(frame.assign(week=week)) == Chosen(time="placed", drop=["week"])


def days(random):
    return as_dates(random.integers(0, 20_000, ROWS))


def age(dates):
    return (dates - dates.mean()).days.to_numpy() / 5000


def effects(spread, count, offset=-2.5):
    return lambda values, random: (
        offset + spread * random.normal(size=count)[pd.factorize(np.array(values))[0]]
    )


HARMLESS = {
    "a partial effect": (lambda r: as_text(r.integers(300, size=ROWS)), effects(1.5, 300)),
    "a partial effect of numbers": (lambda r: r.integers(300, size=ROWS), effects(1.5, 300)),
    "a few telling categories": (lambda r: as_text(r.integers(20, size=ROWS)), effects(30, 20)),
    "a telling measurement": (lambda r: r.integers(200, size=ROWS), lambda v, r: (v - 170) / 2),
    "a telling band": (lambda r: r.integers(200, size=ROWS), lambda v, r: 10 - abs(v - 90)),
    "a code for a class": (
        lambda r: np.where(r.random(ROWS) < 0.1, 999, r.integers(100, size=ROWS)),
        lambda v, r: np.where(v == 999, 9, -9),
    ),
    "distinct amounts": (lambda r: r.choice(10**7, ROWS, replace=False), lambda v, r: 0 * v - 2),
    "close amounts": (lambda r: r.choice(9000, ROWS, replace=False), lambda v, r: v / 3000 - 4),
    "ranks": (lambda r: r.permutation(ROWS), lambda v, r: v / 1000 - 4),
    "sorted amounts": (
        lambda r: np.sort(r.choice(10**6, ROWS, replace=False)),
        lambda v, r: v / 3e5 - 4,
    ),
    "a smooth date": (days, lambda v, r: 1.5 * age(v) - 3),
    "a steep date": (days, lambda v, r: 20 * age(v) - 30),
    "both ends of a date": (days, lambda v, r: 2 * age(v) ** 2 - 7),
    "the middle of a date": (days, lambda v, r: -2 * age(v) ** 2),
    "weekends": (
        lambda r: as_dates(r.integers(0, 200, ROWS)),
        lambda v, r: 3.0 * (v.day_of_week > 4) - 4,
    ),
    "nights": (lambda r: as_dates(r.random(ROWS) * 30), lambda v, r: 3.0 * (v.hour < 5) - 4),
    "seasons": (
        lambda r: as_dates(r.integers(0, 3000, ROWS)),
        lambda v, r: 3.0 * (v.month > 10) - 4,
    ),
}


@pytest.mark.parametrize("kind", HARMLESS)
def test_a_real_effect_stays_a_feature(kind):
    for seed in range(5):
        assert chosen(with_effect(seed, ROWS, *HARMLESS[kind])) == NOTHING


def test_the_date_of_a_shop_with_an_effect_is_no_time():
    frame = with_effect(0, ROWS, lambda r: r.integers(150, size=ROWS), effects(1.5, 150))
    opened = as_dates(np.random.default_rng(0).integers(0, 3000, 150)[frame.value])
    assert chosen(frame.assign(opened=opened)) == NOTHING


@pytest.mark.parametrize("seed", range(60))
def test_nothing_is_chosen_where_the_labels_are_noise(seed):
    random = np.random.default_rng(seed)
    rows, rare = int(10 ** random.uniform(1.5, 3.7)), 10 ** random.uniform(-2, -0.4)
    labels = (random.random(rows) < rare) * random.integers(1, 2 + seed % 3, rows)
    labels[:2] = 0, 1
    frame = with_signal(
        labels,
        random,
        shop=as_text(random.integers(rows // random.integers(2, 20) + 1, size=rows)),
        customer=random.zipf(1.3, rows) % 10**6,
        count=random.poisson(random.uniform(1, 300), rows),
        amount=random.lognormal(random.uniform(3, 12), 1, rows).astype(int),
        day=as_dates(np.sort(random.integers(0, random.integers(5, 2000), rows))),
        moment=as_dates(random.random(rows) * 400),
        stamp=1.7e9 + random.random(rows) * 10 ** random.uniform(4, 8),
        week=random.integers(random.integers(60, 300), size=rows),
        address=as_addresses(random.integers(rows // 3, size=rows)),
    )
    copied = frame.sample(frac=2, replace=True, random_state=seed)
    assert chosen(frame) == chosen(pd.concat([frame, copied])) == NOTHING


def test_nothing_is_chosen_in_real_tables(shared_data):
    targets = {"hypothyroid.csv": "diagnosis", "fars.parquet": "INJURY_SEVERITY"}
    targets |= {"birds.csv.gz": "effect", "newsgroups6.parquet": "group"}
    paths = [*(shared_data / "tables").iterdir(), shared_data / "wang/newsgroups6.parquet"]
    entries = [{"path": path, "target": targets.get(path.name)} for path in paths]
    entries += [{"path": path, "target": "label"} for path in shared_data.glob("suite/*.parquet")]
    for path in shared_data.glob("sadouk/*.csv"):
        entries.append({"data": pd.read_csv(path, header=None, skiprows=1), "target": "0"})
    assert len(entries) > 40
    found = {
        str(e.get("path", at)): load_dataset(DatasetSpec(**e)).chosen
        for at, e in enumerate(entries)
    }
    assert {name: roles for name, roles in found.items() if roles != NOTHING} == {}


def test_none_and_types_undo_a_choice(load):
    assert "holder" in names(load(entities(), group="none"))
    assert "holder" in names(load(entities(), types={"Holder": "category"}))
    assert names(load(bad_periods(), time="None"))[2:] == ["placed", "batch"]
    assert names(load(bad_periods(), types={"placed": "date"}))[2:] == ["placed", "batch"]
    assert "ref" in names(load(copies().assign(ref=range(1500)), types={"ref": "number"}))
    with pytest.raises(InputError, match="'gap' needs 'time'"):
        load(bad_periods(), time="none", gap="1d")


def test_a_column_called_none_can_be_named(load):
    frame = entities().rename(columns={"holder": "none"})
    assert load(frame, group="none").groups.max() + 1 == 600
    assert load(frame, time="none").times.max() == 599


def test_the_labels_of_a_test_file_choose_nothing(load, tmp_path):
    telling = entities()
    noise = telling.assign(outcome=np.random.default_rng(0).permutation(telling.outcome))
    for training, test, expected in [(noise[:300], telling, None), (telling, noise, "holder")]:
        test.assign(holder=test.holder + 600).to_csv(tmp_path / "test.csv", index=False)
        assert load(training, test_path=tmp_path / "test.csv").chosen.group == expected


def test_rows_with_no_chosen_time_are_left_out(load):
    frame = bad_periods()
    frame.loc[[5, 70], "placed"], frame.loc[9, "outcome"] = None, None
    dataset = load(frame)
    assert "Left out 2 rows with no time (first in line 7)." in dataset.notes
    assert dataset.origins[:, 1].tolist() == frame.dropna().index.tolist()
    assert dataset.fingerprint == load(frame.dropna()).fingerprint


def test_a_chosen_time_that_a_whole_class_lacks_is_refused_with_the_way_out(refusal):
    frame = bad_periods()
    frame.loc[5, "placed"], frame.loc[5, "outcome"] = None, 2
    assert "has no time in 1 row" in refusal(frame)
    assert "set 'time: none'" in refusal(frame)


@pytest.mark.parametrize(
    ("frame", "expected"),
    [
        (bad_periods(), (None, "placed", ("batch", "ref"))),
        (bad_periods().assign(placed=lambda f: f.placed[1:]), (None, None, ("batch", "ref"))),
        (entities(), ("holder", None, ("ref",))),
    ],
)
def test_a_starter_study_states_what_was_chosen(frame, expected, load, tmp_path):
    dataset = load(frame.assign(ref=range(len(frame))))
    spec, path = DatasetSpec(path=tmp_path / "data.csv", target="outcome"), tmp_path / "study.yaml"
    path.write_text(starter_study(spec, dataset, tmp_path))
    (entry,) = read_study(path).datasets
    assert (entry.group, entry.time, tuple(sorted(entry.drop))) == expected
    assert load_dataset(entry).fingerprint == dataset.fingerprint
