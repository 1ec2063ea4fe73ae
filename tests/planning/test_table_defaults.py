"""The default study of a large table is fitted to what it costs."""

import numpy as np
import pytest

from skewtune.planning import budget
from skewtune.planning.plan import plan_study
from skewtune.planning.preview import preview
from skewtune.planning.source import read_study
from skewtune.planning.subsampling import most_of_a_class
from skewtune_trainables.api import DataShape
from skewtune_trainables.methods import DEFAULT_METHODS


def planned(tmp_path, rows, classes, **keys):
    random = np.random.default_rng(0)
    labels = np.append(np.arange(12 * classes) % classes, random.integers(classes // 2, size=rows))
    np.savez(tmp_path / "table.npz", X=random.normal(size=(len(labels), 10)), y=labels)
    return plan_study(read_study(tmp_path / "table.npz", None, **keys))


@pytest.mark.parametrize(("rows", "classes"), [(4000, 200), (50_000, 200), (60_000, 2)])
def test_the_default_study_keeps_to_the_budget_and_says_so(tmp_path, rows, classes):
    shown = preview(planned(tmp_path, rows, classes), workers=1)
    (dataset,) = shown.datasets
    assert shown.estimated_seconds < budget.TABLE_SECONDS + 40  # for the start and the tracking
    assert {method.trials for method in dataset.methods} == {shown.trials}
    assert (shown.trials < 32) == any(f"'trials: {shown.trials}'" in n for n in dataset.notes)


@pytest.mark.parametrize(
    ("classes", "keys"), [(20, {}), (200, {"trials": 32}), (200, {"time_limit": "1h"})]
)
def test_a_small_table_and_a_stated_budget_stay_as_they_are(tmp_path, classes, keys):
    manifest = planned(tmp_path, 4000, classes, **keys).manifest
    assert manifest.trials == 32
    assert tuple(method.name for method in manifest.datasets[0].methods) == DEFAULT_METHODS


def test_a_longer_race_trains_on_more_rows():
    shape = DataShape("table", (792_000, 8000), 30)
    most = [most_of_a_class("auto", shape, seconds) for seconds in (0, 60, 120, 10**5)]
    assert most == [16_000, 16_000, 40_000, 232_000]
