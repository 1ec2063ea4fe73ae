from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.optimize import nnls
from torch import nn
from torch.nn import functional

from methods.made_up import data_set, fold, member, round_task
from methods.plain_gamo import PlainGamo, dense
from rounds import config as config_of
from rounds import run_round
from skewtune_trainables.api import DataShape
from skewtune_trainables.cost import trial_seconds
from skewtune_trainables.methods import METHODS
from skewtune_trainables.models.gamo import generator, layers, players, sizes
from skewtune_trainables.models.gamo.learner import GamoLearner
from skewtune_trainables.models.gamo.rows import BALANCED, LARGE_CLASS, Rows, Supply
from skewtune_trainables.models.gamo.sizes import MOST_MIXED_ROWS, adversary_weights
from skewtune_trainables.models.gamo.tape import Tape

VARIANTS = ["least_squares", "cross_entropy"]
WAYS = ["masked", "by_class", "sparse", "sparse_filled_out", "cnn", "own", "own_sparse"]
NO_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
DEVICES = ["cpu", pytest.param("cuda", marks=[pytest.mark.gpu, NO_GPU])]


def own_network(input_shape, classes):
    return nn.Sequential(nn.Linear(input_shape[0], 8), nn.Tanh(), nn.Linear(8, classes))


@pytest.fixture(params=WAYS)
def player(request, monkeypatch):
    """A member for each way through the code."""
    way = request.param
    if way == "by_class":
        monkeypatch.setattr(sizes, "MOST_MASKED_PRODUCTS", 0)
    if way == "cnn":
        # So few rare rows that their features are renewed at every step, as the reference's are.
        return member(fold((40, 4, 3), image=True), network="cnn", batch_size=32)
    density = {"sparse": 0.05, "own_sparse": 0.05, "sparse_filled_out": 0.9}.get(way)
    network = "methods.test_gamo:own_network" if "own" in way else "mlp"
    return member(fold(width=40, density=density), network=network, lr=0.01, weight_decay=0.01)


def as_rows(values, labels, classes):
    one_hot = functional.one_hot(labels, classes)
    return Rows(torch.cat([values, torch.ones(len(labels), 1), one_hot], 1)[None], values.shape[1])


@torch.inference_mode()
def first_samples(game, data):
    """Fresh `[samples, width]`, their labels, and the noise behind them."""
    supply, tape = Supply(data, game.members[0].config.batch_size, "cpu"), Tape()
    draws = next(supply.draw(99, 1))
    labels, basis = draws.labels[0, supply.batch :], game.generator.basis
    noise = as_rows(draws.noise[0], labels, data.layout.classes)
    mixes = game.generator.generate(tape, noise, draws.drawn[0]).outputs[0]
    tape.replay()
    return mixes if basis is None else mixes @ basis.to_dense(), labels, draws.noise[0]


@torch.inference_mode()
def outputs_of(player, samples, labels, classes):
    """`[samples, outputs]`."""
    return player.forward(Tape(), as_rows(samples, labels, classes), learning=False).outputs[0].T


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("variant", VARIANTS)
def test_the_game_matches_plain_modules(player, variant, device):
    if device == "cuda" and player.config.network == "cnn":
        player = replace(player, config=config_of(player.config, lr=0))  # Dropout draws differ.
    player = replace(player, config=config_of(player.config, gamo_loss=variant, schedule="cosine"))
    learner, reference = GamoLearner([player], device), PlainGamo(player)
    for epoch in range(2):
        result, (loss, scores) = learner.train_epoch(epoch)[player], reference.train_epoch(epoch)
        np.testing.assert_allclose(result.val_scores, scores, atol=2e-3)
    snapshot = learner.snapshot(player).scores(player.data.validation_inputs)
    np.testing.assert_allclose(snapshot, result.val_scores, atol=1e-3)
    if device == "cuda":
        return
    assert result.train_loss == pytest.approx(loss, abs=1e-4)
    [game] = learner.games
    samples, labels, noise = first_samples(game, player.data)
    one_hot = functional.one_hot(labels, 3).float()
    expected = reference.generate(noise, labels, one_hot)
    torch.testing.assert_close(samples, expected, atol=2e-3, rtol=0)
    torch.testing.assert_close(
        outputs_of(game.discriminator, samples, labels, 3).sigmoid(),
        reference.discriminator(torch.cat([expected, one_hot], 1)),
        atol=2e-4,
        rtol=0,
    )


