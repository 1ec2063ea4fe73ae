"""The encoders that learn from labels, against scikit-learn's."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import TargetEncoder

from skewtune_trainables.encoders import Encoder
from skewtune_trainables.rows import UNSEEN_CATEGORY, Features, Rows

ROWS = 2000


def labels_of(classes=2):
    return np.random.default_rng(1).choice(
        classes, ROWS, p=[0.9, *[0.1 / (classes - 1)] * (classes - 1)]
    )


def merchants(codes):
    codes = np.asarray(codes, np.int32)[:, None]
    return Features(np.empty((len(codes), 0)), codes, many_valued=np.array([0]))


def texts(labels, *signals):
    """A number, and for each of `signals` a text column of 300 terms, 20 of which may tell."""
    random, rates = np.random.default_rng(0), np.full((len(signals), ROWS, 300), 0.02)
    for column, signal in zip(rates, signals, strict=True):
        column[labels == 1, :20] += signal
    counts = csr_array(random.poisson(np.hstack(rates)).astype(np.float32))
    owners = np.repeat(np.arange(len(signals)), 300)
    return Features(
        random.normal(size=(ROWS, 1)), np.empty((ROWS, 0), np.int32), counts, term_owners=owners
    )


@pytest.mark.parametrize("classes", [2, 3])
def test_target_encoding_is_scikit_learns_as_a_log_ratio(classes):
    labels, codes = labels_of(classes), np.random.default_rng(0).integers(-1, 500, ROWS)
    encoder, _ = Encoder.fit_encode(Rows(merchants(codes), labels), "standard")
    encoder = Encoder.from_arrays(encoder.arrays())
    new = np.array([*range(-1, 510), UNSEEN_CATEGORY])
    shares = TargetEncoder(smooth=10.0).fit(codes[:, None], labels).transform(new[:, None])
    shares = np.hstack([1 - shares, shares]) if classes == 2 else shares
    lift = np.log(shares / (np.bincount(labels) / ROWS))
    counts = np.log1p((new[:, None] == codes).sum(1, keepdims=True)) / 4
    expected = np.hstack([np.diff(lift) if classes == 2 else lift, counts])
    encoded = encoder.encode(merchants(new))
    np.testing.assert_allclose(encoded[:, -expected.shape[1] :], expected, atol=1e-5)
    assert encoder.width == encoded.shape[1] <= 16 + expected.shape[1]
    assert set(encoder.known_categories(0)) == set(codes)


def test_an_id_tells_the_training_rows_nothing():
    labels = labels_of()
    _, inputs = Encoder.fit_encode(Rows(merchants(np.arange(ROWS)), labels), "standard")
    assert not inputs.any()
    pairs = merchants(np.arange(ROWS) // 2)
    encoder, inputs = Encoder.fit_encode(Rows(pairs, labels), "standard")
    assert roc_auc_score(labels, inputs[:, 0]) == pytest.approx(0.5, abs=0.05)
    assert roc_auc_score(labels, encoder.encode(pairs)[:, 0]) > 0.9


def test_text_beside_a_number_is_a_ridge_classifiers_score():
    labels = labels_of()
    features = texts(labels, 0.1, 0)
    encoder, inputs = Encoder.fit_encode(Rows(features, labels), "standard")
    assert (features.kind, encoder.layout(2).sparse, inputs.shape) == ("table", False, (ROWS, 3))
    tf_idf = TfidfTransformer().fit_transform(features.term_counts[:, :300].log1p())
    ridge = RidgeClassifier(4.0, class_weight="balanced").fit(tf_idf, labels)
    encoded = Encoder.from_arrays(encoder.arrays()).encode(features)
    assert np.corrcoef(encoded[:, 1], ridge.decision_function(tf_idf))[0, 1] > 0.999
    assert 0.75 < roc_auc_score(labels, inputs[:, 1]) < roc_auc_score(labels, encoded[:, 1]) - 0.03
    assert inputs[:, 1].std() == pytest.approx(1, abs=1e-3)
    assert not inputs[:, 2].any()
    assert not encoded[:, 2].any()


def test_a_class_of_one_row_and_a_text_of_no_terms():
    labels = (np.arange(ROWS) == 7).astype(np.int64)
    features = texts(labels, 0)
    assert np.isfinite(Encoder.fit_encode(Rows(features, labels), "standard")[1]).all()
    features.term_counts.data[:] = 0
    encoder, inputs = Encoder.fit_encode(Rows(features, labels), "standard")
    assert inputs.shape == encoder.encode(features).shape == (ROWS, 1)


def test_a_lone_text_gives_scores_or_terms_by_its_encoding():
    labels = labels_of()
    lone = replace(texts(labels, 0.1), numbers=np.empty((ROWS, 0)))
    scored, counted = (
        Encoder.fit_encode(Rows(lone, labels), each)[1] for each in ("scores", "minmax")
    )
    assert (lone.kind, scored.shape) == ("text", (ROWS, 1))
    expected = TfidfTransformer().fit_transform(lone.term_counts.log1p())
    np.testing.assert_allclose(counted.toarray(), expected.toarray(), atol=1e-6)
    as_released = replace(lone, term_owners=None)
    assert Encoder.fit_encode(Rows(as_released, labels), "scores")[1].shape == (ROWS, 300)
