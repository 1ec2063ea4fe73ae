"""Trains packs, GAMO and a CNN on a card, holds them to the CPU's results, and times both.

Then it holds packs that replay CUDA graphs to those that do not, and times both against one
`nn.Module` at a time on the card.

    python benchmarks/gpu_check.py [--device cuda:1] [--rows 2000]

It needs torch and NumPy alone, and no installation. It exits with 1 if a case fails, and with 2 if
there is no card. `--device cpu` tries the script itself.
"""

import argparse
import os
import statistics
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from torch import Tensor

sys.path.insert(0, str(Path(__file__).parent))
sys.path.insert(0, str(Path(__file__).parents[1] / "trainables"))

from packing import Case, OneModule

from skewtune_trainables.api import Learner, Member
from skewtune_trainables.losses import BATCH_LOSSES, LOSSES
from skewtune_trainables.methods import METHODS
from skewtune_trainables.models.networks.mlp.launchers import GRAPHS_VARIABLE
from skewtune_trainables.models.networks.mlp.pack import MOST_CHUNK_STEPS
from skewtune_trainables.nn.tensors import denormals_flushed
from skewtune_trainables.round.groups import make_learner

COMPARED_ROWS = 96
"""Three steps an epoch. Longer training amplifies rounding, GAMO's most of all."""
TOLERANCE = 0.02
TIMED_EPOCHS = 5
ENOUGH_SECONDS = 0.5
GRAPH_TOLERANCE = 1e-4
"""A graph replays the very kernels of the eager path."""


def poly(outputs: Tensor, targets: Tensor, epsilon: float) -> Tensor:
    """A loss as a user would write it."""
    logs = outputs.log_softmax(1).gather(1, targets[:, None])[:, 0]
    return epsilon * (1 - logs.exp()) - logs


GAMO_LOSSES = [{"gamo_loss": name} for name in ("least_squares", "cross_entropy")]
OWN_LOSSES = [{"loss": f"{__name__}:poly", "loss__epsilon": step / 4} for step in range(8)]
IMAGE = (1, 28, 28)
CASES = {
    "pack, SGD": Case("cost_sensitive", [{"loss": name, "optimizer": "sgd"} for name in LOSSES]),
    "pack, Adam": Case("cost_sensitive", [{"loss": name} for name in LOSSES]),
    "pack, a user's loss": Case("cost_sensitive", OWN_LOSSES),
    "GAMO": Case("gamo", 2 * GAMO_LOSSES),
    "CNN": Case("cost_sensitive", [{"network": "cnn", "optimizer": "sgd"}], IMAGE, folds=1),
    "GAMO on a CNN": Case("gamo", [{"network": "cnn"}], IMAGE, folds=1),
}
DEFAULT_PRESET = {"batch_size": 32, "schedule": "cosine"}
PAPER_PRESET = {"hidden": (200, 20), "init": "small_normal", "optimizer": "sgd", "batch_size": 10}
ROW_LOSSES = [name for name in LOSSES if name not in BATCH_LOSSES]
ROUNDS = {
    "default preset": Case("cost_sensitive", [{"loss": name, **DEFAULT_PRESET} for name in LOSSES]),
    "paper preset": Case(
        "cost_sensitive", [{"loss": name, **PAPER_PRESET} for name in (2 * ROW_LOSSES)[:8]], (8,)
    ),
}


@contextmanager
def comparable() -> Iterator[None]:
    """A card would draw dropout from its own generator, and convolve with 10 bits of precision."""

    def dropout(rows: Tensor, share: float, training: bool, inplace: bool) -> Tensor:
        if not training:
            return rows
        return rows * (torch.rand(rows.shape) >= share).to(rows.device) / (1 - share)

    convolutions = torch.backends.cudnn.conv
    precision, convolutions.fp32_precision = convolutions.fp32_precision, "ieee"
    try:
        with mock.patch("torch.nn.functional.dropout", dropout):
            yield
    finally:
        convolutions.fp32_precision = precision


def what_is_learnt(case: Case, device: str) -> list[np.ndarray]:
    """Each member's losses, and how two epochs moved its outputs. Some are pruned in between."""
    members = case.members(COMPARED_ROWS)
    learner = make_learner(METHODS[case.method], members, device)
    before = {member: snapshot_scores(learner, member) for member in members}
    first = learner.train_epoch(0)
    learner.drop(members[1::3])
    second = learner.train_epoch(1)
    learnt = []
    for member in members:
        result = second.get(member, first[member])
        learnt += [result.val_scores - before[member], np.r_[result.train_loss, result.val_loss]]
        if member in second:
            learnt.append(snapshot_scores(learner, member) - before[member])
    return learnt


def snapshot_scores(learner: Learner, member: Member) -> np.ndarray:
    return learner.snapshot(member).scores(member.data.validation_inputs)


def difference(case: Case, device: str) -> float:
    with comparable():
        return largest_difference(what_is_learnt(case, device), what_is_learnt(case, "cpu"))


def largest_difference(found: list[np.ndarray], expected: list[np.ndarray]) -> float:
    """It is relative, and NaN if any number is NaN."""
    pairs = zip(found, expected, strict=True)
    return float(np.max([np.linalg.norm(own - due) / np.linalg.norm(due) for own, due in pairs]))


