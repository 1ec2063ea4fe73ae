import numpy as np
import pytest

from skewtune_trainables.config import Config
from skewtune_trainables.methods import METHODS

COUNTS = np.array([80, 20, 100])


@pytest.mark.parametrize(
    ("name", "tau", "weights"),
    [
        ("cost_sensitive", 0, [1, 1, 1]),
        ("cost_sensitive", 5, [2, 5, 1]),
        ("st1", 5, [1.25, 5, 1]),
    ],
)
def test_class_weights_by_hand(name, tau, weights):
    np.testing.assert_allclose(METHODS[name].class_weights(Config(tau=tau), COUNTS), weights)


def test_logit_shift_by_hand():
    shift = METHODS["logit_adjusted"].logit_shift(Config(adjustment=2), COUNTS)
    np.testing.assert_allclose(np.exp(shift), [0.16, 0.01, 0.25])
