import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import average_precision_score, roc_auc_score

from results.predictions import (
    compared,
    in_folds,
    labels_of,
    noisy,
    score_of,
    verdict_of,
    width,
    with_hits,
)
from skewtune.results.bootstrap import bootstrap
from skewtune.results.leaderboard import compare
from skewtune.results.resampling import Resampler
from skewtune.results.scores import Comparison, FoldPredictions
from skewtune_trainables.decisions.metrics import METRICS
from skewtune_trainables.decisions.objectives import Objective
from skewtune_trainables.rows import Rows


def test_folds_are_pooled_so_that_a_missed_class_does_not_zero_one():
    labels = labels_of(30, 3)
    score = score_of(labels, in_folds(with_hits(labels, 27, 2), folds=3))
    assert score.gmean == pytest.approx(np.sqrt(27 / 30 * 2 / 3))
    assert score.confusion == [[27, 3], [1, 2]]


def test_repeats_are_averaged():
    labels = labels_of(30, 10)
    folds = in_folds(with_hits(labels, 30, 4), 3) + in_folds(with_hits(labels, 15, 8), 3, repeat=1)
    score = score_of(labels, folds)
    assert score.gmean == pytest.approx(np.sqrt(0.4))
    assert score.recall == pytest.approx({"c0": 0.75, "c1": 0.6})
    assert score.confusion == [[45, 15], [8, 12]]


def test_repeats_that_each_miss_another_class_do_not_make_every_score_possible():
    labels = labels_of(300, 300, 30, 30, 30)
    hits = [(200, 200, 1, 0, 15), (200, 200, 0, 9, 15), (200, 200, 0, 9, 15)]
    folds = [f for at, own in enumerate(hits) for f in in_folds(with_hits(labels, *own), 3, at)]
    low, high = score_of(labels, folds).gmean_interval
    assert low == 0
    assert 0.2 < high < 0.5


def test_a_score_whose_repeats_missed_a_class_can_be_lower_still():
    labels = labels_of(300, 300, 30, 30, 20)
    hits = [(200, 200, 15, 15, 10), (200, 200, 0, 15, 10), (200, 200, 15, 0, 10)]
    folds = [f for at, own in enumerate(hits) for f in in_folds(with_hits(labels, *own), 3, at)]
    score = score_of(labels, folds)
    assert score.gmean_interval[0] < score.gmean - 0.02


def test_ranking_metrics_are_averaged_over_folds_of_different_scales():
    labels = labels_of(61, 14)
    scores = noisy(labels, 1, seed=0)
    scores[::3, 1] += 50
    folds = in_folds(scores, 3)
    pairs = [(labels[fold.rows], fold.scores[:, 1] - fold.scores[:, 0]) for fold in folds]
    score = score_of(labels, folds)
    assert score.auc == pytest.approx(np.mean([roc_auc_score(*pair) for pair in pairs]))
    precision = np.mean([average_precision_score(*pair) for pair in pairs])
    assert score.average_precision == pytest.approx(precision)


def test_five_in_five_is_no_certainty_and_neither_is_none_in_five():
    labels = labels_of(100, 5)
    perfect = score_of(labels, in_folds(with_hits(labels, 100, 5), 3))
    exact = stats.binomtest(5, 5).proportion_ci()
    assert perfect.recall_interval["c1"] == pytest.approx((exact.low, 1), abs=0.1)
    assert perfect.gmean_interval[0] < 0.8
    blind = score_of(labels, in_folds(with_hits(labels, 100, 0), 3))
    assert blind.recall_interval["c1"] == pytest.approx((0, 1 - exact.low), abs=0.1)


@pytest.mark.parametrize("objective", METRICS)
def test_no_perfect_score_on_five_rows_is_certain(objective):
    labels = labels_of(100, 5)
    low, high = score_of(labels, in_folds(with_hits(labels, 100, 5)), objective).objective_interval
    assert low < 0.85
    assert high == pytest.approx(1)


@pytest.mark.parametrize("rows", [200, 30_000])
def test_a_recalls_interval_is_the_binomial_one_plus_training_noise(rows):
    labels, hits = labels_of(rows, rows), rows * 8 // 10
    interval = score_of(labels, in_folds(with_hits(labels, hits, hits))).recall_interval["c1"]
    binomial = stats.binomtest(hits, rows).proportion_ci(method="wilson")
    assert width(interval) == pytest.approx(width(binomial) * np.sqrt(1.4), rel=0.12)


@pytest.mark.parametrize(
    ("objective", "metric"),
    [("auc", roc_auc_score), ("average_precision", average_precision_score)],
)
def test_a_ranking_interval_is_as_wide_as_a_plain_bootstrap_finds(objective, metric):
    labels = labels_of(400, 100)
    scores = noisy(labels, 1, seed=1)
    random = np.random.default_rng(0)
    drawn = np.hstack(
        [random.integers(400, size=(150, 400)), random.integers(400, 500, (150, 100))]
    )
    spread = np.std([metric(labels[rows], scores[rows] @ [-1, 1]) for rows in drawn])
    interval = score_of(labels, in_folds(scores), objective).objective_interval
    assert width(interval) == pytest.approx(2 * 1.96 * spread * np.sqrt(1.4), rel=0.2)


