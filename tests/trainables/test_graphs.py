"""Replayed from CUDA graphs, a pack learns what it does call by call.

With no card, a stand-in for `torch.cuda` records each call with its tensors and numbers, as a
capture does, and replays those and no Python.
"""

import gc
import weakref
from contextlib import contextmanager, nullcontext
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from skewtune_trainables.models.networks.mlp import launchers, pack
from skewtune_trainables.models.networks.mlp.launchers import (
    GRAPHS_VARIABLE,
    Eager,
    Graphs,
    launcher_for,
)
from skewtune_trainables.models.networks.mlp.learner import PackedLearner
from skewtune_trainables.own_code.naming import name_of
from trainables.made_up_rounds import members_of, small
from trainables.test_packs import OPTIMIZERS, every_loss

LIKE_A_CARD = "cpu:0"
DEVICES = [LIKE_A_CARD, pytest.param("cuda", marks=pytest.mark.gpu)]


def tensors(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


class RecordedGraph(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls, self.has_just_run = [], True

    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        result = function(*arguments, **keywords or {})
        assert result is None or tensors(result), f"{function} reads a value back"
        assert "lift_fresh" not in str(function), "a tensor is made of the host's values"
        self.calls.append((function, arguments, keywords or {}, result))
        return result

    def replay(self):
        for function, arguments, keywords, result in [] if self.has_just_run else self.calls:
            fresh = tensors(function(*arguments, **keywords))
            for old, new in zip(tensors(result), fresh, strict=True):
                if old.data_ptr() != new.data_ptr():
                    old.copy_(new)
        self.has_just_run = False


@pytest.fixture
def captures(device, monkeypatch):
    """Weak references to the graphs that have been captured."""
    made = []
    if device == LIKE_A_CARD:
        stream = SimpleNamespace(wait_stream=lambda other: None)
        stand_ins = {
            "device": nullcontext,
            "stream": nullcontext,
            "current_device": lambda: 0,
            "current_stream": lambda: stream,
            "graph_pool_handle": lambda: None,
            "CUDAGraph": RecordedGraph,
            "graph": lambda graph, *arguments, **keywords: graph,
        }
        for name, stand_in in stand_ins.items():
            monkeypatch.setattr(torch.cuda, name, stand_in)
        monkeypatch.setattr(torch._C, "_cuda_clearCublasWorkspaces", lambda: None, raising=False)
        monkeypatch.setattr(launchers, "_stream", lambda card, number: stream)
        monkeypatch.setattr(pack, "launcher_for", lambda device: launcher_for("cuda"))
    capture = torch.cuda.graph

    def counted(graph, *arguments, **keywords):
        made.append(weakref.ref(graph))
        return capture(graph, *arguments, **keywords)

    monkeypatch.setattr(torch.cuda, "graph", counted)
    monkeypatch.setattr(pack, "MOST_CHUNK_STEPS", 3)
    monkeypatch.setenv(GRAPHS_VARIABLE, "1")
    return made


def all_that_is_learnt(members, device):
    packed, learnt = PackedLearner(members, device), []
    for epoch in range(8):
        if epoch == 4:
            packed.drop(members[2:4])
        for member, result in packed.train_epoch(epoch).items():
            kept = packed.snapshot(member)
            learnt += [result.train_loss, result.val_loss, result.val_scores]
            learnt += [*kept.weights, *kept.biases]
    return np.concatenate(learnt, axis=None)


def assert_same_without_graphs(members, device, monkeypatch):
    found = all_that_is_learnt(members, device)
    monkeypatch.setenv(GRAPHS_VARIABLE, "0")
    assert np.isfinite(found).all()
    np.testing.assert_allclose(found, all_that_is_learnt(members, device), rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_every_loss_and_schedule_through_a_pruning(device, optimizer, captures, monkeypatch):
    members = members_of(every_loss(optimizer=optimizer, batch_size=12, epochs=8), folds=2)
    assert members[0].data.batch_shape(12)[0] == 7
    assert_same_without_graphs(members, device, monkeypatch)
    assert len(captures) == 2 * 3  # A whole chunk, the last one and the validation, twice.


@pytest.mark.parametrize("device", DEVICES)
def test_shifted_logits(device, captures, monkeypatch):
    members = members_of([small(adjustment=0), small(adjustment=2)], method="logit_adjusted")
    assert_same_without_graphs(members, device, monkeypatch)
    assert captures


def reads_back(outputs, targets):
    losses = torch.nn.functional.cross_entropy(outputs, targets, reduction="none")
    return losses / max(1, losses.max().item())


@pytest.mark.parametrize("device", DEVICES)
def test_a_pack_with_a_users_loss_stays_eager(device, captures, monkeypatch):
    members = members_of([small(), small(), small(loss=name_of(reads_back))], folds=2)
    assert_same_without_graphs(members, device, monkeypatch)
    assert not captures


@pytest.mark.parametrize("device", DEVICES)
def test_graphs_go_with_their_pack_and_wait_for_no_collection(device, captures):
    members = members_of([small(), small()])
    packed = PackedLearner(members, device)
    for epoch in range(2):
        packed.train_epoch(epoch)
    assert gc.isenabled()
    assert all(graph() for graph in captures)
    packed.drop(members[:3])
    assert not any(graph() for graph in captures)


@pytest.mark.parametrize("device", [LIKE_A_CARD])
def test_a_capture_finds_no_workspace_and_leaves_none_even_if_it_fails(captures, monkeypatch):
    cached, found = [], []
    monkeypatch.setattr(torch._C, "_cuda_clearCublasWorkspaces", cached.clear)

    def multiply():
        found.append(len(cached))
        cached.append("workspace")
        if len(found) == 4:
            raise torch.OutOfMemoryError

    graphs = Graphs("cuda")
    for key in "aba":
        graphs.run(key, multiply)
    assert not cached
    with pytest.raises(torch.OutOfMemoryError):
        graphs.run("b", multiply)
    assert (found, cached, len(captures)) == ([0, 1, 0, 0], [], 2)


@pytest.mark.gpu
def test_a_replay_writes_to_no_workspace_that_was_freed():
    rows = torch.ones(16, 2**20, device="cuda")  # cuBLAS splits so long a sum over its workspace.
    sums = torch.zeros(3, 16, 16, device="cuda")
    on_trunk, *on_branches = (partial(torch.mm, rows, rows.T, out=own) for own in sums)

    def run(graphs):
        graphs.run("sums", lambda: (on_trunk(), graphs.side_by_side(on_branches)))

    kept, dropped = Graphs("cuda"), Graphs("cuda")
    for _ in range(2):
        run(kept)
        run(dropped)
    torch.cuda.synchronize()
    del dropped  # This frees the trunk's workspace, and the next line those of the branches.
    torch._C._cuda_clearCublasWorkspaces()
    canaries = []
    for number in range(len(sums)):  # Freed memory goes to the next tensors of its stream.
        with torch.cuda.stream(launchers._stream(torch.cuda.current_device(), number)):
            canaries += [torch.full((2**19,), 7.0, device="cuda") for _ in range(64)]
    torch.cuda.synchronize()
    torch.cuda.empty_cache()
    sums.zero_()
    run(kept)
    assert (sums == rows.shape[1]).all()
    assert all((canary == 7).all() for canary in canaries)


@contextmanager
def waits_reported():
    torch.cuda.set_sync_debug_mode("warn")
    try:
        with pytest.warns(UserWarning, match="synchronizing") as waits:
            yield waits
    finally:
        torch.cuda.set_sync_debug_mode("default")


@pytest.mark.gpu
@pytest.mark.parametrize("graphs", ["0", "1"])
def test_an_epoch_and_its_snapshots_wait_for_the_card_once(graphs, monkeypatch):
    monkeypatch.setenv(GRAPHS_VARIABLE, graphs)
    members = members_of(every_loss())
    packed = PackedLearner(members, "cuda")
    for epoch in range(2):
        packed.train_epoch(epoch)
    with waits_reported() as waits:
        for member in packed.train_epoch(2):
            packed.snapshot(member)
    assert len(waits) == 1


@pytest.mark.parametrize("device", [LIKE_A_CARD])
def test_the_variable_switches_graphs_on_a_card_alone(captures, monkeypatch):
    assert type(launcher_for("cuda:1")) is Graphs
    assert type(launcher_for("cpu")) is Eager
    monkeypatch.setenv(GRAPHS_VARIABLE, "0")
    assert type(launcher_for("cuda")) is Eager
    monkeypatch.delenv(GRAPHS_VARIABLE)
    assert isinstance(launcher_for("cuda"), Graphs) == launchers.GRAPHS_BY_DEFAULT
    monkeypatch.setenv(GRAPHS_VARIABLE, "yes")
    with pytest.raises(ValueError, match="SKEWTUNE_CUDA_GRAPHS must be 1 or 0, not 'yes'"):
        launcher_for("cuda")
