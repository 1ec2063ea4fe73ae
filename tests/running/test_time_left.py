"""The time left, on a simulated clock with rounds whose true lengths are known."""

import heapq
import itertools
import random
import threading
from collections import deque

import pytest

from inline import InlineEngine, run_inline
from skewtune.engine.messages import Capacity, Report
from skewtune.planning.plan import plan_study
from skewtune.planning.source import read_study
from skewtune.running import display, heartbeat, scheduler
from skewtune.running.queue import RoundQueue
from skewtune.store.directory import StudyDirectory
from skewtune.store.watcher import Watcher
from skewtune_trainables.round.records import Curves, RoundRecord, TrialRecord
from toy import toy_study

EPOCHS = 20


def curves(epochs):
    return Curves(*[[0.5] * epochs] * 4, [[0.5, 0.5]] * epochs)


class Simulation(Watcher):
    """An engine and its clock. A config of a method takes so many `seconds`, give or take."""

    def __init__(self, workers, seconds, reports_epochs, import_seconds=0):
        self.workers, self.seconds, self.reports_epochs = workers, seconds, reports_epochs
        self.import_seconds = import_seconds
        self.now, self.running, self.waiting, self.estimates = 0.0, 0, deque(), []
        self.order, self.luck = itertools.count(1), random.Random(0)
        self.events = [(0.0, 0, Capacity(workers, 2 * workers))]

    def monotonic(self):
        return self.now

    def while_busy(self, listener):
        pass

    def send(self, job):
        self.waiting.append(job)

    def receive(self, timeout):
        while self.waiting and self.running < self.workers:
            self.start(self.waiting.popleft())
        if self.events[0][0] > self.now + 10 * timeout:
            self.now += 10 * timeout
            return None
        self.now, _, report = heapq.heappop(self.events)
        self.running -= isinstance(report, Report) and report.state == "done"
        return report

    def start(self, job):
        self.running += 1
        params = {trial.number: trial.params for trial in job.round.trials}
        seconds = len(params) * self.seconds[job.search.method] * self.luck.uniform(0.8, 1.2)
        reports = [(0, Report(job.attempt, "running"))]
        for epoch in range(1, EPOCHS) if self.reports_epochs else ():
            so_far = (TrialRecord(n, p, "running", None, curves(epoch)) for n, p in params.items())
            live = RoundRecord(attempt="", started_ms=0, trials=tuple(so_far))
            reports.append((epoch / EPOCHS, Report(job.attempt, "running", record=live)))
        trials = tuple(TrialRecord(n, p, "complete", 1, curves(EPOCHS)) for n, p in params.items())
        times = {"started_ms": 0, "ended_ms": 0, "seconds": seconds}
        rest = {"device": "cpu", "winner": min(params), "validation": {}, "notes": ()}
        record = RoundRecord(attempt="", trials=trials, **times, **rest)
        for share, report in [*reports, (1, Report(job.attempt, "done", record=record))]:
            began = max(self.now, self.import_seconds) if share else self.now
            heapq.heappush(self.events, (began + share * seconds, next(self.order), report))

    def status_changed(self, status):
        if status.seconds_left is not None:
            self.estimates.append((self.now, status.seconds_left))


@pytest.fixture
def simulate(tmp_path, monkeypatch):
    def run(workers, seconds, planned, reports_epochs=True, import_seconds=0, **keys):
        """Gives each moment's share of the study's time, its estimate, and the true time left."""
        keys = {"methods": list(seconds), "pruning": False, "sampler": "random"} | keys
        plan = plan_study(read_study(toy_study(tmp_path, params={"epochs": EPOCHS}, **keys)))
        [dataset] = plan.manifest.datasets
        methods = [m.model_copy(update={"trial_seconds": planned[m.name]}) for m in dataset.methods]
        dataset = dataset.model_copy(update={"methods": tuple(methods)})
        directory = StudyDirectory(tmp_path / "out")
        directory.write_manifest(plan.manifest.model_copy(update={"datasets": (dataset,)}))
        directory.keep_splits(dataset.name, plan.splits[dataset.name])
        monkeypatch.setattr(directory, "write_status", lambda status: None)
        world = Simulation(workers, seconds, reports_epochs, import_seconds)
        monkeypatch.setattr(scheduler, "time", world)
        queue = RoundQueue(directory, by_the_clock=False)
        scheduler.Scheduler(plan, directory, queue, [world]).run(world, deadline=float("inf"))
        return [(now / world.now, left, world.now - now) for now, left in world.estimates]

    return run


HOLDOUT = {"test": "holdout", "inner_folds": 1}
MIXED = {"plain": 2, "smote": 30}


