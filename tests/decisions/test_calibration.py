import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from skewtune_trainables.decisions.calibration import calibrate, platt_scaling
from skewtune_trainables.decisions.objectives import Objective
from skewtune_trainables.rows import Rows

DISTORTIONS = {
    "shifted": lambda odds: 3 * odds + 9,
    "squashed": lambda odds: 2 * expit(odds + 3) - 1,
    "cubed": lambda odds: (odds + 4) ** 3,
}


def rows(count, seed, bias=-4.0):
    """Labels, and their true log odds."""
    random = np.random.default_rng(seed)
    odds = bias + 2 * random.normal(size=count)
    return 1 * (random.random(count) < expit(odds)), odds


def two_columns(margins):
    return np.column_stack([np.zeros(len(margins)), margins])


@pytest.mark.parametrize("count", [300, 5000], ids=["20 positives", "350 positives"])
@pytest.mark.parametrize("name", DISTORTIONS)
def test_distorted_scores_come_back_near_the_truth(name, count):
    new_labels, new_odds = rows(50_000, seed=99)
    scores, ratios = two_columns(DISTORTIONS[name](new_odds)), []
    for seed in range(5):
        labels, odds = rows(count, seed)
        found = calibrate(labels, two_columns(DISTORTIONS[name](odds))).log_probabilities(scores)
        ratios.append(log_loss(new_labels, np.exp(found)) / log_loss(new_labels, expit(new_odds)))
    assert max(ratios) < (1.05 if count > 1000 else 1.3)


def test_many_classes_lose_the_lean_that_class_weights_gave_them():
    random = np.random.default_rng(0)
    logits = 2 * random.normal(size=(9000, 4)) + np.log([100, 20, 5, 1])
    labels = (logits + random.gumbel(size=logits.shape)).argmax(1)
    scores = 0.4 * (logits - np.log([100, 20, 5, 1]))
    found = np.exp(calibrate(labels, scores).log_probabilities(scores))
    assert np.abs(found - softmax(logits, 1)).mean() < 0.005


def test_one_slope_is_logistic_regression():
    labels, odds = rows(4000, 1, bias=-1)
    reference = LogisticRegression(C=1e9).fit(odds[:, None], labels).predict_proba(odds[:, None])
    found = platt_scaling(labels, two_columns(odds)).log_probabilities(two_columns(odds))
    np.testing.assert_allclose(np.exp(found), reference, atol=0.003)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.integers(0, 999), st.integers(2, 4), st.sampled_from([0, 1e-6, 1, 1e6]), st.integers(-9, 9)
)
def test_any_scores_give_probabilities_and_two_classes_keep_their_order(seed, classes, scale, lift):
    random = np.random.default_rng(seed)
    labels = np.append(np.arange(classes), random.integers(2, size=40))
    scores = scale * (random.normal(size=(len(labels), classes)) + lift * np.eye(classes)[labels])
    logs = calibrate(labels, scores).log_probabilities(scores)
    assert np.isfinite(logs).all()
    np.testing.assert_allclose(np.exp(logs).sum(1), 1)
    if classes == 2:
        assert (np.diff(np.diff(logs)[np.argsort(np.diff(scores)[:, 0]), 0]) >= -1e-9).all()


def test_prevalence_corrects_the_probabilities_for_rarer_positives():
    labels, odds = rows(60_000, 2, bias=-1)
    decision = Objective().decide(Rows(None, labels), two_columns(odds))
    kept = (labels == 0) | (np.random.default_rng(0).random(len(labels)) < 0.05)
    share, scores = labels[kept].mean(), two_columns(odds[kept])
    corrected = np.exp(decision.log_probabilities(scores, share))[:, 1]
    np.testing.assert_allclose(corrected, expit(odds[kept] + np.log(0.05)), atol=0.03)
    assert corrected.mean() == pytest.approx(share, rel=0.06)
