"""Rounds run one after another in a thread of a reused worker, and on hosts with few libraries."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch

from rounds import exactly, run_round
from skewtune_trainables.models.networks.mlp.pack import Pack
from skewtune_trainables.nn.tensors import denormals_flushed
from trainables.made_up_rounds import OWN_NETWORK, images, small, table, task_for, texts

BENCHMARK = Path(__file__).parents[2] / "benchmarks" / "packing.py"
BARE_HOST = """
import runpy, sys

absent = "scipy sklearn imblearn pandas pydantic safetensors skops threadpoolctl ray optuna mlflow"
sys.modules.update(dict.fromkeys([*absent.split(), "cloudpickle", "skewtune", "skewtune_spaces"]))

import numpy as np

from skewtune_trainables.decisions.objectives import Objective
from skewtune_trainables.rows import Features, Rows
from skewtune_trainables.round.records import Fold, Round, Trial
from skewtune_trainables.round.training import run_round

rows = np.arange(40)
trials = tuple(Trial(n, dict(optimizer=o, epochs=2), n) for n, o in enumerate(["sgd", "adam"]))
folds = (Fold(rows[:20], rows[20:30]),)
task = Round("cost_sensitive", trials, folds, rows[30:], 2, Objective("gmean"), True, 0, False)
assert run_round(task, Rows(Features(rows[:, None] / 2, rows[:, None] % 3), rows % 2))[1]
assert "torch._dynamo" not in sys.modules, "a packed round imported torch's compiler"

sys.argv = [sys.argv[1], "--only", "thyroid", "default-pid", "--configs", "1", "--epochs", "1"]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def flushes():
    return bool(torch.tensor(1e-30) * 1e-10 == 0)


def in_a_thread(function, *arguments):
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(function, *arguments).result()


@pytest.mark.parametrize(
    ("make", "network"), [(table, "mlp"), (texts, "mlp"), (images, "cnn"), (table, OWN_NETWORK)]
)
def test_an_outcome_does_not_depend_on_what_ran_before(make, network):
    features, labels = make()
    configs = [small(network=network, epochs=2, optimizer=name) for name in ("sgd", "adam")]
    task = task_for(labels, configs, folds=2)
    first = run_round(task, features, labels)

    def after_another_round():
        torch.manual_seed(12345)
        torch.set_flush_denormal(True)
        run_round(task_for(labels, [small(loss="l2", lr=1e30)], seed=9), features, labels)
        return run_round(task, features, labels)

    assert exactly(in_a_thread(after_another_round)) == exactly(first)


def test_a_round_leaves_the_process_and_the_rows_as_they_were():
    features, labels = table()
    for array in (features.numbers, features.categories, labels):
        array.flags.writeable = False
    random_state = torch.get_rng_state()
    run_round(task_for(labels, [small(), small(network=OWN_NETWORK)]), features, labels)
    assert torch.equal(torch.get_rng_state(), random_state)
    assert torch.is_grad_enabled()
    assert not flushes()


def test_denormals_are_flushed_in_the_thread_that_trains(monkeypatch):
    seen, train_epoch = [], Pack.train_epoch
    monkeypatch.setattr(
        Pack, "train_epoch", lambda *arguments: seen.append(flushes()) or train_epoch(*arguments)
    )
    features, labels = table()
    in_a_thread(run_round, task_for(labels, [small()]), features, labels)
    assert seen == [True] * 4


def test_flushing_nests():
    with denormals_flushed():
        with denormals_flushed():
            pass
        assert flushes()
    assert not flushes()


def test_packs_and_their_benchmark_need_only_torch_and_numpy(tmp_path):
    (tmp_path / "sadouk").mkdir()
    cells = np.column_stack([np.arange(60) % 3, np.random.default_rng(0).random((60, 4))])
    np.savetxt(tmp_path / "sadouk" / "thyroid.csv", cells, delimiter=",")
    finished = subprocess.run(
        [sys.executable, "-c", BARE_HOST, BENCHMARK],
        env={**os.environ, "SKEWTUNE_DATA": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert finished.returncode == 0, finished.stderr
    assert "geometric mean" in finished.stdout
    assert "default-pid, 1" in finished.stdout
