"""A round's packs against one `nn.Module` at a time: the first paper's networks, and the default.

    SKEWTUNE_DATA=data python benchmarks/packing.py [--device cuda] [--only pid default-pid]

Both sides train on one thread, on the same batches, with the same optimizer and weight decay, and
score their validation rows after each epoch. It needs torch and NumPy alone.
"""

import argparse
import math
import os
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import cycle, pairwise, product
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

sys.path.insert(0, str(Path(__file__).parents[1] / "trainables"))

from skewtune_trainables.api import FoldData, Layout, Member
from skewtune_trainables.decisions.objectives import Objective
from skewtune_trainables.losses import BATCH_LOSSES, LOSSES, own_loss
from skewtune_trainables.losses.class_weights import cost_weights
from skewtune_trainables.methods import METHODS
from skewtune_trainables.models.networks.mlp.learner import PackedLearner
from skewtune_trainables.nn.tensors import denormals_flushed, product_dtype
from skewtune_trainables.round.folds import FoldSource
from skewtune_trainables.round.records import Fold, Round
from skewtune_trainables.rows import Features, Rows

FOLDS = 3
CLASS_SHARES = (0.7, 0.2, 0.1)


@dataclass(frozen=True)
class Table:
    file: str
    hidden: tuple[int, int]
    batch_size: int
    header_lines: int = 0
    categorical: bool = False


TABLES = {
    "ionosphere": Table("ionosphere.csv", (500, 50), 5, header_lines=1),
    "pid": Table("pid.csv", (200, 20), 5, header_lines=1),
    "wdbc": Table("WP_Breast_Cancer.csv", (500, 50), 5),
    "spectf": Table("SPECTF_Heart.csv", (650, 65), 5),
    "yeast8": Table("yeast_8l.csv", (200, 100), 10),
    "car": Table("car.csv", (150, 75), 10, header_lines=1, categorical=True),
    "satimage": Table("satimage.csv", (600, 100), 50, header_lines=1),
    "thyroid": Table("thyroid.csv", (350, 70), 50),
}


@dataclass(frozen=True)
class FoldSize:
    """The time of the default network depends on this alone, so its rows are made up."""

    rows: int
    inputs: int
    """After the encoding `kernel`."""
    batch_size: int


DEFAULT_SIZES = {
    "default-pid": FoldSize(410, 104, 32),
    "default-hypothyroid": FoldSize(1690, 144, 64),
    "default-24000x30": FoldSize(24_000, 126, 512),
}
DEFAULT_CONFIGS = (4, 1)
"""A round's configs of one encoding, and what pruning leaves of them."""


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


