"""A user's estimator predicts by its own rule, whatever its scores say."""

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from methods.made_up import fold, member
from skewtune_trainables.api import Config, Member
from skewtune_trainables.models.estimator import OWN_ESTIMATOR
from skewtune_trainables.own_code.naming import name_of
from skewtune_trainables.predictors.files import from_bytes, to_bytes


class ByPriors(LogisticRegression):
    def predict(self, X):
        return (self.predict_proba(X) * [1, 5, 20]).argmax(1)


def fixed(estimator, threshold):
    return FixedThresholdClassifier(estimator, threshold=threshold)


CASES = {
    "fixed": lambda: fixed(LogisticRegression(), 0.05),
    "high": lambda: fixed(LogisticRegression(), 0.999),
    "tuned": lambda: TunedThresholdClassifierCV(LogisticRegression(), cv=2),
    "in a pipeline": lambda: make_pipeline(StandardScaler(), fixed(RandomForestClassifier(9), 0.2)),
    "three classes": ByPriors,
}


@pytest.mark.parametrize("case", CASES)
def test_the_highest_score_is_its_own_prediction(case):
    counts = (300, 60, 20) if case == "three classes" else (300, 30)
    data, fresh = fold(counts), fold(counts, seed=1).train_inputs
    own = Member(**vars(member(data)) | {"config": Config(estimator=name_of(CASES[case]))})
    learner = OWN_ESTIMATOR.learner([own], "cpu")
    learner.train_epoch(0)
    predictor = from_bytes(to_bytes(learner.snapshot(own)), trust_code=True)
    scores, estimator = predictor.scores(fresh), predictor.estimator
    np.testing.assert_array_equal(scores.argmax(1), estimator.predict(fresh))
    chances = estimator.predict_proba(fresh)
    assert (scores.argmax(1) != chances.argmax(1)).any()
    if len(counts) == 2:
        assert (np.diff(np.diff(scores)[chances[:, 1].argsort(), 0]) > -1e-3).all()
