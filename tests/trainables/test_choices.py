"""What is chosen from validation scores: who is pruned, which epoch is kept, and the offsets."""

import numpy as np
import pytest
from imblearn.metrics import geometric_mean_score
from sklearn.metrics import balanced_accuracy_score, f1_score, recall_score

from skewtune_trainables.decisions.offsets import fit_offsets
from skewtune_trainables.round.pruning import lagging, rungs
from skewtune_trainables.round.records import Curves
from skewtune_trainables.round.selection import is_better

REFERENCES = {
    "gmean": geometric_mean_score,
    "auc": geometric_mean_score,
    "balanced_accuracy": balanced_accuracy_score,
    "f1": lambda y, p: f1_score(y, p, average="binary" if y.max() == 1 else "macro"),
    "min_recall": lambda y, p: recall_score(y, p, average=None).min(),
}


def curves(*values, recall=(0.5, 0.5), losses=None):
    losses = losses or [1.0] * len(values)
    return Curves(losses, losses, list(values), list(values), [list(recall)] * len(values))


@pytest.mark.parametrize(
    ("epochs", "expected"), [(1, []), (5, []), (6, [5]), (10, [5]), (30, [8, 15]), (100, [25, 50])]
)
def test_rungs_come_after_a_warm_up_and_before_the_end(epochs, expected):
    assert list(rungs(epochs)) == expected


def test_the_worse_half_lags_by_its_best_epoch():
    trials = {0: curves(0.9, 0.1), 1: curves(0.5, 0.6), 2: curves(0.2, 0.7), 3: curves(0.3, 0.3)}
    assert lagging(trials) == {1, 3}


def test_mean_recall_ranks_trials_whose_gmean_is_still_zero():
    assert lagging({0: curves(0, recall=(1, 0, 0)), 1: curves(0, recall=(1, 0.8, 0))}) == {0}


@pytest.mark.parametrize("trials", [0, 1, 4])
def test_equals_are_not_pruned(trials):
    assert lagging(dict.fromkeys(range(trials), curves(0.5))) == set()


@pytest.mark.parametrize("count", range(2, 10))
def test_pruning_halves_whatever_the_order(count):
    random = np.random.default_rng(count)
    trials = {number: curves(*random.random(3)) for number in range(count)}
    behind = lagging(trials)
    assert len(behind) == count // 2
    assert lagging({number: trials[number] for number in random.permutation(count)}) == behind


def test_of_equal_epochs_the_lower_loss_is_kept():
    trial = curves(0.8, 0.8, 0.8, 0.7, losses=[2.0, 1.0, 2.0, 0.1])
    assert [is_better(trial, epoch, kept=0) for epoch in (1, 2, 3)] == [True, False, False]


def biased_scores(counts, seed):
    """They favour the large classes, as a network without a remedy does."""
    labels = np.repeat(np.arange(len(counts)), counts)
    noise = np.random.default_rng(seed).normal(size=(len(labels), len(counts)))
    scores = 1.5 * np.eye(len(counts))[labels] + noise + 2 * np.log(counts)
    return labels, scores.round(1).astype(np.float32)


@pytest.mark.parametrize("objective", REFERENCES)
@pytest.mark.parametrize("seed", range(2))
def test_two_classes_get_the_best_of_all_thresholds(objective, seed):
    labels, scores = biased_scores((30, 8), seed)
    offsets, score = fit_offsets(objective, labels, scores), REFERENCES[objective]
    margins = (scores[:, 1] - scores[:, 0]).round(3)
    best = max(score(labels, (margins >= cut).astype(int)) for cut in np.unique(margins))
    assert score(labels, (scores + offsets).argmax(1)) == pytest.approx(best)


@pytest.mark.parametrize("objective", REFERENCES)
@pytest.mark.parametrize("seed", range(3))
def test_many_classes_gain_from_their_offsets(objective, seed):
    labels, scores = biased_scores((200, 60, 20, 8), seed)
    offsets, score = fit_offsets(objective, labels, scores), REFERENCES[objective]
    assert score(labels, (scores + offsets).argmax(1)) > score(labels, scores.argmax(1)) + 0.1


@pytest.mark.parametrize("scale", [0, 1])
def test_offsets_stay_at_zero_where_nothing_can_be_gained(scale):
    labels = np.repeat([0, 1, 2], [6, 3, 2])
    scores = scale * np.eye(3, dtype=np.float32)[labels]
    assert not fit_offsets("gmean", labels, scores).any()
