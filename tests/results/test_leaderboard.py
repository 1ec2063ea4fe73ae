import numpy as np
import pytest
from scipy.stats import norm

from results.predictions import (
    compared,
    in_folds,
    labels_of,
    noisy,
    verdict_of,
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


def test_the_verdict_of_a_clear_lead():
    assert verdict_of(by_hits(a=(270, 90), b=(150, 50)), "gmean", {}) == (
        "Use a: it has the best G-mean. It is significantly better than b. "
        "Expect its G-mean on new data to be about 0.900."
    )


def test_the_verdict_of_a_tie_names_a_much_cheaper_rival():
    comparison = by_hits(a=(270, 90), b=(270, 89), c=(150, 50))
    sentence = verdict_of(comparison, "gmean", {"a": 60, "b": 2, "c": 1})
    assert sentence.startswith(
        "Use a: it has the best G-mean. There is no significant difference from b. "
        "If time matters, b trained in 2.0 s against 60.0 s. Expect its G-mean"
    )
    assert "If time matters" not in verdict_of(comparison, "gmean", {"a": 60, "b": 40, "c": 1})


def test_a_wide_interval_is_too_few_rows_to_tell_and_no_reason_to_save_time():
    labels = labels_of(200, 5)
    hits = {"slow": (183, 3), "quick": (200, 1)}
    comparison = compared(labels, {name: in_folds(with_hits(labels, *hits[name])) for name in hits})
    assert comparison.differences["quick"].tie
    assert comparison.differences["quick"].inconclusive
    sentence = verdict_of(comparison, "gmean", {"slow": 60, "quick": 1})
    assert "too few rows to tell whether it beats quick" in sentence
    assert "If time matters" not in sentence
    assert not by_hits(a=(270, 90), b=(150, 50)).differences["b"].inconclusive


def by_auc(**shifts):
    """Methods that rank rows alike. A low shift never predicts the rare class."""
    scores = noisy(LABELS, 2, 0)
    folds = {name: in_folds(np.add(scores, [0, shift])) for name, shift in shifts.items()}
    return compared(LABELS, folds, "auc")


def test_a_leader_that_misses_a_class_is_not_recommended():
    scores = {"blind": noisy(LABELS, 3, 0) - [0, 12], "fair": noisy(LABELS, 1.5, 1)}
    comparison = compared(LABELS, {name: in_folds(scores[name]) for name in scores}, "auc")
    sentence = verdict_of(comparison, "auc", {})
    assert sentence.startswith("blind has the best AUC, but it misses class 'c1' (recall 0.000).")
    assert sentence.endswith(f"no class is fair (AUC {comparison.scores['fair'].auc:.3f}).")
    alone = verdict_of(by_auc(blind=-12), "auc", {})
    assert "and it misses class 'c1'" in alone
    assert "'objective: gmean'" in alone


def test_a_tied_method_that_misses_a_class_is_not_offered_to_save_time():
    comparison = by_auc(a=0, b=0, c=-12)
    assert [(d.tie, d.inconclusive) for d in comparison.differences.values()] == [(True, False)] * 2
    assert "If time matters, b " in verdict_of(comparison, "auc", {"a": 60, "b": 2, "c": 1})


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


def test_the_verdict_of_one_method_gives_its_interval():
    comparison = by_hits(a=(270, 90))
    low, high = comparison.scores["a"].gmean_interval
    assert verdict_of(comparison, "gmean", {}).endswith(f"(95 % interval {low:.3f} to {high:.3f}).")


def test_the_verdict_admits_when_nothing_was_learnt():
    assert verdict_of(by_hits(a=(300, 0), b=(0, 100)), "gmean", {}).startswith("No method can be")
    sentence = verdict_of(by_hits(a=(155, 52), b=(150, 50)), "gmean", {})
    assert sentence.endswith("That is not clearly above the 0.500 of guessing.")
