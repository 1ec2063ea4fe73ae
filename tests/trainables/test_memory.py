"""A round that does not fit in memory splits, and ends as it would have, up to rounding."""

import numpy as np
import pytest
import torch

from rounds import run_round
from skewtune_trainables.models.networks.mlp.pack import Pack
from skewtune_trainables.round import groups
from trainables.made_up_rounds import small, table, task_for

FEATURES, LABELS = table(gap=1.5)
CONFIGS = [
    small(lr=lr, encoding=encoding, epochs=12)
    for lr in (1e-4, 2e-3, 1e-2)
    for encoding in ("standard", "minmax", "bins")
]
TASK = task_for(LABELS, CONFIGS, pruning=True)


@pytest.fixture(scope="module")
def undisturbed():
    return run_round(TASK, FEATURES, LABELS)


def assert_same(found, expected):
    for one, other in zip(found.trials, expected.trials, strict=True):
        assert (one.state, one.best_epoch, one.score) == (
            other.state,
            other.best_epoch,
            other.score,
        )
        assert one.curves.val_loss == pytest.approx(other.curves.val_loss, rel=1e-4)
    assert found.winner == expected.winner
    np.testing.assert_allclose(found.test_scores, expected.test_scores, atol=1e-4)


def full_card():
    raise torch.OutOfMemoryError("CUDA out of memory.")


def raising(message):
    def fail():
        raise RuntimeError(message)

    return fail


def failing(monkeypatch, name, when, fail=full_card):
    """Make a method of `Pack` fail. The list that is returned grows with each failure."""
    original, failures = getattr(Pack, name), []

    def method(pack, *arguments):
        result = original(pack, *arguments)
        if when(pack, *arguments):
            failures.append(name)
            fail()
        return result

    monkeypatch.setattr(Pack, name, method)
    return failures


@pytest.mark.parametrize(
    "fail",
    [
        full_card,
        lambda: torch.empty(2**60),
        lambda: np.empty(2**59),
        raising("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
        raising("CUDA error: out of memory"),
    ],
    ids=["gpu", "torch", "numpy", "cublas", "context"],
)
def test_a_pack_that_is_too_large_splits(monkeypatch, undisturbed, fail):
    failures = failing(monkeypatch, "__init__", lambda pack, *_: len(pack.members) > 6, fail)
    assert_same(run_round(TASK, FEATURES, LABELS), undisturbed)
    assert failures


@pytest.mark.parametrize(
    ("name", "when"),
    [
        ("train_epoch", lambda pack, epoch: epoch == 3 and len(pack.members) > 3),
        ("snapshot", lambda pack, position: position > 8),
        ("state", lambda pack, position: True),
    ],
)
def test_memory_may_run_out_at_any_moment(monkeypatch, undisturbed, name, when):
    failures = failing(monkeypatch, name, when)
    assert_same(run_round(TASK, FEATURES, LABELS), undisturbed)
    assert failures


def test_a_round_over_the_hosts_budget_trains_in_parts(monkeypatch, undisturbed):
    monkeypatch.setattr(groups, "CPU_BUDGET", 1)
    failures = failing(monkeypatch, "__init__", lambda pack, *_: len(pack.members) > 3)
    assert_same(run_round(TASK, FEATURES, LABELS), undisturbed)
    assert not failures


def test_one_config_that_does_not_fit_fails_the_round(monkeypatch):
    failing(monkeypatch, "__init__", lambda *_: True)
    with pytest.raises(torch.OutOfMemoryError):
        run_round(TASK, FEATURES, LABELS)


def test_another_error_is_not_tried_again(monkeypatch):
    failures = failing(monkeypatch, "train_epoch", lambda *_: True, torch.ones(2).item)
    with pytest.raises(RuntimeError, match="2 elements"):
        run_round(TASK, FEATURES, LABELS)
    assert len(failures) == 1


@pytest.mark.gpu
def test_a_card_that_is_really_full():
    configs = [small(hidden=(2048, 2048), lr=1e-4, epochs=2)] * 8
    task = task_for(LABELS, configs)
    expected = run_round(task, FEATURES, LABELS, "cuda")
    torch.cuda.empty_cache()
    failures_before = torch.cuda.memory_stats()["num_ooms"]
    torch.cuda.set_per_process_memory_fraction(2**30 / torch.cuda.mem_get_info()[1])
    try:
        found = run_round(task, FEATURES, LABELS, "cuda")
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert torch.cuda.memory_stats()["num_ooms"] > failures_before
    for one, other in zip(found.trials, expected.trials, strict=True):
        assert one.curves.val_loss == pytest.approx(other.curves.val_loss, rel=1e-2)