@pytest.mark.parametrize(
    ("workers", "seconds", "planned", "keys"),
    [
        pytest.param(2, MIXED, MIXED, {"trials": 24}, id="as planned"),
        pytest.param(2, MIXED, {"plain": 0.1, "smote": 1.5}, {"trials": 24}, id="a slow machine"),
        pytest.param(4, MIXED, {"plain": 10, "smote": 5}, {"trials": 24}, id="a wrong plan"),
        pytest.param(64, MIXED, MIXED, {"trials": 48, "evaluation": HOLDOUT}, id="one chain"),
        pytest.param(
            16, {"plain": 40}, {"plain": 8}, {"trials": 4, "evaluation": HOLDOUT}, id="one round"
        ),
    ],
)
def test_the_time_left_is_within_a_factor_of_two(simulate, workers, seconds, planned, keys):
    moments = simulate(workers, seconds, planned, **keys)
    ratios = [left / true for share, left, true in moments if share > 0.1 and true > 5]
    assert len(ratios) > 20
    assert 0.5 < min(ratios) <= max(ratios) < 2


@pytest.mark.parametrize("import_seconds", [2, 3, 4, 5])
def test_a_new_workers_imports_are_not_taken_for_the_pace_of_training(simulate, import_seconds):
    quick = {"plain": 0.5}
    moments = simulate(2, quick, quick, import_seconds=import_seconds, trials=32)
    assert max(left / true for _, left, true in moments if true > 5) < 2


def test_a_silent_round_that_overruns_does_not_count_down_to_nothing(simulate):
    moments = simulate(2, {"plain": 40}, {"plain": 1}, False, trials=4, evaluation=HOLDOUT)
    assert all(0.5 < left / true < 2 for share, left, true in moments if 0.4 < share < 0.6)
    assert min(left for share, left, _ in moments if 0.2 < share < 1) > 20


def test_the_inline_engine_gives_estimates_from_within_a_round(tmp_path, monkeypatch):
    class Estimates(list, Watcher):
        def status_changed(self, status):
            self.append((status.trials_done, status.seconds_left))

    monkeypatch.setattr(scheduler, "STATUS_SECONDS", 0)
    study = toy_study(tmp_path, methods=["plain"], trials=1, evaluation=HOLDOUT)
    run_inline(study, tmp_path / "out", watchers=[seen := Estimates()])
    assert sum(done == 0 and bool(left) for done, left in seen) >= study["params"]["epochs"]
    assert seen[-1] == (1, 0)


def test_the_display_goes_on_while_the_study_is_busy(tmp_path, monkeypatch):
    lines, enough = [], threading.Event()

    class Stuck(InlineEngine):
        def receive(self, timeout):
            assert enough.wait(60)
            return super().receive(timeout)

    def say(self, line, style=""):
        lines.append(line)
        if sum("starting workers" in line for line in lines) == 3:
            enough.set()

    monkeypatch.setattr(display, "REDRAW_SECONDS", 0.01)
    monkeypatch.setattr(display, "PLAIN_LINE_SECONDS", 0)
    monkeypatch.setattr(display.Display, "_say", say)
    study = toy_study(tmp_path, methods=["plain"], trials=1, evaluation=HOLDOUT)
    shown = display.Display(StudyDirectory(tmp_path / "out"))
    assert run_inline(study, tmp_path / "out", engine=Stuck(), watchers=[shown]).state == "finished"
    assert lines[2].startswith("0/1 trials, starting workers (")


def test_only_a_slow_step_is_announced(monkeypatch, capsys):
    with heartbeat.announced("Quick"):
        pass
    monkeypatch.setattr(heartbeat, "QUIET_SECONDS", 0)
    said = threading.Event()
    monkeypatch.setattr(heartbeat, "spoken", lambda seconds: said.set() or "9 s")
    with heartbeat.announced("Reading"):
        assert said.wait(60)
    assert capsys.readouterr() == ("", "Reading: 9 s so far\n")


def test_watchers_make_way_only_while_reports_pile_up(tmp_path, monkeypatch):
    class Busy(Simulation):
        """Reading a report takes a tenth of a second, and a round has twenty."""

        def receive(self, timeout):
            now, report = self.now, super().receive(timeout)
            self.now = max(now, self.now) + 0.1 * bool(report)
            return report

        def make_way(self, is_behind):
            self.signals.append(is_behind)

    def signals(seconds):
        world = Busy(2, {"plain": seconds}, reports_epochs=True)
        world.signals = []
        monkeypatch.setattr(scheduler, "time", world)
        monkeypatch.setattr(scheduler, "BEHIND_SECONDS", 10)
        study = toy_study(tmp_path, methods=["plain"], trials=16, sampler="random")
        plan = plan_study(read_study(study))
        directory = StudyDirectory(tmp_path / f"out{seconds}")
        directory.write_manifest(plan.manifest)
        directory.keep_splits("toy", plan.splits["toy"])
        queue = RoundQueue(directory, by_the_clock=False)
        scheduler.Scheduler(plan, directory, queue, [world]).run(world, deadline=float("inf"))
        return world.signals

    assert signals(seconds=5) == []
    assert signals(seconds=0.01)[-2:] == [True, False]
