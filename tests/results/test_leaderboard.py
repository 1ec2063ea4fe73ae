import numpy as np
import pytest
from scipy.stats import norm

from results.predictions import (
    compared,
    in_folds,
    labels_of,
    noisy,
    width,
    with_hits,
)
from skewtune.results.intervals import Draws, plain_interval
from skewtune.results.wording import ScoreFormat
from skewtune_trainables.decisions.metrics import METRICS

LABELS = labels_of(300, 100)


def by_hits(**hits):
    return compared(LABELS, {name: in_folds(with_hits(LABELS, *hits[name])) for name in hits})


def by_signal(*signals, objective="gmean"):
    folds = [in_folds(noisy(LABELS, signal, seed)) for seed, signal in enumerate(signals)]
    return compared(LABELS, {f"m{index}": one for index, one in enumerate(folds)}, objective)


@pytest.mark.parametrize("objective", METRICS)
def test_an_equal_method_ties_and_a_poor_one_does_not(objective):
    comparison = by_signal(0.3, 1.5, 1.5, objective=objective)
    leader, equal, poor = comparison.scores
    assert (comparison.selected.method, poor) == (leader, "m0")
    assert comparison.differences[equal].tie
    assert not comparison.differences[poor].tie
    assert set(comparison.selected.test) == {"gmean", objective, "objective"}
    assert comparison.selected.test["objective"] == comparison.selected.test[objective]


def test_pairing_shows_a_steady_lead_inside_overlapping_intervals():
    comparison = by_hits(a=(240, 75), b=(220, 67))
    assert comparison.scores["b"].gmean_interval[1] > comparison.scores["a"].gmean_interval[0]
    assert not comparison.differences["b"].tie


def test_a_method_that_never_finds_a_class_of_ten_is_beaten():
    labels = labels_of(200, 10)
    hits = {"plain": (200, 0), "weighted": (180, 8)}
    folds = {name: in_folds(with_hits(labels, *hits[name]), 3) for name in hits}
    assert not compared(labels, folds).differences["plain"].tie


def test_one_more_hit_in_five_is_a_tie():
    labels = labels_of(200, 5)
    folds = {str(hits): in_folds(with_hits(labels, 200, hits), 3) for hits in (4, 5)}
    assert compared(labels, folds).differences["4"].tie


def test_more_methods_widen_a_difference_by_bonferronis_factor():
    two = by_hits(a=(240, 75), b=(220, 67))
    five = by_hits(a=(240, 75), b=(220, 67), c=(9, 9), d=(9, 9), e=(9, 9))
    ratio = width(five.differences["b"].interval) / width(two.differences["b"].interval)
    # The unseen case's part of the width is no noise, and stays as it is.
    assert 0.97 < ratio / (2.807 / 1.960) < 1


def test_noise_alone_widens_by_exactly_that_factor():
    noise = np.random.default_rng(0).normal(0, 0.01, (1, 2000))
    draws = Draws(np.array(0.0), low=noise, high=noise, without_each_fold=np.zeros(3))
    one, four = (width(plain_interval(draws, claims)) for claims in (1, 4))
    assert four / one == pytest.approx(norm.isf(0.025 / 4) / norm.isf(0.025))


def test_equal_scores_are_ordered_by_balanced_accuracy_then_name():
    assert list(by_hits(a=(200, 0), c=(300, 0), b=(300, 0)).scores) == ["b", "c", "a"]


def test_selected_matches_a_plain_bbc_cv():
    comparison = by_signal(*[0] * 12)
    right = np.array([noisy(LABELS, 0, seed).argmax(1) == LABELS for seed in range(12)])
    classes = np.arange(300), np.arange(300, 400)
    random = np.random.default_rng(0)
    on_rest = []
    for _ in range(1000):
        drawn = [random.choice(rows, len(rows)) for rows in classes]
        pick = np.prod([right[:, rows].mean(1) for rows in drawn], axis=0).argmax()
        rest = map(np.setdiff1d, classes, drawn)
        on_rest.append(np.sqrt(np.prod([right[pick, rows].mean() for rows in rest])))
    selected = comparison.selected
    assert selected.test["gmean"] == pytest.approx(np.mean(on_rest), abs=0.006)
    assert selected.test["gmean"] < comparison.scores[selected.method].gmean - 0.02


@pytest.mark.parametrize("signals", [(2,), (2, 0)])
def test_a_leader_without_a_rival_keeps_its_score(signals):
    comparison = by_signal(*signals)
    assert comparison.selected.test["gmean"] == pytest.approx(comparison.scores["m0"].gmean)


def test_few_test_rows_or_groups_get_a_warning():
    labels = labels_of(100, 20, 19, 30)
    groups = np.r_[np.arange(139), 139 + np.arange(10).repeat(3)]
    (warning,) = compared(labels, {"a": in_folds(noisy(labels, 1, 0))}, groups=groups).warnings
    assert warning.startswith(
        "Too few test rows of classes 'c3' (30, worth 10 as they come in groups) and 'c2' (19):"
    )
    assert by_signal(1).warnings == []


def test_a_warning_about_many_classes_stays_short():
    labels = labels_of(*[3] * 50)
    (warning,) = compared(labels, {"a": in_folds(noisy(labels, 1, 0))}).warnings
    assert "'c4' (3) and 45 more:" in warning


def test_a_wide_interval_is_inconclusive():
    labels = labels_of(200, 5)
    hits = {"slow": (183, 3), "quick": (200, 1)}
    comparison = compared(labels, {name: in_folds(with_hits(labels, *hits[name])) for name in hits})
    assert comparison.differences["quick"].tie
    assert comparison.differences["quick"].inconclusive
    assert not by_hits(a=(270, 90), b=(150, 50)).differences["b"].inconclusive


@pytest.mark.parametrize(
    ("objective", "scores", "written"),
    [
        ("gmean", [0.0123], "0.012"),
        ("own:profit", [-51234.5, -60000], "-51234"),
        ("own:profit", [3.14159, -12], "3.14"),
        ("own:profit", [0.000123456], "0.0001235"),
        ("own:profit", [0], "0.000"),
    ],
)
def test_a_score_has_the_decimals_that_its_scale_needs(objective, scores, written):
    assert ScoreFormat.of(objective, scores)(scores[0]) == written
