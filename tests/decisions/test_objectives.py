"""Each objective against scikit-learn, on labels and scores alone."""

import numpy as np
import pytest
from scipy.stats import binom, norm
from sklearn import metrics

from skewtune.results.leaderboard import compare
from skewtune.results.scores import FoldPredictions
from skewtune.results.verdict import Findings, verdict
from skewtune_trainables.decisions.objectives import Objective
from skewtune_trainables.rows import Rows


def scored(counts=(600, 60), signal=2.0, seed=0, decimals=6):
    labels = np.repeat(np.arange(len(counts)), counts)
    noise = np.random.default_rng(seed).normal(size=(len(labels), len(counts)))
    return labels, (noise + signal * np.eye(len(counts))[labels]).round(decimals)


def decided(goal, labels, scores, groups=None):
    return goal.decide(Rows(None, labels, groups=groups), scores)


def objective(text, labels, **keys):
    return Objective.of(text, dict(zip("abcd", np.bincount(labels), strict=False)), **keys)


@pytest.mark.parametrize("seed", range(4))
def test_a_threshold_is_the_best_on_scikit_learns_curves(seed):
    labels, scores = scored(seed=seed, decimals=6 if seed else 0)
    margins = scores[:, 1] - scores[:, 0]
    precision, recall, _ = metrics.precision_recall_curve(labels, margins)
    false_alarms, found, _ = metrics.roc_curve(labels, margins, drop_intermediate=False)
    flagged = (false_alarms * 600 + found * 60) / 660
    top = np.flatnonzero(flagged <= 0.1)[-1]
    expected = {
        "recall_at_precision=0.5": recall[precision >= 0.5].max(),
        "recall_at_specificity=0.95": found[false_alarms <= 0.05 + 1e-12].max(),
        "precision_at_recall=0.9": precision[recall >= 0.9].max(),
        "precision_at_top=0.1": found[top] * 60 / (flagged[top] * 660),
        "fbeta=2": (5 * precision * recall / (4 * precision + recall + 1e-12)).max(),
        "mcc": max(
            metrics.matthews_corrcoef(labels, margins >= t) for t in set(margins[labels > 0])
        ),
    }
    for text, value in expected.items():
        assert objective(text, labels).validate(Rows(None, labels), scores)[0] == pytest.approx(
            value
        ), text


MATRIX = '{"a": {"b": 1, "c": 2}, "b": {"a": 5, "c": 1}, "c": {"a": 30, "b": 9, "c": -1}}'


@pytest.mark.parametrize(
    ("counts", "text"),
    [
        ((600, 60), "cost=20:1"),
        ((600, 60), "fbeta=0.5"),
        ((400, 90, 40), "log_loss"),
        ((400, 90, 40), "mcc"),
        ((400, 90, 40), "recall_at_precision=0.6"),
        ((400, 90, 40), f"cost={MATRIX}"),
    ],
)
def test_test_scores_are_scikit_learns_at_the_frozen_point(counts, text):
    labels, scores = scored(counts)
    goal, rows = objective(text, labels), np.arange(len(labels))
    decision = decided(goal, *scored(counts, seed=1))
    folds = [FoldPredictions(0, rows[at::3], scores[at::3], decision) for at in range(3)]
    test = compare(Rows(None, labels), {"only": folds}, goal, 0).scores["only"]

    predicted, chances = decision.predict(scores), np.exp(decision.log_probabilities(scores))
    confusion, last = metrics.confusion_matrix(labels, predicted), len(counts) - 1
    rejections, alarms = metrics.multilabel_confusion_matrix(labels, predicted)[:, 0].T
    by_class = {
        "precision": metrics.precision_score(labels, predicted, average=None),
        "specificity": rejections / (rejections + alarms),
    }
    costs = [[0, 1], [20, 0]] if last == 1 else [[0, 1, 2], [5, 0, 1], [30, 9, -1]]
    known = {
        "mcc": metrics.matthews_corrcoef(labels, predicted),
        "log_loss": metrics.log_loss(labels, chances),
        "brier": metrics.brier_score_loss(labels, chances),
    }
    own = {
        "cost": (confusion * costs).sum() / len(labels),
        "fbeta": metrics.fbeta_score(labels == last, predicted == last, beta=0.5),
        "recall_at_precision": metrics.recall_score(labels == last, predicted == last),
    }
    for name, value in {**known, "objective": (known | own)[goal.name]}.items():
        low, high = getattr(test, f"{name}_interval")
        assert getattr(test, name) == pytest.approx(value), name
        assert low < value < high < low + 0.5, name
    for name, values in by_class.items():
        assert list(getattr(test, name).values()) == pytest.approx(values)
    if goal.name == "cost":
        assert (predicted == (chances @ costs).argmin(1)).all()
    if goal.floor:
        assert (test.floor.value, test.floor.interval) == (
            test.precision["c"],
            test.precision_interval["c"],
        )


def test_the_intervals_of_precision_and_log_loss_hold_the_truth():
    goal = objective("cost=5:1", scored()[0])
    decision = decided(goal, *scored(seed=1))

    def tested(labels, scores):
        rows = np.arange(len(labels))
        folds = {"only": [FoldPredictions(0, rows, scores, decision)]}
        return compare(Rows(None, labels), folds, goal, 0).scores["only"]

    truth, held = tested(*scored((60_000, 6000), seed=2)), []
    for test in (tested(*scored((300, 30), seed=seed)) for seed in range(3, 43)):
        intervals = test.precision_interval["b"], test.log_loss_interval, test.objective_interval
        values = truth.precision["b"], truth.log_loss, truth.objective
        held.append([low <= v <= high for v, (low, high) in zip(values, intervals, strict=True)])
    assert np.mean(held, 0).min() >= 0.9


