import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skewtune.running.proposals import Observation, Proposer
from skewtune.running.search import unfinished_rounds, waves
from skewtune.spec.settings import StudyParams as Params
from skewtune_trainables.methods import SETTINGS

SPACE = Params(
    tau={"low": 0.5, "high": "auto", "log": True},
    lr={"low": 1e-5, "high": 1.0, "log": True},
    loss={"choices": ["l2", "hinge", "mfe"]},
    hidden={"choices": [[], [8, 4]]},
    epochs=5,
)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.integers(1, 200), st.integers(1, 16), st.integers(1, 9), st.integers(1, 50))
def test_waves_hold_each_trial_once_and_more_trials_move_no_border(trials, size, width, more):
    rounds = [numbers for wave in waves(trials, size, width) for numbers in wave]
    assert [n for numbers in rounds for n in numbers] == list(range(trials))
    longer = [numbers for wave in waves(trials + more, size, width) for numbers in wave]
    assert longer[: len(rounds) - 1] == rounds[:-1]


def test_a_round_cut_short_is_topped_up():
    assert unfinished_rounds([range(4), range(4, 8)], set(range(6))) == [range(6, 8)]


def test_proposals_lie_in_the_space():
    proposals = Proposer(SPACE, SETTINGS, [100, 10]).propose([], 60, seed=0)
    assert {p["loss"] for p in proposals} == {"l2", "hinge", "mfe"}
    assert {tuple(p["hidden"]) for p in proposals} == {(), (8, 4)}
    assert all(("tau" in p) == (p["loss"] != "mfe") and p["epochs"] == 5 for p in proposals)
    taus = [p["tau"] for p in proposals if "tau" in p]
    assert 0.5 <= min(taus) < 10 < max(taus) <= 20


@pytest.mark.parametrize(
    ("counts", "low", "high"),
    [([120, 10], 4, 24), ([100, 50, 10], 140 / 34 / 3, 20), ([9, 9], 1 / 3, 2)],
)
def test_an_automatic_tau_range_follows_the_class_counts(counts, low, high):
    space = Params(tau={"low": "auto", "high": "auto", "log": True})
    taus = [params["tau"] for params in Proposer(space, SETTINGS, counts).propose([], 200, seed=0)]
    assert (min(taus), max(taus)) == pytest.approx((low, high), rel=0.05)


def test_asking_for_more_leaves_the_first_proposals_alone():
    proposer = Proposer(SPACE, SETTINGS, [100, 10])
    earlier = [Observation(p, p["lr"], None) for p in proposer.propose([], 12, seed=0)]
    assert proposer.propose(earlier, 8, seed=1)[:3] == proposer.propose(earlier, 3, seed=1)


def test_proposals_close_in_on_what_scored_well():
    def miss(params):
        return abs(math.log10(params["lr"]) + 3)

    proposer = Proposer(SPACE, SETTINGS, [100, 10])
    blind = proposer.propose([], 32, seed=0)
    earlier = [Observation(p, -miss(p), 3 if miss(p) > 1 else None) for p in blind]
    informed = proposer.propose(earlier, 16, seed=1)
    assert np.median([miss(p) for p in informed]) < 0.6 * np.median([miss(p) for p in blind])


def test_a_small_grid_is_tried_whole_before_anything_repeats():
    space = Params(loss={"choices": ["l2", "hinge"]}, lr={"choices": [0.1, 0.2, 0.3]})
    proposals = Proposer(space, SETTINGS, [20, 10]).propose([], 6, seed=0)
    assert len({(p["loss"], p["lr"]) for p in proposals}) == 6