def made_up_fold(rows: int, shape: tuple[int, ...], seed: int) -> FoldData:
    random = np.random.default_rng(seed)
    classes, width = len(CLASS_SHARES), math.prod(shape)
    centres = random.normal(0, 0.5, (classes, width))

    def part(size: int) -> Rows[Any]:
        labels = np.searchsorted(np.cumsum(CLASS_SHARES), np.arange(size) / size, "right")
        return Rows(random.normal(centres[labels]).astype(np.float32), labels.astype(np.int64))

    layout = Layout(width, classes, shape if len(shape) == 3 else None)
    return FoldData(part(rows), part(rows // 2), layout, rows, seed)


def round_members(table: Table, folder: Path, configs: int) -> list[Member]:
    """Each config on each fold. The configs differ in tau, lr and loss, as those of a round do."""
    cells = np.loadtxt(folder / table.file, delimiter=",", skiprows=table.header_lines)
    names, labels = np.unique(cells[:, 0], return_inverse=True)
    columns, none = cells[:, 1:], cells[:, :0]
    numbers, categories = (none, columns) if table.categorical else (columns, none)
    order = np.argsort(labels, kind="stable")
    parts = [order[start::FOLDS] for start in range(FOLDS)]
    folds = tuple(Fold(np.setdiff1d(order, part), part) for part in parts)
    task = Round(
        "cost_sensitive", (), folds, order[:0], len(names), Objective("gmean"), False, 0, False
    )
    features = Features(numbers, categories.astype(np.int32))
    source = FoldSource(task, METHODS[task.method], Rows(features, labels))
    members: list[Member] = []
    encoded = source.folds(source.method.config({"encoding": "minmax"}))
    for number, loss in zip(
        range(configs), cycle(name for name in LOSSES if name not in BATCH_LOSSES)
    ):
        params = {
            "tau": 1 + number % 4,
            "lr": 1e-3 * (1 + number % 3),
            "loss": loss,
            "hidden": table.hidden,
            "optimizer": "sgd",
            "batch_size": table.batch_size,
            "weight_decay": 5e-4,
        }
        members += source.members(source.method.config(params), number, encoded)
    return members


class OneModule:
    """The loop of a tutorial, with the cheapest loss, and with its rows already on the device."""

    def __init__(self, member: Member, device: str) -> None:
        self.config, self.data, self.device = member.config, member.data, device
        widths = (self.data.layout.width, *self.config.hidden, self.data.layout.classes)
        layers = [part for ends in pairwise(widths) for part in (nn.Linear(*ends), nn.ReLU())]
        self.network = nn.Sequential(*layers[:-1]).to(device)
        make = partial(torch.optim.SGD, momentum=0.9)
        self.optimizer = (make if self.config.optimizer == "sgd" else torch.optim.Adam)(
            self.network.parameters(), self.config.lr, weight_decay=self.config.weight_decay
        )
        self.loss = nn.CrossEntropyLoss(self.tensor(member.class_weights).float())

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, device=self.device)

    def train_epoch(self, epoch: int) -> None:
        data = self.data
        rows = data.batches(self.config.batch_size, epoch)
        inputs, labels = self.tensor(data.train_inputs[rows]), self.tensor(data.train_labels[rows])
        for batch, batch_labels in zip(inputs, labels, strict=True):
            self.optimizer.zero_grad()
            self.loss(self.network(batch), batch_labels).backward()
            self.optimizer.step()
        with torch.no_grad():
            scores = self.network(self.tensor(data.validation_inputs))
            self.loss(scores, self.tensor(data.validation_labels)).item()


@denormals_flushed()
def epoch_seconds(
    sides: Sequence[Callable[[int], object]], epochs: int, device: str
) -> list[float]:
    """Each side's median. They take turns, so that a busy machine slows both alike."""
    clock = time.process_time if device == "cpu" else time.perf_counter
    spent: list[list[float]] = [[] for _ in sides]
    for epoch in range(1 + epochs):
        for train_epoch, seconds in zip(sides, spent, strict=True):
            started = clock()
            train_epoch(epoch)
            seconds.append(clock() - started)
    return [statistics.median(seconds[1:]) for seconds in spent]


def print_ratios(label: str, packs: Sequence[Sequence[Member]], epochs: int, device: str) -> float:
    """The first member alone, and then each of the packs. It returns the first pack's ratio."""
    sides = OneModule(packs[0][0], device), *(PackedLearner(pack, device) for pack in packs)
    alone, *packed = epoch_seconds([side.train_epoch for side in sides], epochs, device)
    packed = [seconds / len(packs[0]) for seconds in packed]
    cells = "".join(f"{1e3 * seconds:>8.2f}{alone / seconds:>8.1f}" for seconds in packed)
    print(f"{label:<32}{1e3 * alone:>8.2f}{cells}", flush=True)
    return alone / packed[0]


def default_members(size: FoldSize, configs: int, precision: str) -> list[Member]:
    settings = {"batch_size": size.batch_size, "precision": precision}
    losses = ("cross_entropy", "hinge2", "l2", "msfe")[:configs]
    case = Case("cost_sensitive", [{"loss": name, **settings} for name in losses], (size.inputs,))
    return case.members(size.rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--configs", type=int, default=8, help="of the paper's, each on 3 folds")
    parser.add_argument("--epochs", type=int, default=7, help="timed, after one to warm up")
    names = [*TABLES, *DEFAULT_SIZES]
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    options = parser.parse_args()
    folder = Path(os.environ.get("SKEWTUNE_DATA", "")) / "sadouk"
    tables = [name for name in options.only if name in TABLES]
    if tables and not folder.is_dir():
        parser.error("SKEWTUNE_DATA must name a folder that holds the tables in sadouk/")
    torch.set_num_threads(1)
    timed = partial(print_ratios, epochs=options.epochs, device=options.device)
    header = f"{'alone':>8}{'packed':>8}{'ratio':>8}"
    print(f"ms for one network's epoch on {options.device}")
    if tables:
        print(f"{f'paper preset, {options.configs} configs':<32}{header}")
        ratios = [
            timed(name, [round_members(TABLES[name], folder, options.configs)]) for name in tables
        ]
        print(f"{'geometric mean':<48}{statistics.geometric_mean(ratios):>8.1f}")
    if sizes := [name for name in options.only if name in DEFAULT_SIZES]:
        precisions = ["float32"]
        if product_dtype("mixed", options.device) != torch.float32:
            precisions.append("mixed")
            header += f"{'mixed':>8}{'ratio':>8}"
        print(f"{'default preset, configs':<32}{header}")
        for name, configs in product(sizes, DEFAULT_CONFIGS):
            packs = [default_members(DEFAULT_SIZES[name], configs, each) for each in precisions]
            timed(f"{name}, {configs}", packs)


if __name__ == "__main__":
    main()