def test_bfloat16_products_round_but_stay_close_to_plain_modules(player, monkeypatch):
    exact = GamoLearner([player], "cpu")
    exact.train_epoch(0)
    for module in (generator, players):
        monkeypatch.setattr(module, "product_dtype", lambda precision, device: torch.bfloat16)
    monkeypatch.setattr(layers, "FEWEST_ROUNDED_PRODUCTS", 0)
    rounded = GamoLearner([player], "cpu")
    result, (loss, scores) = rounded.train_epoch(0)[player], PlainGamo(player).train_epoch(0)
    assert result.train_loss == pytest.approx(loss, abs=5e-3)
    np.testing.assert_allclose(result.val_scores, scores, atol=0.05)
    ours, expected = (first_samples(each.games[0], player.data)[0] for each in (rounded, exact))
    assert 0 < (ours - expected).abs().max() < 0.05


def test_drawing_an_epoch_in_parts_changes_nothing(player, monkeypatch):
    whole = GamoLearner([player], "cpu").train_epoch(0)[player]
    monkeypatch.setattr("skewtune_trainables.models.gamo.game.VALUES_AT_ONCE", 0)
    in_parts = GamoLearner([player], "cpu").train_epoch(0)[player]
    np.testing.assert_array_equal(in_parts.val_scores, whole.val_scores)
    assert in_parts.train_loss == pytest.approx(whole.train_loss)


def test_samples_are_convex_mixes_of_their_own_classs_rows(player):
    data, [game] = player.data, GamoLearner([player], "cpu").games
    game.train_epoch(0)
    samples, labels, _ = first_samples(game, data)
    features = (game.classifier.body or nn.Identity())(dense(data.train_inputs)).detach().numpy()

    def distance_to_hull(sample, label):
        corners = features[data.train_labels == label].T
        return nnls(np.vstack([corners, np.ones(corners.shape[1])]), np.append(sample, 1))[1]

    assert set(labels.tolist()) == {1, 2}
    for sample, label in zip(samples.numpy(), labels.tolist(), strict=True):
        assert distance_to_hull(sample, label) < 1e-4
        assert distance_to_hull(sample, 3 - label) > 1e-2


@pytest.mark.parametrize(("density", "stays_sparse"), [(0.05, True), (0.9, False)])
def test_mixes_of_sparse_rows_are_filled_out_only_where_that_is_cheaper(density, stays_sparse):
    data = fold(width=40, density=density)
    [game] = GamoLearner([member(data)], "cpu").games
    assert (game.generator.basis is not None) == stays_sparse


def test_classes_are_drawn_in_proportion_to_their_missing_rows():
    supply = Supply(fold((1000, 700, 100)), 64, "cpu")
    labels = torch.cat(
        [each.labels[:, 64:] for epoch in range(5) for each in supply.draw(epoch, 8)]
    )
    shares = labels.flatten().bincount() / labels.numel()
    np.testing.assert_allclose(shares, [0, 0.25, 0.75], atol=0.02)


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("role", ["classifier", "discriminator", "generator"])
def test_each_player_learns_against_opponents_that_stand_still(role, variant, monkeypatch):
    player = member(fold((80, 20)), gamo_loss=variant, lr=0.01)
    data, [game] = player.data, GamoLearner([player], "cpu").games

    def score():
        samples, labels, _ = first_samples(game, data)
        right = outputs_of(game.classifier, samples, labels, 2).softmax(-1)[..., 1].mean()
        passing = outputs_of(game.discriminator, samples, labels, 2).sigmoid().mean()
        real = dense(data.train_inputs[data.train_labels == 1][: len(labels)])
        told_apart = outputs_of(game.discriminator, real, labels, 2).sigmoid().mean() - passing
        return {"classifier": right, "discriminator": told_apart, "generator": passing - right}[
            role
        ]

    if role == "generator":
        for epoch in range(4):
            game.train_epoch(epoch)
    for opponent in {"classifier", "discriminator", "generator"} - {role}:
        monkeypatch.setattr(getattr(game, opponent), "step", lambda: None)
    game.keep([0])  # It records the step anew.
    before = score().item()
    for epoch in range(4, 34):
        game.train_epoch(epoch)
    assert score().item() > before + 0.05


