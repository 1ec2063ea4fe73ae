"""Who gets the time in a race for one model."""

import math
import time
from dataclasses import replace

import numpy as np
import pytest

from inline import InlineEngine, run_inline
from running.racing import MEMBERS, planned, study, table
from skewtune.engine.messages import Capacity
from skewtune.running import closing, scheduler
from skewtune.running.race import Race
from skewtune.store.directory import StudyDirectory
from skewtune_trainables.round.training import run_round


class ManyWorkers(InlineEngine):
    """It notes each job, and how many there were to do whenever it did one."""

    def __init__(self, workers, **keys):
        super().__init__(**keys)
        self.reports, self.sent, self.busy = [Capacity(workers, window=workers)], [], []

    def send(self, job):
        self.sent.append(job)
        super().send(job)

    def do(self, job):
        self.busy.append(1 + len(self.jobs))
        return super().do(job)


def interrupted(out, engine, *parts, **keys):
    with pytest.raises(KeyboardInterrupt):
        run_inline(study(*parts, time_limit=600, **keys), out, engine=engine)
    return StudyDirectory(out)


def test_defaults_come_first_and_sixteen_workers_never_wait(tmp_path):
    engine = ManyWorkers(16, backwards=True, rounds=8)
    directory = interrupted(tmp_path / "out", engine)
    assert engine.busy == [16] * 8
    for job, method in zip(engine.sent[:2], directory.manifest.datasets[0].methods, strict=False):
        (trial,) = job.round.trials
        assert (job.search.method, trial.number) == (method.name, 0)
        assert method.portfolio[0].items() <= trial.params.items()
    assert all(job.round.seconds < 600 for job in engine.sent)
    numbers = [(job.search, job.round.trials[0].number) for job in engine.sent]
    assert len(set(numbers)) == len(numbers)


def test_a_race_fills_the_gaps_that_an_interruption_left(tmp_path):
    out = tmp_path / "out"
    directory = interrupted(out, ManyWorkers(4, backwards=True, rounds=2), trials=4)
    run_inline(study(time_limit=600, trials=4), out, engine=ManyWorkers(3))
    for name in ("linear", "lightgbm"):
        search = directory.manifest.datasets[0].exported_search(name)
        assert directory.round_starts(search) == [0, 1, 2, 3]


def test_the_search_that_the_blend_leans_on_gets_the_next_round(tmp_path):
    rows = table().assign(y=lambda t: 1 * (t["a"].abs() > 1.3))
    line = MEMBERS[0] | {"params": MEMBERS[0]["params"] | {"encoding": "standard"}}
    methods = [line, *MEMBERS[1:]]
    race = Race(interrupted(tmp_path / "out", ManyWorkers(1, rounds=2), rows, methods=methods))
    for search in race.searches():
        race.seconds[search].measured, search.seconds = race.seconds[search].planned, 10
    assert race.take(math.inf).search.plan.name == "lightgbm"
    race.entries["toy", "lightgbm"][0].seconds = 200
    assert race.take(math.inf).search.plan.name == "linear"


def test_short_of_time_lightgbm_goes_first_and_a_last_round_is_cut_short(tmp_path):
    race = Race(interrupted(tmp_path / "first", ManyWorkers(1, rounds=0)))
    assert race.take(0.05).search.plan.name == "lightgbm"
    race = Race(interrupted(tmp_path / "last", ManyWorkers(1, rounds=2)))
    for search in race.searches():
        race.seconds[search].measured = 1000
    last = race.take(5)
    assert last.search.plan.name == "lightgbm"
    assert 3 < race.seconds_for(last, 5, workers=1) < 5
    assert race.take(0.5) is None


def test_inner_folds_and_the_first_steps_of_boosting_follow_the_limit():
    def plan(limit, **keys):
        manifest = planned(methods="best", time_limit=limit, **keys).manifest
        boosting = next(m for m in manifest.datasets[0].methods if m.name == "lightgbm")
        return manifest.settings.evaluation.inner_folds, boosting

    folds, ample = plan(600)
    assert folds == 5
    folds, short = plan(ample.trial_seconds / 2)
    assert folds == 3
    assert short.portfolio[0]["shrinkage"] > 1.5 * ample.portfolio[0]["shrinkage"]
    assert plan(ample.trial_seconds / 10)[0] == 1
    assert plan(ample.trial_seconds / 10, evaluation={"inner_folds": 4})[0] == 4


def test_an_anchor_that_is_short_of_time_trains_its_folds_at_once_to_the_same_result(tmp_path):
    engine = ManyWorkers(2, rounds=0)
    race = Race(interrupted(tmp_path / "out", engine))
    (job,) = (job for job in engine.sent if job.search.method == "lightgbm")
    anchor = race.take(0.05)
    assert job.round.threads == 1
    assert race.is_starved(anchor, 0.001)

    (one, alone), (several, together) = (
        run_round(replace(job.round, threads=threads), job.rows) for threads in (1, 3)
    )
    assert several.trials[0].curves == one.trials[0].curves
    np.testing.assert_array_equal(together.out_of_fold, alone.out_of_fold)


@pytest.mark.parametrize(("workers", "threads"), [(1, 1), (2, 2), (4, 5), (64, 5)])
def test_an_anchor_takes_no_cores_that_the_study_was_not_given(monkeypatch, workers, threads):
    monkeypatch.setattr(scheduler, "usable_cores", lambda: 4)
    assert scheduler._threads(5, workers) == threads


def test_a_member_begins_only_if_its_results_leave_the_anchor_its_time(tmp_path, monkeypatch):
    race = Race(interrupted(tmp_path / "out", ManyWorkers(1, rounds=0)))
    monkeypatch.setattr(race, "_result_seconds", lambda dataset: 10)
    seconds = {"lightgbm": 1000, "linear": 1}
    monkeypatch.setattr(race, "_paced", lambda round_, pace: seconds[round_.search.plan.name])
    anchor = race.take(50)
    anchor.due = time.monotonic() + 45
    assert (anchor.search.plan.name, race.added_closing_seconds) == ("lightgbm", 0)
    taken = race.take(50)
    assert taken is None or taken.search.plan.name == "lightgbm"
    assert race.take(100).search.plan.name == "linear"
    assert race.added_closing_seconds == 10


def test_the_anchors_of_two_data_sets_share_the_time(tmp_path):
    (dataset,) = study()["datasets"]
    datasets = [dataset, dataset | {"name": "other"}]
    race = Race(interrupted(tmp_path / "out", ManyWorkers(1, rounds=0), datasets=datasets))
    first = race.take(0.05)
    assert first.search.plan.name == "lightgbm"
    assert 20 < race.seconds_for(first, 100, workers=2) < 50


@pytest.mark.parametrize(
    ("methods", "limit", "slowness", "affords"),
    [
        ("best", 15, 1, False),
        ("best", 15, 0.6, True),
        ("best", 60, 1, True),
        ("linear", 5, 3, True),
    ],
)
def test_a_short_race_leaves_its_database_to_ui(monkeypatch, methods, limit, slowness, affords):
    monkeypatch.setattr(closing, "slowness", lambda: slowness)
    assert closing.affords_own_database(planned(methods=methods, time_limit=limit), 1) is affords