@pytest.mark.parametrize("objective", METRICS)
def test_copies_of_a_row_in_one_group_add_no_certainty(objective):
    labels = labels_of(150, 40)
    scores = noisy(labels, 1, seed=0)
    copies = labels.repeat(4), in_folds(scores.repeat(4, axis=0)), objective
    once = width(score_of(labels, in_folds(scores), objective).objective_interval)
    grouped = score_of(*copies, groups=np.arange(len(labels)).repeat(4))
    assert width(grouped.objective_interval) == pytest.approx(once, rel=0.1)
    assert width(score_of(*copies).objective_interval) == pytest.approx(once / 2, rel=0.2)


def test_repeats_of_the_same_predictions_add_no_certainty():
    labels = labels_of(150, 40)
    scores = noisy(labels, 1, seed=0)
    repeated = [fold for repeat in range(5) for fold in in_folds(scores, repeat=repeat)]
    once = score_of(labels, in_folds(scores)).gmean_interval
    assert score_of(labels, repeated).gmean_interval == pytest.approx(once, abs=1e-3)


def test_repeats_that_disagree_widen_the_interval():
    labels = labels_of(2000, 2000)
    folds = [
        fold
        for repeat, hits in enumerate((1200, 1500, 1800))
        for fold in in_folds(with_hits(labels, hits, hits), repeat=repeat)
    ]
    low, high = score_of(labels, folds).gmean_interval
    assert low < 0.6
    assert high > 0.9


def test_an_untested_class_could_have_any_recall():
    labels = labels_of(40, 30, 2)
    folds = [FoldPredictions(0, np.arange(70), with_hits(labels, 40, 30, 0)[:70])]
    comparison = compared(labels, {"only": folds})
    assert comparison.scores["only"].gmean == 1
    assert comparison.scores["only"].recall_interval["c2"] == (0, 1)
    assert comparison.warnings == ["No test rows of class 'c2': the scores cover the rest only."]


@pytest.mark.filterwarnings("error")
@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(
    counts=st.lists(st.integers(1, 25), min_size=2, max_size=4),
    signal=st.sampled_from([-9, 0, 2, 9]),
    folds=st.integers(1, 2),
    repeats=st.integers(1, 2),
    group_count=st.sampled_from([1, 3, 1000]),
    objective=st.sampled_from(METRICS),
)
def test_any_comparison_is_consistent(counts, signal, folds, repeats, group_count, objective):
    labels = labels_of(*counts)
    groups = np.arange(len(labels)) % group_count
    predictions = {
        name: [
            fold
            for repeat in range(repeats)
            for fold in in_folds(noisy(labels, signal, [seed, repeat]), folds, repeat)
        ]
        for seed, name in enumerate("ab")
    }
    comparison = compared(labels, predictions, objective, groups)
    best, other = (getattr(score, objective) for score in comparison.scores.values())
    (difference,) = comparison.differences.values()
    assert difference.mean == pytest.approx(other - best)
    assert -1 <= difference.interval[0] <= difference.mean <= min(difference.interval[1], 0)
    assert 0 <= comparison.selected.test[objective] <= best
    for score in comparison.scores.values():
        low, high = score.objective_interval
        assert 0 <= low <= getattr(score, objective) <= high <= 1
        for name, (low, high) in score.recall_interval.items():
            assert 0 <= low <= score.recall[name] <= high <= 1
    assert Comparison.model_validate_json(comparison.model_dump_json()) == comparison
    assert verdict_of(comparison, objective).answer.endswith(".")

    backwards = {name: predictions[name][::-1] for name in "ba"}
    assert compared(labels, backwards, objective, groups) == comparison
    alone = compared(labels, {"a": predictions["a"]}, objective, groups)
    assert alone.scores["a"] == comparison.scores["a"]


def test_hits_that_all_lie_in_one_fold_do_not_make_every_gmean_possible():
    labels = labels_of(900, 30)
    predicted = 1 * np.isin(np.arange(930), [900, 903, 906])
    score = score_of(labels, in_folds(np.eye(2)[predicted], 3))
    assert score.gmean_interval[0] > 0
    assert score.gmean_interval[1] == pytest.approx(score.recall_interval["c1"][1] ** 0.5, abs=0.1)


@pytest.mark.parametrize("hits", [0, 9, 10])
def test_a_users_objective_has_the_interval_of_the_same_built_in_one(hits):
    def balanced_accuracy(labels, scores, weights):
        return np.mean([(scores[labels == k].argmax(1) == k).mean() for k in (0, 1)])

    labels = labels_of(200, 10)
    rows, folds = Rows(None, labels), in_folds(with_hits(labels, 200, hits))
    own = bootstrap(balanced_accuracy, rows, folds, Resampler(rows, 2, folds, 0))
    goal = Objective("mine:balanced_accuracy", ("c0", "c1"))
    score = compare(rows, {"a": folds}, goal, 0, {"a": own}).scores["a"]
    assert width(score.objective_interval) == pytest.approx(
        width(score.balanced_accuracy_interval), rel=0.3
    )
