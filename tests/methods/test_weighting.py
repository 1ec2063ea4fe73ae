import numpy as np
import pytest

from methods.made_up import data_set, round_task
from rounds import config as config_of
from rounds import run_round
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
    np.testing.assert_allclose(METHODS[name].class_weights(config_of(tau=tau), COUNTS), weights)


def test_logit_shift_by_hand():
    shift = METHODS["logit_adjusted"].logit_shift(config_of(adjustment=2), COUNTS)
    np.testing.assert_allclose(np.exp(shift), [0.16, 0.01, 0.25])


@pytest.mark.parametrize("kind", ["table", "text"])
@pytest.mark.parametrize("name", ["plain", "cost_sensitive"])
def test_half_the_loss_is_half_the_step_at_twice_the_decay(name, kind):
    features, labels = data_set(kind, (60, 24))
    whole = config_of(tau=2, loss="l2", optimizer="sgd", lr=0.01, weight_decay=0.02, epochs=3)
    half = config_of(whole, loss_scale=0.5, lr=0.02, weight_decay=0.01)
    first, second = (
        run_round(round_task(name, [config], labels), features, labels).trials[0].curves.val_loss
        for config in (whole, half)
    )
    np.testing.assert_allclose(first, 2 * np.array(second), rtol=1e-4)
