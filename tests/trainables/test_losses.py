import math

import numpy as np
import pytest
import torch
from torch.nn import functional

from skewtune_trainables.losses import LOSSES
from skewtune_trainables.losses.module import CostSensitiveLoss

LN3 = math.log(3)


def loss_and_gradient(form, outputs, labels, counts=None, tau=0.0):
    outputs = torch.tensor(outputs, dtype=torch.float32, requires_grad=True)
    criterion = CostSensitiveLoss(form, counts or [1] * outputs.shape[1], tau)
    loss = criterion(outputs, torch.tensor(labels))
    loss.backward()
    return loss.item(), outputs.grad.numpy()


@pytest.mark.parametrize(
    ("form", "value", "slope"),
    [
        ("l2", 1, -2),
        ("l2_sigmoid", 0.5, -0.25),
        ("hinge", 1, -1),
        ("hinge2", 1, -2),
        ("hinge3", 1, -3),
        ("cross_entropy", math.log(2), -0.5),
        ("mfe", 0.25, -0.125),
        ("msfe", 0.0625, -0.0625),
    ],
)
def test_value_and_slope_at_zero_outputs(form, value, slope):
    loss, gradient = loss_and_gradient(form, [[0, 0]], [0])
    assert (loss, gradient[0, 0]) == pytest.approx((value, slope))


# The sigmoids of (ln 3, 0, -ln 3) are (3/4, 1/2, 1/4), and their softmax is (9, 3, 1) / 13.
@pytest.mark.parametrize(
    ("form", "outputs", "value", "gradient"),
    [
        ("l2", [2, 1, -1], 5, [4, 0, -2]),
        ("hinge", [2, 1, -1], 2, [1, -1, 0]),
        ("hinge2", [2, 1, -1], 4, [4, -4, 0]),
        ("hinge3", [2, 1, -1], 8, [12, -12, 0]),
        ("hinge", [0, 1.5, -1], 0, [0, 0, 0]),
        ("hinge3", [0, 1.5, -1], 0, [0, 0, 0]),
        ("cross_entropy", [LN3, 0, -LN3], math.log(13 / 3), [9 / 13, -10 / 13, 1 / 13]),
        ("cross_entropy", [1000, 0, 0], 1000, [1, -1, 0]),
        ("l2_sigmoid", [LN3, 0, -LN3], 7 / 8, [9 / 32, -1 / 4, 3 / 32]),
        ("mfe", [LN3, 0, -LN3], 7 / 16, [9 / 64, -1 / 8, 3 / 64]),
        ("msfe", [LN3, 0, -LN3], 49 / 256, [63 / 512, -7 / 64, 21 / 512]),
    ],
)
def test_a_row_of_the_second_of_three_classes(form, outputs, value, gradient):
    loss, found = loss_and_gradient(form, [outputs], [1])
    assert loss == pytest.approx(value)
    assert found[0] == pytest.approx(gradient, abs=1e-6)


@pytest.mark.parametrize(
    ("form", "value"), [("l2_sigmoid", 2 * 0.09), ("mfe", 0.5444), ("msfe", 0.2520)]
)
def test_wangs_example_with_4_of_90_and_5_of_10_rows_wrong(form, value):
    predicted = np.repeat([0, 1, 0, 1], [86, 4, 5, 5])
    outputs = 100 * np.eye(2)[predicted] - 50
    loss, _ = loss_and_gradient(form, outputs, [0] * 90 + [1] * 10)
    assert loss == pytest.approx(value, abs=5e-5)


def test_rows_weigh_by_tau_and_the_sum_is_divided_by_the_rows():
    loss, gradient = loss_and_gradient("l2", [[0, 0, 0]] * 3, [0, 1, 2], [100, 50, 10], tau=2)
    assert loss == pytest.approx((1 + 2 + 2.8) / 3)
    assert gradient == pytest.approx(-2 / 3 * np.diag([1, 2, 2.8]))


def test_cross_entropy_without_tau_is_torchs():
    outputs = torch.randn(20, 5, generator=torch.Generator().manual_seed(0))
    labels = torch.arange(20) % 5
    loss = CostSensitiveLoss("cross_entropy", torch.tensor([9, 7, 5, 3, 1]))(outputs, labels)
    torch.testing.assert_close(loss, functional.cross_entropy(outputs, labels))


@pytest.mark.parametrize("form", LOSSES)
def test_gradients_match_finite_differences(form):
    outputs = torch.randn(6, 4, dtype=torch.float64, generator=torch.Generator().manual_seed(1))
    criterion, labels = CostSensitiveLoss(form, [4, 3, 2, 1]), torch.tensor([0, 0, 0, 1, 1, 3])
    assert torch.autograd.gradcheck(lambda o: criterion(o, labels), outputs.requires_grad_())


@pytest.mark.parametrize("form", LOSSES)
def test_padding_rows_do_not_count(form):
    outputs = torch.randn(7, 3, generator=torch.Generator().manual_seed(2))
    targets, weights = (
        functional.one_hot(torch.arange(7) % 3).float(),
        torch.tensor([1.0, 2.0, 5.0]),
    )
    targets[5:] = 0
    torch.testing.assert_close(
        LOSSES[form].batch(outputs, targets, weights),
        LOSSES[form].batch(outputs[:5], targets[:5], weights),
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("focal", [5, 1]), "Choose from: l2"),
        (("l2", [5]), "at least two classes"),
        (("l2", [5, -1]), "class_counts"),
        (("l2", [0, 0]), "class_counts"),
        (("l2", [5, math.inf]), "class_counts"),
        (("l2", [5, 1], -1), "tau must be"),
        (("l2", [5, 1], math.nan), "tau must be"),
        (("mfe", [5, 1], 2), "takes no tau"),
    ],
)
def test_bad_settings_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        CostSensitiveLoss(*arguments)


@pytest.mark.parametrize(
    ("outputs", "labels"),
    [
        (torch.zeros(4, 1), torch.zeros(4, dtype=torch.long)),
        (torch.zeros(4, 2), torch.zeros(4, 1, dtype=torch.long)),
        (torch.zeros(4, 2), torch.zeros(4)),
    ],
)
def test_shapes_that_would_broadcast_are_refused(outputs, labels):
    with pytest.raises(ValueError, match=r"Expected outputs \[rows, 2\]"):
        CostSensitiveLoss("l2", [5, 1])(outputs, labels)