def epoch_seconds(train_epoch: Callable[[int], object], warm_up: int = 1) -> float:
    """The median. An epoch ends by reading its results back from the card."""
    seconds = []
    for epoch in range(warm_up + TIMED_EPOCHS):
        started = time.perf_counter()
        train_epoch(epoch)
        seconds.append(time.perf_counter() - started)
        if sum(seconds[warm_up:]) > ENOUGH_SECONDS:
            break
    return statistics.median(seconds[warm_up:])


def learner_seconds(case: Case, rows: int, device: str, warm_up: int = 1) -> float:
    learner = make_learner(METHODS[case.method], case.members(rows), device)
    return epoch_seconds(learner.train_epoch, warm_up)


def graphs(wanted: bool) -> AbstractContextManager[object]:
    return mock.patch.dict(os.environ, {GRAPHS_VARIABLE: str(int(wanted))})


def pruned_round(case: Case, rows: int, device: str) -> list[np.ndarray]:
    """All that six epochs give, so that each graph is replayed before and after a pruning."""
    members = case.members(rows)
    learner = make_learner(METHODS[case.method], members, device)
    learnt = []
    for epoch in range(6):
        if epoch == 3:
            learner.drop(members[1::3])
        for member, result in learner.train_epoch(epoch).items():
            losses = np.r_[result.train_loss, result.val_loss]
            learnt += [result.val_scores, losses, learner.snapshot(member).weights[0]]
    return learnt


def graph_difference(case: Case, rows: int, device: str) -> float:
    """Over at most a whole chunk of steps and a shorter one."""
    rows = min(rows, (MOST_CHUNK_STEPS + 3) * case.configs[0]["batch_size"])
    with graphs(False):
        expected = pruned_round(case, rows, device)
    with graphs(True):
        return largest_difference(pruned_round(case, rows, device), expected)


def card_name(device: str) -> str:
    """It raises unless a kernel runs there."""
    if torch.version.cuda is None and torch.version.hip is None:
        raise RuntimeError(f"torch {torch.__version__} is built without CUDA")
    torch.ones(1, device=device).add(1).item()
    card = torch.cuda.get_device_properties(device)
    return f"{card.name}, {card.total_memory / 2**30:.0f} GiB, CUDA {torch.version.cuda}"


@denormals_flushed()
def check(name: str, rows: int, device: str) -> bool:
    """Print the case's line, and say whether it passed."""
    case = CASES[name]
    try:
        with graphs(False):
            found = difference(case, device)
            cpu, card = (learner_seconds(case, rows, side) for side in ("cpu", device))
    except Exception:
        traceback.print_exc()
        print(f"{name:<20}  FAILED with the error above", flush=True)
        return False
    passed = found <= TOLERANCE
    print(
        f"{name:<20}{len(case.configs) * case.folds:>9}{1e3 * cpu:>9.1f}{1e3 * card:>11.1f}"
        f"{cpu / card:>9.1f}x{found:>12.1e}  {'ok' if passed else 'MISMATCH'}",
        flush=True,
    )
    return passed


@denormals_flushed()
def check_graphs(name: str, rows: int, device: str) -> bool:
    """Print the round's line, and say whether it passed."""
    case = ROUNDS[name]
    try:
        members = case.members(rows)
        alone = len(members) * epoch_seconds(OneModule(members[0], device).train_epoch)
        with graphs(False):
            eager = learner_seconds(case, rows, device)
        found = graph_difference(case, rows, device)
        with graphs(True):
            replayed = learner_seconds(case, rows, device, warm_up=2)
    except Exception:
        traceback.print_exc()
        print(f"{name:<20}  FAILED with the error above", flush=True)
        return False
    passed = found <= GRAPH_TOLERANCE
    print(
        f"{name:<20}{len(members):>9}{1e3 * alone:>12.1f}{1e3 * eager:>9.1f}{1e3 * replayed:>10.2f}"
        f"{eager / replayed:>10.1f}x{alone / replayed:>12.1f}x{found:>12.1e}"
        f"  {'ok' if passed else 'MISMATCH'}",
        flush=True,
    )
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", default="cuda", help="cuda, cuda:N or cpu")
    parser.add_argument("--rows", type=int, default=2000, help="of a fold, in the timed epochs")
    options = parser.parse_args()
    if options.rows < 32:
        parser.error("--rows must be at least 32")
    # Under any name but "cpu", members are packed as they are for a card.
    device = "cpu:0" if options.device == "cpu" else options.device
    try:
        card = "the CPU, in place of a card" if device == "cpu:0" else card_name(device)
    except (RuntimeError, ValueError) as error:
        print(f"No usable card, so nothing was checked: {error}", file=sys.stderr)
        return 2
    torch.set_num_threads(1)
    print(f"Device: {card}; torch {torch.__version__}")
    print(f"An epoch of {options.rows:,} rows, against one CPU core")
    print(
        f"{'':<20}{'networks':>9}{'CPU ms':>9}{'device ms':>11}{'speed-up':>10}{'difference':>12}"
    )
    failed = [name for name in CASES if not check(name, options.rows, device)]
    print("The same on the device: one module at a time, as a pack, and from CUDA graphs")
    print(
        f"{'':<20}{'networks':>9}{'modules ms':>12}{'pack ms':>9}{'graph ms':>10}"
        f"{'over pack':>11}{'over modules':>13}{'difference':>12}"
    )
    failed += [name for name in ROUNDS if not check_graphs(name, options.rows, device)]
    print(f"Failed: {'; '.join(failed)}" if failed else "All agree.")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
