"""The folds inside the encoders keep to groups and to time."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array

from skewtune_trainables.encoders import Encoder
from skewtune_trainables.encoders.cross_fitting import cross_fitted
from skewtune_trainables.rows import Features, Rows

ROWS = 1800


def cuts(rows):
    found = []
    cross_fitted(rows, 1, lambda rest, part: found.append((rest, part)) or part[:, None])
    return found


def events(kind):
    """Three rows of one label, which share a category or a word that says nothing of others."""
    event = np.arange(ROWS) // 3
    labels = (np.random.default_rng(0).random(ROWS) < 0.2).astype(int)[event]
    numbers, codes = np.zeros((ROWS, 1)), event[:, None].astype(np.int32)
    if kind == "category":
        return Rows(Features(numbers, codes, many_valued=np.array([0])), labels), event
    words = csr_array((np.ones(ROWS, np.float32), (np.arange(ROWS), event)))
    owners = np.zeros(words.shape[1], int)
    return Rows(Features(numbers, codes[:, :0], words, term_owners=owners), labels), event


def gives_labels_away(rows):
    inputs = Encoder.fit_encode(rows, "standard")[1]
    assert np.isfinite(inputs).all()
    varying = inputs[:, inputs.std(0) > 1e-6]
    return any(abs(np.corrcoef(column, rows.labels)[0, 1]) > 0.2 for column in varying.T)


@pytest.mark.parametrize("kind", ["category", "text"])
@pytest.mark.parametrize("key", ["groups", "times"])
def test_an_event_does_not_teach_its_own_rows(kind, key):
    rows, event = events(kind)
    assert gives_labels_away(rows)
    assert not gives_labels_away(replace(rows, **{key: event}))


@pytest.mark.parametrize("kind", ["category", "text"])
def test_a_study_from_before_encodes_as_it_did(kind):
    rows, event = events(kind)
    earlier = replace(rows.features, cross_fits_apart=False)
    encoded = Encoder.fit_encode(Rows(earlier, rows.labels, groups=event, times=event), "standard")
    assert np.array_equal(encoded[1], Encoder.fit_encode(rows, "standard")[1])


@pytest.mark.parametrize("kind", ["category", "text"])
def test_a_class_that_comes_late_and_a_single_group_can_be_encoded(kind):
    rows, event = events(kind)
    late = replace(rows, labels=rows.labels * (event > 400), times=event)
    for each in (late, replace(rows, groups=0 * event)):
        assert np.isfinite(Encoder.fit_encode(each, "standard")[1]).all()


def test_rows_learn_from_earlier_rows_of_other_groups():
    random = np.random.default_rng(0)
    times, groups = random.integers(50, size=ROWS), random.integers(900, size=ROWS)
    found = cuts(Rows(None, random.integers(2, size=ROWS), groups=groups, times=times))
    assert sum(len(part) for _, part in found) > 0.85 * ROWS
    for rest, part in found:
        assert times[rest].max() < times[part].min()
        assert not np.isin(groups[rest], groups[part]).any()


def test_groups_of_a_rare_class_are_spread_over_the_parts():
    groups = np.arange(ROWS) // 6
    labels = (np.arange(ROWS) % 180 == 5).astype(int)
    assert [labels[part].sum() for _, part in cuts(Rows(None, labels, groups=groups))] == [2] * 5


@pytest.mark.parametrize("groups", [None, np.arange(ROWS)[::-1] * 2])
def test_lone_rows_are_dealt_out_by_class(groups):
    labels = np.random.default_rng(1).integers(3, size=ROWS)
    shuffled = np.random.default_rng(0).permutation(ROWS)
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    parts = [part.tolist() for _, part in cuts(Rows(None, labels, groups=groups))]
    assert parts == [sorted(by_class[part::5]) for part in range(5)]
