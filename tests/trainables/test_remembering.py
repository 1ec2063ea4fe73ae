import numpy as np

from skewtune_trainables.encoders.numbers import NumberEncoder
from skewtune_trainables.encoders.remembering import MOST_REMEMBERED, remembered


def test_an_encoder_is_fitted_again_only_for_other_rows_labels_or_encodings():
    numbers, labels = np.random.default_rng(0).normal(size=(60, 3)), np.arange(60) % 2
    first = NumberEncoder.fit(numbers, labels, "cuts")
    assert NumberEncoder.fit(np.asfortranarray(numbers), labels.copy(), "cuts") is first
    assert NumberEncoder.fit(numbers, 1 - labels, "cuts") is not first
    assert NumberEncoder.fit(numbers, labels, "bins") is not first
    numbers[:, 0] += 1
    assert NumberEncoder.fit(numbers, labels, "cuts").fill[0] > first.fill[0] + 0.99


def test_the_fit_that_was_used_longest_ago_is_forgotten():
    fits = []
    fit = remembered(lambda number: fits.append(number) or [number])
    for number in [*range(MOST_REMEMBERED), 0, -1, 0, 1]:
        fit(number)
    assert fits == [*range(MOST_REMEMBERED), -1, 1]
