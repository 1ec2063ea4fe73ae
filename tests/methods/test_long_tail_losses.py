"""Focal, LDAM and class-balanced against their papers' formulas, and any row loss in a pack."""

import numpy as np
import pytest
import torch
from imblearn.ensemble import EasyEnsembleClassifier, RUSBoostClassifier
from scipy.special import softmax
from sklearn.ensemble import AdaBoostClassifier
from sklearn.tree import DecisionTreeClassifier

from methods.made_up import fold, member
from rounds import config
from skewtune_trainables.methods import METHODS
from skewtune_trainables.models.networks.mlp.learner import PackedLearner
from skewtune_trainables.nn.looped import SoloNetwork
from skewtune_trainables.own_code.naming import name_of
from trainables.made_up_rounds import members_of, small

COUNTS = np.array([1600, 100, 16])
OUTPUTS = np.random.default_rng(0).normal(0, 3, (30, 3))
LABELS = np.arange(30) % 3
ROWS = np.arange(30)


def losses_of(name, **settings):
    loss = METHODS[name].loss(config(**settings), COUNTS)
    return loss(torch.tensor(OUTPUTS), torch.tensor(LABELS)).numpy()


@pytest.mark.parametrize("gamma", [0, 0.5, 2])
def test_focal_is_equation_4_of_lin_et_al(gamma):
    own = softmax(OUTPUTS, axis=1)[ROWS, LABELS]
    np.testing.assert_allclose(losses_of("focal", gamma=gamma), -((1 - own) ** gamma) * np.log(own))


def test_focal_has_a_gradient_for_a_row_that_is_certain():
    outputs = torch.tensor([[200.0, 0]], requires_grad=True)
    METHODS["focal"].loss(config(gamma=0.5), COUNTS)(outputs, torch.tensor([0])).sum().backward()
    assert not outputs.grad.any()


def test_ldam_is_equation_12_of_cao_et_al():
    margins = 6 / COUNTS**0.25  # C = 6 gives the class of 16 rows a margin of 3.
    own = np.exp(OUTPUTS[ROWS, LABELS] - margins[LABELS])
    others = np.exp(OUTPUTS).sum(1) - np.exp(OUTPUTS[ROWS, LABELS])
    np.testing.assert_allclose(losses_of("ldam", margin=3), -np.log(own / (own + others)))


@pytest.mark.parametrize("beta", [0, 0.9, 0.9999])
def test_class_balanced_weighs_by_the_effective_number_of_cui_et_al(beta):
    inverse = np.array([1 / sum(beta**row for row in range(count)) for count in COUNTS])
    weights = METHODS["class_balanced"].class_weights(config(beta=beta), COUNTS)
    np.testing.assert_allclose(weights, 3 * inverse / inverse.sum())


@pytest.mark.parametrize("name", ["rusboost", "easy_ensemble"])
def test_the_ensembles_are_imbalanced_learns(name):
    data, tree = fold((80, 30, 20)), DecisionTreeClassifier(max_depth=2)
    reference = {
        "rusboost": RUSBoostClassifier(tree, n_estimators=20, learning_rate=0.5, random_state=5),
        "easy_ensemble": EasyEnsembleClassifier(
            10, AdaBoostClassifier(tree, n_estimators=2, learning_rate=0.5), random_state=5
        ),
    }[name].fit(data.train_inputs, data.train_labels)
    one = member(data, seed=5, trees=20, depth=2, shrinkage=0.5)
    scores = METHODS[name].learner([one], "cpu").train_epoch(0)[one].val_scores
    np.testing.assert_allclose(
        np.exp(scores), reference.predict_proba(data.validation_inputs), 1e-5
    )


def against_the_batch(outputs, targets, power=1.0):
    """It is not a loss of each row alone, and it writes to its arguments."""
    outputs -= outputs.mean(0)
    return torch.nn.functional.cross_entropy(outputs, targets, reduction="none") ** power


def poisoned(outputs, targets):
    return outputs.sum(1) * float("nan")


@pytest.mark.parametrize("method", ["cost_sensitive", "focal", "ldam"])
def test_a_row_loss_trains_in_a_pack_as_in_a_plain_module(method):
    own = name_of(against_the_batch)
    configs = [
        small(loss=own, loss__power=2, tau=3, gamma=1, margin=2),
        small(loss="hinge2"),
        small(loss=name_of(poisoned)),
        small(loss=own, lr=0.003),
    ]
    # The last bias gets a gradient of rounding errors from this loss, which Adam would amplify.
    configs = [config(each, optimizer="sgd") for each in configs]
    members = members_of(configs, method=method, folds=2)
    pack = PackedLearner(members, "cpu")
    packed = [pack.train_epoch(epoch) for epoch in range(2)][-1]
    for one in (each for each in members if "poisoned" not in each.loss.name):
        alone = SoloNetwork(one, "cpu")
        expected = [alone.train_epoch(epoch) for epoch in range(2)][-1]
        np.testing.assert_allclose(packed[one].val_scores, expected.val_scores, atol=2e-4)
        assert packed[one].train_loss == pytest.approx(expected.train_loss, rel=1e-4)
