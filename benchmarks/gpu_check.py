"""Trains packs, GAMO and a CNN on a card, holds them to the CPU's results, and times both.

    python benchmarks/gpu_check.py [--device cuda:1] [--rows 2000]

It needs torch and NumPy alone, and no installation. It exits with 1 if a case fails, and with 2 if
there is no card. `--device cpu` tries the script itself.
"""

import argparse
import math
import statistics
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch
from torch import Tensor

sys.path.insert(0, str(Path(__file__).parents[1] / "trainables"))

from skewtune_trainables.api import FoldData, Layout, Learner, Member
from skewtune_trainables.losses import LOSSES, own_loss
from skewtune_trainables.losses.class_weights import cost_weights
from skewtune_trainables.methods import METHODS
from skewtune_trainables.nn.tensors import denormals_flushed
from skewtune_trainables.round.groups import make_learner

CLASS_SHARES = (0.7, 0.2, 0.1)
COMPARED_ROWS = 96
"""Three steps an epoch. Longer training amplifies rounding, GAMO's most of all."""
TOLERANCE = 0.02
TIMED_EPOCHS = 3


def poly(outputs: Tensor, targets: Tensor, epsilon: float) -> Tensor:
    """A loss as a user would write it."""
    logs = outputs.log_softmax(1).gather(1, targets[:, None])[:, 0]
    return epsilon * (1 - logs.exp()) - logs


@dataclass(frozen=True)
class Case:
    method: str
    configs: list[dict[str, Any]]
    shape: tuple[int, ...] = (60,)
    folds: int = 3

    def members(self, rows: int) -> list[Member]:
        """Each config on each fold."""
        members: list[Member] = []
        folds = [made_up_fold(rows, self.shape, seed) for seed in range(self.folds)]
        for number, params in enumerate(self.configs):
            rates = {"lr": 1e-3 * (1 + number % 3), "weight_decay": 5e-4, "tau": number % 4}
            config = METHODS[self.method].config({"hidden": (96, 48), **rates, **params})
            name = config.get("loss", "cross_entropy")
            loss = LOSSES.get(name) or own_loss(name, config)
            for data in folds:
                costs = cost_weights(data.class_counts, rates["tau"])
                members.append(Member(config, data, len(members), costs, 0 * costs, loss))
        return members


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


def made_up_fold(rows: int, shape: tuple[int, ...], seed: int) -> FoldData:
    random = np.random.default_rng(seed)
    classes, width = len(CLASS_SHARES), math.prod(shape)
    centres = random.normal(0, 0.5, (classes, width))

    def part(size: int) -> tuple[np.ndarray, np.ndarray]:
        labels = np.searchsorted(np.cumsum(CLASS_SHARES), np.arange(size) / size, "right")
        return random.normal(centres[labels]).astype(np.float32), labels.astype(np.int64)

    layout = Layout(width, classes, shape if len(shape) == 3 else None)
    return FoldData(*part(rows), *part(rows // 2), layout, rows, seed)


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
    """The largest relative one. NaN if any number is NaN."""
    with comparable():
        pairs = zip(what_is_learnt(case, device), what_is_learnt(case, "cpu"), strict=True)
    return float(np.max([np.linalg.norm(own - cpu) / np.linalg.norm(cpu) for own, cpu in pairs]))


def epoch_seconds(case: Case, rows: int, device: str) -> float:
    """The median, after one to warm up. An epoch ends by reading its results back from the card."""
    learner = make_learner(METHODS[case.method], case.members(rows), device)
    seconds = []
    for epoch in range(1 + TIMED_EPOCHS):
        started = time.perf_counter()
        learner.train_epoch(epoch)
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds[1:])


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
        found = difference(case, device)
        cpu, card = (epoch_seconds(case, rows, side) for side in ("cpu", device))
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
    print(f"Failed: {'; '.join(failed)}" if failed else f"All within {TOLERANCE:.0%} of the CPU.")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
