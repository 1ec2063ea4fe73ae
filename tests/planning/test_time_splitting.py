"""With `time`, nothing learns from the future."""

import io
import zipfile
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skewtune.cluster.payload import JobSettings, pack, unpack_plan
from skewtune.common.errors import InputError
from skewtune.planning.plan import plan_study
from skewtune.planning.source import read_study
from skewtune.planning.time_splitting import period_starts
from skewtune.store.splits import Splits
from toy import toy_study

DAY = 86400


def daily(days=120, per_day=4):
    """Each day's first row is rare. The file's order is not that of time."""
    rows = np.arange(days * per_day)
    table = pd.DataFrame({"day": rows // per_day, "a": np.sin(rows)})
    table["kind"] = np.where(rows % per_day, "common", "rare")
    return table.sample(frac=1, random_state=0, ignore_index=True)


def planned(folder, table, evaluation=None, **keys):
    study = toy_study(folder, table, evaluation=evaluation or {})
    study["datasets"][0] |= {"time": "day", **keys}
    plan = plan_study(read_study(study))
    return plan.splits["toy"], plan.manifest.datasets[0]


def span(splits, rows):
    return splits.row_times[rows].min(), splits.row_times[rows].max()


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 12), min_size=1), st.integers(1, 6), st.integers(1, 2))
def test_periods_start_at_distinct_times_after_the_lead(times, periods, lead):
    distinct = np.unique(times)
    starts = period_starts(np.array(times, float), periods, 0.5, lead)
    assert len(set(starts) & set(distinct[lead:])) == max(min(periods, len(distinct) - lead), 0)
    assert (np.diff(starts) > 0).all()


def test_nested_periods_share_the_later_half(tmp_path):
    splits, plan = planned(tmp_path, daily(), gap=2)
    tests = [span(splits, splits.test_rows(f"r1f{fold}")) for fold in (1, 2, 3)]
    assert tests == [(60, 79), (80, 99), (100, 119)]
    assert span(splits, splits.search_rows("r1f2")) == (0, 77)
    *inner, refit = splits.inner_folds("final")
    assert [span(splits, fold.train) for fold in inner] == [(0, 57), (0, 77), (0, 97)]
    assert [span(splits, fold.validation) for fold in inner] == tests
    assert (len(refit.train), len(refit.validation)) == (480 - 3 * 26, 0)
    unseen = splits.row_times[np.setdiff1d(splits.validation_rows("final"), refit.train)]
    assert set(unseen) == {*range(60, 67), *range(80, 87), *range(100, 107)}
    assert "Tests 240 rows from 60 to 119, in 3 periods." in plan.notes


@pytest.mark.parametrize("inner_folds", [1, 3])
@pytest.mark.parametrize(("mode", "tested"), [("nested", 240), ("holdout", 160), ("none", 0)])
def test_every_split_keeps_the_order_and_the_gap(tmp_path, mode, tested, inner_folds):
    table = daily()
    table["day"] = pd.Timestamp("2021-01-01") + pd.to_timedelta(table["day"], "D")
    evaluation = {"test": mode, "inner_folds": inner_folds, "repeats": 2}
    splits, plan = planned(tmp_path, table, evaluation, gap="7d")
    assert [fold.name for fold in plan.folds] == list(splits.by_fold)
    assert plan.exported_search("plain").fold == "final"
    assert sum(len(split.test) for split in splits.by_fold.values()) == 2 * tested
    for name, split in splits.by_fold.items():
        assert len(split.inner) == inner_folds + 1
        sides = [(f.train, f.validation) for f in split.inner[:-1]]
        for train, scored in sides + [(splits.search_rows(name), split.test)] * (name != "final"):
            assert span(splits, scored)[0] - span(splits, train)[1] == 8 * DAY
    stored = Splits.read(io.BytesIO(splits.to_bytes()))
    assert stored.to_bytes() == splits.to_bytes()
    assert stored.times.text(stored.row_times.max()) == "2021-04-30"


def test_a_submitted_study_keeps_its_times(tmp_path):
    study = toy_study(tmp_path, daily())
    study["datasets"][0] |= {"time": "day", "gap": 2}
    plan = plan_study(read_study(study))
    job = JobSettings(
        spec=plan.spec, manifest=plan.manifest, storage=None, tracking_uri=None, credentials={}
    )
    storage = SimpleNamespace(names=list)
    with zipfile.ZipFile(io.BytesIO(pack(job, plan, storage))) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    sent = unpack_plan(job, files, storage).splits["toy"]
    assert sent.row_times.tolist() == daily().day.tolist()
    assert sent.to_bytes() == plan.splits["toy"].to_bytes()


def test_a_given_test_set_must_come_later(tmp_path):
    table, path = daily(), tmp_path / "test.csv"
    table[table.day >= 100].to_csv(path, index=False)
    splits, _ = planned(tmp_path, table[table.day <= 100], test_path=str(path), gap=1)
    assert span(splits, splits.search_rows("r1f1")) == (0, 98)
    assert span(splits, splits.test_rows("r1f1")) == (100, 119)
    assert list(splits.by_fold) == ["r1f1"]  # The export is the model that was tested.
    with pytest.raises(InputError, match="starts at 100, before the training rows end at 101"):
        planned(tmp_path, table[table.day <= 101], test_path=str(path))


def test_only_new_groups_are_scored(tmp_path):
    table = daily()
    splits, plan = planned(tmp_path, table.assign(who=table.day // 7), group="who")
    for name, split in splits.by_fold.items():
        sides = [(f.train, f.validation) for f in split.inner]
        for train, scored in [*sides, (splits.search_rows(name), split.test)]:
            assert not set(splits.groups[train]) & set(splits.groups[scored])
    assert "Left out 48 test rows whose group also has training rows." in plan.notes
    with pytest.raises(InputError, match=r"no test rows\. Only groups that are new"):
        planned(tmp_path, table.assign(who=table.day % 7), group="who")


def test_a_period_may_lack_the_rare_class(tmp_path):
    table = daily()
    table.loc[table.day.between(80, 99), "kind"] = "common"
    _, plan = planned(tmp_path, table)
    assert "The test period from 80 to 99 has no row of class 'rare', so" in plan.notes[-1]


def test_a_burst_of_rare_rows_is_split_in_its_middle(tmp_path):
    table = daily()
    table.loc[table.day >= 12, "kind"] = "common"
    splits, _ = planned(tmp_path, table, {"test": "none"})
    folds = splits.inner_folds("final")[:-1]
    assert [span(splits, fold.validation) for fold in folds] == [(6, 7), (8, 9), (10, 119)]


@pytest.mark.parametrize(
    ("rare_days", "days", "keys", "cause"),
    [
        (range(50), 120, {}, "test rows from 60 to 119 hold no row of class 'rare'"),
        (range(70, 120), 120, {}, "training rows from 0 to 59 hold no row of class 'rare'"),
        ([5, 100], 120, {}, "from 0 to 59 cannot be split.* 1 row at 1 distinct time"),
        (range(4), 4, {}, "only 4 distinct times, and a 'nested' evaluation needs 5"),
        (range(120), 120, {"gap": 500}, "no training rows. Shorten 'gap'"),
    ],
)
def test_what_cannot_be_split_is_refused_with_the_cause(tmp_path, rare_days, days, keys, cause):
    table = daily(days)
    table.loc[~table.day.isin(rare_days), "kind"] = "common"
    with pytest.raises(InputError, match=cause):
        planned(tmp_path, table, **keys)
