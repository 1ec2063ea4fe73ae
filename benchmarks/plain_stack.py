"""Tune, OptunaSearch and MLflowLoggerCallback, glued as their manuals show: the rival of
`whole_study.py`. It tunes tau, lr and the loss form on `pid`, with the network of either preset.
"""

import os
import sys
import tempfile
from functools import partial
from pathlib import Path

os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"

import numpy as np
import torch
from ray import tune
from ray.air.integrations.mlflow import MLflowLoggerCallback
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search.optuna import OptunaSearch
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import MinMaxScaler
from torch import Tensor, nn

from skewtune.data import load_dataset
from skewtune.engine.cores import usable_cores
from skewtune.engine.process import start_ray
from skewtune.spec.dataset import DatasetSpec

EPOCHS, FOLDS = 30, 3
PRESETS = {
    "default": {"hidden": (96, 48), "batch": 32, "optimizer": torch.optim.Adam, "lr": (5e-4, 2e-2)},
    "paper": {
        "hidden": (200, 20),
        "batch": 5,
        "optimizer": partial(torch.optim.SGD, momentum=0.9),
        "lr": (1e-4, 1e-1),
    },
}
HINGE_POWERS = {"hinge": 1, "hinge2": 2, "hinge3": 3}


def row_losses(form: str, outputs: Tensor, labels: Tensor) -> Tensor:
    if form == "cross_entropy":
        return nn.functional.cross_entropy(outputs, labels, reduction="none")
    wanted = nn.functional.one_hot(labels, 2)
    if form in HINGE_POWERS:
        return (1 - (outputs * (2 * wanted - 1)).sum(1)).relu() ** HINGE_POWERS[form]
    return (wanted - (outputs.sigmoid() if form == "l2_sigmoid" else outputs)).square().sum(1)


class Fold:
    def __init__(
        self, config: dict, x: np.ndarray, y: np.ndarray, train: np.ndarray, held: np.ndarray
    ) -> None:
        scaled = torch.tensor(MinMaxScaler().fit(x[train]).transform(x), dtype=torch.float32)
        self.x, self.y = scaled[train], torch.tensor(y[train])
        self.held_x, self.held_y = scaled[held], torch.tensor(y[held])
        self.form, counts = config["loss"], self.y.bincount()
        self.costs = 1 + config["tau"] * (1 - counts / counts.max())
        preset = PRESETS[config["preset"]]
        (first, second), self.batch = preset["hidden"], preset["batch"]
        self.network = nn.Sequential(
            nn.Linear(x.shape[1], first),
            nn.ReLU(),
            nn.Linear(first, second),
            nn.ReLU(),
            nn.Linear(second, 2),
        )
        self.optimizer = preset["optimizer"](
            self.network.parameters(), config["lr"], weight_decay=5e-4
        )

    def loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        return (self.costs[labels] * row_losses(self.form, outputs, labels)).mean()

    def train_epoch(self) -> list[float]:
        """The training loss, the validation loss, and each class's recall."""
        losses = []
        for rows in torch.randperm(len(self.y)).split(self.batch):
            self.optimizer.zero_grad()
            loss = self.loss(self.network(self.x[rows]), self.y[rows])
            loss.backward()
            self.optimizer.step()
            losses.append(loss.item())
        with torch.no_grad():
            outputs = self.network(self.held_x)
        right = (outputs.argmax(1) == self.held_y).float()
        recalls = [right[self.held_y == label].mean().item() for label in (0, 1)]
        return [float(np.mean(losses)), self.loss(outputs, self.held_y).item(), *recalls]


def train(config: dict, x: np.ndarray, y: np.ndarray) -> None:
    torch.set_num_threads(1)
    splits = StratifiedKFold(FOLDS, shuffle=True, random_state=0).split(x, y)
    folds = [Fold(config, x, y, *split) for split in splits]
    for _ in range(EPOCHS):
        means = np.nan_to_num(np.mean([fold.train_epoch() for fold in folds], axis=0)).tolist()
        names = ("train_loss", "val_loss", "val_recall_1", "val_recall_2")
        tune.report(
            {"val_gmean": (means[2] * means[3]) ** 0.5, **dict(zip(names, means, strict=True))}
        )


def main(preset: str, trials: int, out: Path) -> None:
    pid = load_dataset(DatasetSpec(builtin="pid"))
    pruner = ASHAScheduler(max_t=EPOCHS, grace_period=2, reduction_factor=2)
    with tempfile.TemporaryDirectory() as scratch:
        # skewtune's own start, which contacts nothing outside.
        start_ray(scratch, cores=0, address="")
        results = tune.Tuner(
            tune.with_parameters(train, x=pid.features.numbers, y=pid.labels),
            param_space={
                "preset": preset,
                "tau": tune.loguniform(1, 50),
                "lr": tune.loguniform(*PRESETS[preset]["lr"]),
                "loss": tune.choice(["l2", "l2_sigmoid", *HINGE_POWERS, "cross_entropy"]),
            },
            tune_config=tune.TuneConfig(
                search_alg=OptunaSearch(seed=0),
                scheduler=pruner if preset == "default" else None,
                metric="val_gmean",
                mode="max",
                num_samples=trials,
                max_concurrent_trials=usable_cores(),
                reuse_actors=True,
            ),
            run_config=tune.RunConfig(
                storage_path=str(out),
                callbacks=[
                    MLflowLoggerCallback(f"sqlite:///{out}/mlflow.db", experiment_name="plain")
                ],
                verbose=0,
            ),
        ).fit()
    if results.num_errors:
        sys.exit(f"{results.num_errors} trials failed")


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), Path(sys.argv[3]))
