"""Small seeded data sets, and rounds and members to train on them."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array
from torch import nn

from rounds import config as config_of
from skewtune_trainables.decisions.objectives import Objective
from skewtune_trainables.methods import METHODS
from skewtune_trainables.round.folds import FoldSource
from skewtune_trainables.round.records import Fold, Round, Trial
from skewtune_trainables.rows import Features, Rows

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
SMALL = config_of(hidden=(12, 6), lr=0.01, batch_size=16, epochs=4)


def small(**settings):
    return config_of(SMALL, **settings)


def columns(rows, numbers=None, categories=None, **others):
    return Features(
        np.zeros((rows, 0)) if numbers is None else np.array(numbers, dtype=float),
        np.zeros((rows, 0), np.int32) if categories is None else np.array(categories, np.int32),
        **others,
    )


def table(counts=(90, 45, 22), gap=2.5, seed=0):
    """One gap and one rare category, so that the folds' inputs differ in width."""
    random = np.random.default_rng(seed)
    labels = np.repeat(np.arange(len(counts)), counts)
    numbers = random.normal(size=(len(labels), 4)) + gap * np.eye(4)[labels]
    categories = random.integers(3, size=(len(labels), 2))
    numbers[1, 3], categories[1, 0] = np.nan, 7
    return columns(len(labels), numbers, categories), labels


def texts():
    labels = np.repeat([0, 1], [90, 30])
    rates = np.full((2, 300), 0.02)
    rates[0, :10] = rates[1, 10:20] = 0.6
    counts = np.random.default_rng(0).poisson(rates[labels]).astype(np.float32)
    return columns(len(labels), term_counts=csr_array(counts)), labels


def images(shape=(1, 8, 8)):
    labels = np.repeat([0, 1], [48, 24])
    pixels = np.random.default_rng(0).integers(100, size=(len(labels), *shape), dtype=np.uint8)
    pixels[labels == 1, :, :4] += 150
    return columns(len(labels), images=pixels), labels


def task_for(labels, configs, folds=3, **settings):
    """Every fourth row is a test row."""
    rows = np.arange(len(labels))
    searched = rows[rows % 4 > 0]
    parts = [searched[start::3] for start in range(folds)]
    task = Round(
        method="cost_sensitive",
        trials=tuple(Trial(number, config, 100 + number) for number, config in enumerate(configs)),
        folds=tuple(Fold(np.setdiff1d(searched, part), part) for part in parts),
        test_rows=rows[::4],
        classes=int(labels.max()) + 1,
        objective=Objective("gmean"),
        pruning=False,
        seed=0,
        keep_model=True,
    )
    return replace(task, **settings)


def members_of(configs, data=None, **settings):
    """Each config on each fold."""
    features, labels = data or table()
    task = task_for(labels, configs, **settings)
    source = FoldSource(task, METHODS[task.method], Rows(features, labels))
    folds = [source.folds(config) for config in configs]
    pairs = zip(task.trials, folds, strict=True)
    return [
        member
        for trial, encoded in pairs
        for member in source.members(trial.params, trial.seed, encoded)
    ]


def own_network(input_shape, classes):
    return nn.Sequential(
        nn.Flatten(),
        nn.Linear(np.prod(input_shape), 16),
        nn.BatchNorm1d(16),
        nn.ReLU(),
        nn.Dropout(0.2),
        nn.Linear(16, classes),
    )


OWN_NETWORK = f"{__name__}:own_network"