@pytest.mark.parametrize("by_class", [False, True])
def test_a_member_is_not_moved_by_its_pack_by_a_diverging_one_or_by_a_drop(by_class, monkeypatch):
    if by_class:
        monkeypatch.setattr(sizes, "MOST_MASKED_PRODUCTS", 0)
    narrow, wide = fold(width=5, epoch_rows=62), fold((40, 15, 7), width=7, seed=1)
    watched = member(narrow, seed=1, lr=0.01)
    others = [
        member(wide, seed=2, gamo_loss="cross_entropy", weight_decay=0.1),
        member(narrow, seed=3, lr=1e38),
    ]
    pack, alone = GamoLearner([others[0], watched, others[1]], "cpu"), GamoLearner([watched], "cpu")
    assert len(pack.games) == 1 + by_class
    for epoch in range(3):
        results = pack.train_epoch(epoch)
        expected = alone.train_epoch(epoch)[watched].val_scores
        np.testing.assert_allclose(results[watched].val_scores, expected, atol=1e-4)
        if epoch == 1:
            assert not np.isfinite(results[others[1]].val_loss)
            pack.drop(others)
    assert list(results) == [watched]
    scores = pack.snapshot(watched).scores(narrow.validation_inputs)
    np.testing.assert_allclose(scores, expected, atol=1e-4)


@pytest.mark.parametrize("variant", VARIANTS)
def test_it_lifts_rare_recall_over_plain(variant):
    features, labels = data_set("table", (900, 60), gap=1.2)
    test_rows = np.arange(0, len(labels), 2)
    config = config_of(lr=0.003, hidden=(16,), epochs=8, gamo_loss=variant)

    def recalls(method):
        task = round_task(method, [config], labels, test_rows)
        predicted = run_round(task, features, labels).test_scores.argmax(1)
        return [np.mean(predicted[labels[test_rows] == label] == label) for label in (0, 1)]

    (_, plain_rare), (common, rare) = recalls("plain"), recalls("gamo")
    assert rare > plain_rare + 0.3
    assert common > 0.6


def test_the_generator_stops_growing_with_a_large_class():
    counts = (3 * MOST_MIXED_ROWS, 2 * MOST_MIXED_ROWS)
    player = member(fold(counts), batch_size=2048)
    [game] = GamoLearner([player], "cpu").games
    assert game.generator.head.weight.value.shape[1] == MOST_MIXED_ROWS
    weights = sum(
        each.value.numel() for each in game.generator.parameters + game.discriminator.parameters
    )
    assert adversary_weights(6, counts) == pytest.approx(weights, rel=0.03)
    assert game.train_epoch(0)[player].notes == (LARGE_CLASS,)


def test_the_estimate_counts_the_adversaries_only_where_they_play():
    config = config_of(hidden=(96, 48), batch_size=32)

    def over_plain(counts):
        shape = DataShape("table", counts, 30)
        gamo, plain = (trial_seconds(METHODS[name], config, shape) for name in ("gamo", "plain"))
        return gamo / plain

    assert over_plain((500, 500)) == 1
    assert 3 < over_plain((600, 400)) < over_plain((900, 100))


def test_with_even_classes_it_says_that_nothing_was_generated():
    player = member(fold((20, 20)))
    assert GamoLearner([player], "cpu").train_epoch(0)[player].notes == (BALANCED,)