def test_a_confident_specificity_is_the_neyman_pearson_order_statistic():
    labels, scores = scored(signal=0.5)
    goal = objective("recall_at_specificity=0.9", labels, confidence=0.9)
    allowed = np.flatnonzero(binom.cdf(np.arange(600), 600, 0.1) <= goal.floor.risk)[-1]
    margins = scores[:, 1] - scores[:, 0]
    cut, predicted = (
        np.sort(margins[:600])[-allowed - 1],
        goal.decide(Rows(None, labels), scores).predict(scores),
    )
    assert predicted[:600].sum() <= allowed
    assert predicted[600:].sum() == (margins[600:] > cut).sum()


@pytest.mark.parametrize(("confidence", "least", "most"), [(None, 0.25, 0.75), (0.9, 0.9, 1)])
def test_how_often_a_recall_holds(confidence, least, most):
    held, grid = [], np.linspace(-9, 9, 2001)
    for seed in range(60):
        labels, scores = scored((400, 100), seed=seed)
        goal = objective("precision_at_recall=0.8", labels, confidence=confidence)
        flagged = goal.decide(Rows(None, labels), scores).predict(np.column_stack([0 * grid, grid]))
        held.append(norm.sf(grid[flagged.argmax()], 2, 2**0.5) >= 0.8)
    assert least <= np.mean(held) <= most


def test_copies_of_rows_give_no_more_confidence():
    labels, scores = scored((100, 12))
    goal = objective("precision_at_recall=0.9", labels, confidence=0.9)
    copied = labels.repeat(10), scores.repeat(10, 0)
    assert decided(goal, *copied).point.shortfall is None
    grouped = decided(goal, *copied, groups=np.arange(len(labels)).repeat(10))
    # 0.9 ** 26 is the first power below the risk of 0.1 / 1.5.
    assert "takes at least 26 rows of the positive class" in grouped.point.shortfall
    assert "there are 12" in grouped.point.shortfall


def test_a_method_that_cannot_reach_the_floor_says_the_best_and_does_not_lead():
    labels, good = scored()
    flat, rows = np.zeros_like(good), np.arange(len(labels))
    goal = objective("recall_at_precision=0.7", labels)
    decisions = {
        "good": goal.decide(Rows(None, labels), good),
        "flat": goal.decide(Rows(None, labels), flat),
    }
    shortfall = decisions["flat"].point.shortfall
    assert "No threshold reaches a precision of 0.7" in shortfall
    assert "is 0.091, at a recall of 1.000" in shortfall
    assert goal.validate(Rows(None, labels), flat)[0] < 0.001
    folds = {
        n: [FoldPredictions(0, rows, s, decisions[n])] for n, s in (("flat", flat), ("good", good))
    }
    both = compare(Rows(None, labels), folds, goal, 0, out_of_reach={"flat"})
    assert (both.selected.method, both.differences["flat"].tie) == ("good", False)
    alone = compare(Rows(None, labels), {"flat": folds["flat"]}, goal, 0, out_of_reach={"flat"})
    assert verdict(Findings(alone, goal, shortfalls={"flat": shortfall})).answer.startswith(
        "No method reached a precision of 0.7. The best has 0.091."
    )


def test_the_cheaper_method_leads():
    labels, rows = scored()[0], np.arange(660)
    goal, folds = objective("cost=20:1", labels), {}
    for name, signal in (("weak", 0.5), ("strong", 3)):
        decision = decided(goal, *scored(signal=signal, seed=1))
        folds[name] = [FoldPredictions(0, rows, scored(signal=signal)[1], decision)]
    compared = compare(Rows(None, labels), folds, goal, 0)
    assert (compared.selected.method, compared.differences["weak"].tie) == ("strong", False)
    assert compared.differences["weak"].interval[0] > 0
    assert compared.selected.test["objective"] == pytest.approx(compared.scores["strong"].objective)


@pytest.mark.parametrize("text", ["cost=20:1", 'cost={"a":{"b":1},"b":{"a":20}}', "log_loss"])
def test_a_rule_on_probabilities_follows_the_prevalence(text):
    labels, scores = scored((3000, 1000))
    decision = decided(objective(text, labels), labels, scores)
    chances = np.exp(decision.log_probabilities(scores, 0.02))[:, 1]
    flagged = decision.predict(scores, 0.02)
    np.testing.assert_array_equal(flagged, chances > (0.5 if text == "log_loss" else 1 / 21))
    assert 0 < flagged.sum() < decision.predict(scores).sum()


def test_a_floor_on_recall_stays_at_another_prevalence():
    labels, scores = scored((3000, 1000))
    decision = decided(objective("precision_at_recall=0.8", labels), labels, scores)
    np.testing.assert_array_equal(decision.predict(scores, 0.02), decision.predict(scores))


@pytest.mark.parametrize("seed", range(10))
def test_a_lucky_handful_does_not_reach_a_floor(seed):
    """No row is likelier than 0.4, but the first six are positive."""
    random = np.random.default_rng(seed)
    odds = np.sort(random.normal(size=20_000))[::-1]
    labels = 1 * (random.random(len(odds)) < 0.4 / (1 + np.exp(5 - 3 * odds)))
    labels[:6] = 1
    scores = np.column_stack([0 * odds, odds])
    decision = decided(objective("recall_at_precision=0.8", labels), labels, scores)
    flagged = decision.predict(scores) == 1
    assert labels[flagged].sum() >= 20
    assert f"can be had is {labels[flagged].mean():.3f}" in decision.point.shortfall
