"""Ids, groups and times that the study does not name."""

import numpy as np
import pandas as pd
import pytest

from leaky_tables import as_dates, as_text, bad_periods, copies, entities, with_effect, with_signal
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


@pytest.mark.parametrize("spelling", [as_text, lambda n: n, lambda n: 10**9 + n * 7919 % 104729])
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
    assert "group: in each of 'holder', 'device'" in refusal(frame)
    assert chosen(frame, group="device") == chosen(frame, group="none") == NOTHING


IDS = {
    "counter": lambda random, rows: np.arange(rows),
    "shuffled": lambda random, rows: random.permutation(rows) + 1000,
    "sorted with gaps": lambda random, rows: random.integers(1, 500, rows).cumsum(),
    "shuffled with gaps": lambda random, rows: random.choice(5 * rows, rows, replace=False),
    "in tens": lambda random, rows: random.permutation(rows) * 10,
    "text": lambda random, rows: as_text(random.permutation(rows)),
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


def test_two_dates_with_bursts_are_refused_unless_one_rounds_the_other(refusal):
    frame = bad_periods().drop(columns="batch")
    delay = pd.to_timedelta(np.random.default_rng(0).integers(3, size=len(frame)), unit="D")
    assert "time: the labels come in bursts along each of 'placed', 'sent'" in refusal(
        frame.assign(sent=frame.placed + delay)
    )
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


def test_a_chosen_time_with_gaps_is_refused_with_the_way_out(refusal):
    frame = bad_periods()
    frame.loc[5, "placed"] = None
    assert "has no time in 1 row" in refusal(frame)
    assert "set 'time: none'" in refusal(frame)


@pytest.mark.parametrize(
    ("frame", "expected"),
    [
        (bad_periods(), (None, "placed", ("batch", "ref"))),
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
