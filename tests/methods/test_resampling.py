from dataclasses import replace

import numpy as np
import pytest
from imblearn.combine import SMOTEENN, SMOTETomek
from imblearn.over_sampling import ADASYN, SMOTE, BorderlineSMOTE
from scipy import sparse

from methods.made_up import data_set, fold, round_task
from rounds import config as config_of
from rounds import run_round
from skewtune_trainables import resampling
from skewtune_trainables.methods import METHODS

CLEANERS = {"smote_enn": SMOTEENN, "smote_tomek": SMOTETomek}
RESAMPLERS = [name for name, method in METHODS.items() if method.resample and name not in CLEANERS]
SYNTHESISERS = {"smote": SMOTE, "borderline_smote": BorderlineSMOTE, "adasyn": ADASYN}


def resample(name, data, neighbours=5):
    return METHODS[name].resample(
        data.train_inputs, data.train_labels, config_of(neighbours=neighbours), 7
    )


@pytest.mark.parametrize(("name", "sampler"), SYNTHESISERS.items())
def test_where_nothing_is_amiss_the_rows_are_imbalanced_learns(name, sampler):
    data = fold((80, 30, 20))
    inputs, labels = sampler(random_state=7).fit_resample(data.train_inputs, data.train_labels)
    result = resample(name, data)
    first_class_filled = labels < 2
    np.testing.assert_array_equal(result.labels, labels)
    np.testing.assert_array_equal(result.inputs[first_class_filled], inputs[first_class_filled])
    assert result.notes == ()


@pytest.mark.parametrize(("name", "sampler"), CLEANERS.items())
def test_smote_with_cleaning_is_imbalanced_learns(name, sampler):
    data = fold((200, 60), width=2)
    inputs, labels = sampler(random_state=7).fit_resample(data.train_inputs, data.train_labels)
    result = resample(name, data)
    assert len(labels) < 400
    np.testing.assert_array_equal(result.labels, labels)
    np.testing.assert_array_equal(result.inputs, inputs)


def test_cleaning_never_drops_a_whole_class():
    data = fold((6, 6))
    data.train_inputs[:] = 0
    data.train_inputs[np.argsort(data.train_labels), 0] = [*range(0, 12, 2), *range(1, 12, 2)]
    result = resample("smote_enn", data)
    assert (np.bincount(result.labels).tolist(), result.notes) == (
        [6, 6],
        (resampling.NOT_CLEANED,),
    )


@pytest.mark.parametrize("name", RESAMPLERS)
@pytest.mark.parametrize("seed", range(8))
def test_any_class_sizes_come_out_about_even_and_within_their_class(name, seed):
    random = np.random.default_rng(seed)
    counts = (40, *random.choice([1, 2, 3, 5, 12, 39, 40], random.integers(1, 4)).tolist())
    data = fold(counts, density=0.5 if seed % 2 else None, seed=seed)
    result = resample(name, data, neighbours=int(random.integers(1, 60)))

    assert sparse.issparse(result.inputs) == data.layout.sparse
    expected = METHODS[name].resampled_rows(counts) / len(counts)
    slack = 0.5 if name == "adasyn" else 0
    np.testing.assert_allclose(np.bincount(result.labels), expected, rtol=slack)
    before, after = (sparse.csr_array(x).toarray() for x in (data.train_inputs, result.inputs))
    for label in range(len(counts)):
        given, made = before[data.train_labels == label], after[result.labels == label]
        assert np.all((given.min(0) - 1e-5 <= made) & (made <= given.max(0) + 1e-5))


@pytest.mark.parametrize(
    ("name", "counts", "note"),
    [
        ("smote", (40, 5), resampling.FEWER_NEIGHBOURS),
        ("smote", (40, 1), resampling.SINGLE_ROW),
        ("borderline_smote", (40, 20), resampling.NO_BORDER),
        ("adasyn", (40, 20), resampling.NOTHING_TO_ADD),
    ],
)
def test_a_fallback_fills_the_class_and_says_so(name, counts, note):
    data = fold(counts)
    data.train_inputs[data.train_labels == 1] += 100
    result = resample(name, data)
    assert result.notes == (note,)
    assert np.bincount(result.labels).tolist() == [40, 40]


def test_the_note_reaches_the_rounds_outcome():
    features, labels = data_set("table", (40, 5))
    outcome = run_round(round_task("smote", [config_of(epochs=1)], labels), features, labels)
    assert outcome.notes == (resampling.FEWER_NEIGHBOURS,)


@pytest.mark.parametrize("name", [*RESAMPLERS, *CLEANERS])
def test_a_resampled_row_keeps_all_that_is_known_of_its_source(name):
    given = fold((60, 20, 9)).train
    places = np.arange(len(given))
    given = replace(given, weights=places / 2, groups=places, times=-1.0 * places)
    rows, _ = resampling.resampled(given, METHODS[name], config_of(), 7)
    assert len(rows) != len(given)
    np.testing.assert_array_equal(rows.labels, given.labels[rows.groups])
    np.testing.assert_array_equal((rows.weights * 2, -rows.times), (rows.groups,) * 2)
    copied = (rows.features[:, None] == given.features).all(2).any(1)
    assert copied.any()
    if name in ("oversample", "undersample"):
        np.testing.assert_array_equal(rows.features, given.features[rows.groups])
