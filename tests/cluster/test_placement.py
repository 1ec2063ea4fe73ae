"""What a study asks of a cluster of given nodes, beside given rivals."""

import random
from types import SimpleNamespace

import pytest

from skewtune.engine import placement, private_api, sharing, tuner
from skewtune.engine.messages import Broken, Capacity, Job, Needs
from skewtune.store.search import Search

CPU = {"CPU": 1.0}
SMALL = {"CPU": 1.0, "GPU": 0.25}


def demand(served=True, **resources):
    return resources, served


@pytest.fixture
def cluster(monkeypatch):
    state = SimpleNamespace(nodes=[{"CPU": 4}] * 2, rivals=[], launching=False, now=0.0)
    monkeypatch.setattr(placement, "_live_nodes", lambda: state.nodes)
    monkeypatch.setattr(placement, "time", SimpleNamespace(monotonic=lambda: state.now))
    monkeypatch.setattr(sharing.OtherStudies, "exchange", lambda self, own: state.rivals)
    monkeypatch.setattr(private_api, "autoscaler_is_adding_nodes", lambda: state.launching)
    monkeypatch.setattr(private_api, "autoscaler_can_provide", lambda bundle: False)
    return state


def test_auto_takes_gpus_once_a_node_has_them(cluster):
    place, auto = placement.Placement(embedded=False), Needs(1, 1, 0.25, gpu_optional=True)
    assert place.bundle(auto) == CPU
    cluster.nodes = [*cluster.nodes, {"CPU": 8, "GPU": 1}]
    place.capacity([], 0)
    assert place.bundle(auto) == SMALL
    assert place.capacity([SMALL] * 6, 4).workers == 4


def test_a_study_gives_way_to_a_rival_and_takes_what_it_leaves(cluster):
    place = placement.Placement(embedded=False)
    assert place.capacity([CPU] * 16, 8) == Capacity(workers=8, window=16)
    cluster.rivals = [demand(served=False, CPU=16)]
    assert (place.capacity([CPU] * 16, 8), place.most_actors) == (Capacity(4, window=4), 4)
    cluster.rivals = [demand(CPU=1)]
    assert place.capacity([CPU] * 4, 4) == Capacity(7, window=8)


def test_waiting_rounds_all_ask_for_nodes_only_while_an_autoscaler_adds_some(cluster):
    place = placement.Placement(embedded=False)
    assert place.surplus(waiting=500) == placement.SURPLUS
    cluster.launching = True
    assert place.surplus(waiting=500) >= 500
    assert placement.Placement(embedded=True).surplus(waiting=500) == 0


def test_the_fair_part_is_that_of_dealing_out_workers_one_by_one():
    luck = random.Random(0)
    for _ in range(300):
        workers, wants = (
            luck.randint(5, 60),
            [luck.randint(0, 30) for _ in range(luck.randint(0, 4))],
        )
        level = 0
        while level + 1 + sum(min(want, level + 1) for want in wants) <= workers:
            level += 1
        rivals = [{"CPU": want} for want in wants]
        assert sharing.fair_rounds({"CPU": workers}, CPU, rivals) == level


@pytest.mark.parametrize(
    ("launching", "seconds", "why"),
    [
        (False, placement.UNMET_SECONDS, "no autoscaler is adding a larger node"),
        (True, placement.LAUNCH_SECONDS, "added no larger node in 30 minutes"),
    ],
)
def test_a_round_that_fits_no_node_waits_only_so_long(cluster, launching, seconds, why):
    place, cluster.launching, cluster.now = placement.Placement(embedded=False), launching, seconds
    assert isinstance(place.capacity([{"CPU": 6}], 0), Capacity)
    cluster.now += 1
    report = place.capacity([{"CPU": 6}], 0)
    assert isinstance(report, Broken)
    assert report.cause.startswith("A round asks for 6 CPU, but nodes have at most 4 CPU")
    assert why in report.cause


@pytest.mark.parametrize(
    ("error", "state", "retries"),
    [("The actor's node has died.", "lost node", 32), ("It was killed.", "lost worker", 3)],
)
def test_a_round_is_not_blamed_for_lost_nodes(tmp_path, error, state, retries):
    reports, log = [], tmp_path / "error.txt"
    rounds = tuner.RoundCallback(None, reports.append, None, None)
    rounds.dispatcher.add(Job("attempt", Search("toy", "plain", "final"), *[None] * 4))
    rounds.dispatcher.next_job("a")
    trial = SimpleNamespace(trial_id="a", config={}, evaluated_params={}, error_file=log)
    trial.num_failures, trial.max_failures = 0, tuner.MOST_LOSSES
    trial.should_recover = lambda: trial.num_failures <= trial.max_failures
    while rounds.dispatcher.busy:
        rounds.dispatcher.start("a")
        trial.num_failures += 1
        log.write_text(f"Failure # 0\nIts node died.\nFailure # 1\n{error}\n")
        (rounds.on_trial_recover if trial.should_recover() else rounds.on_trial_error)(0, [], trial)
    assert [report.state for report in reports] == [state] * retries + ["failed"]
    assert reports[-1].cause == f"A round lost its worker {retries + 1} times: {error}"
