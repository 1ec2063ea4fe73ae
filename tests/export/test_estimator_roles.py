"""`SkewtuneClassifier` with weights, costs by the row and monotone columns."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import precision_score

from skewtune import SkewtuneClassifier, SkewtuneError

LINEAR = {"method": "linear", "inner_folds": 2}


def population(rows, seed=0):
    random = np.random.default_rng(seed)
    X = pd.DataFrame({"risk": random.normal(size=rows), "amount": random.lognormal(2, 1, rows)})
    chance = expit(2 * X.risk.to_numpy() - 3)
    return X, 1 * (random.random(rows) < chance), chance


def test_weights_give_the_populations_probabilities_and_threshold():
    (X, y, _), (later, labels, chance) = population(20_000), population(20_000, 1)
    kept = (y == 1) | (np.arange(len(y)) % 10 == 0)
    classifier = SkewtuneClassifier(LINEAR | {"objective": "recall_at_precision=0.6"})
    classifier.fit(X[kept], y[kept], sample_weight=np.where(y, 1, 10)[kept])
    assert np.abs(classifier.predict_proba(later)[:, 1] - chance).mean() < 0.015
    assert precision_score(labels, classifier.predict(later)) == pytest.approx(0.6, abs=0.07)


def test_weights_decide_what_is_learnt():
    """Calibration alone could not turn one column's worth into another's."""
    X, first = np.random.default_rng(0).normal(size=(1000, 2)), np.arange(1000) < 500
    y = np.where(first, X[:, 0], X[:, 1]) > 0
    for column, heavy in enumerate((first, ~first)):
        classifier = SkewtuneClassifier(LINEAR).fit(X, y, np.where(heavy, 100, 1))
        assert classifier.score(X, X[:, column] > 0) > 0.93


def test_a_cost_column_gives_bayes_minimum_risk():
    X, y, _ = population(2000)
    classifier = SkewtuneClassifier(LINEAR | {"objective": "cost=amount:5"}).fit(X, y)
    chance = classifier.predict_proba(X)[:, 1]
    flagged = chance * X.amount > (1 - chance) * 5
    assert 0 < flagged.mean() < 0.5
    assert np.array_equal(classifier.predict(X[["amount", "risk"]]), flagged)
    assert np.array_equal(classifier.decision_function(X) > 0, flagged)
    with pytest.raises(ValueError, match=r"'amount' should hold .* position 0 it is '-1'"):
        classifier.predict(X.assign(amount=-1))
    with pytest.raises(ValueError, match="DataFrame with one column 'amount'"):
        classifier.fit(X.to_numpy(), y)
    with pytest.raises(ValueError, match="sample_weight should hold a number"):
        classifier.fit(X, y, np.full(len(y), np.nan))


@pytest.mark.parametrize("column", ["amount", 1])
def test_a_monotone_column_is_held_or_refused(column):
    X, y, _ = population(600)
    grid = pd.DataFrame({"risk": 1.0, "amount": np.linspace(0, 40, 50)})
    X, grid = (X, grid) if column == "amount" else (X.to_numpy(), grid.to_numpy())
    trees = {"method": "extra_trees", "inner_folds": 2, "trees": 20}
    free, held = (
        np.diff(SkewtuneClassifier(trees, monotone=ways).fit(X, y).predict_proba(grid)[:, 1])
        for ways in (None, {column: "increasing"})
    )
    assert free.min() < 0 <= held.min()
    with pytest.raises(SkewtuneError, match="no method of the study supports it"):
        SkewtuneClassifier(monotone={column: "increasing"}).fit(X, y)
