"""scikit-learn's histogram boosting, with inverse-frequency class weights."""

import math
from typing import Any

import numpy as np

from skewtune_trainables import trees
from skewtune_trainables.api import (
    ROUND_SETTINGS,
    Config,
    DataShape,
    EpochResult,
    Member,
    Method,
    OneByOne,
)
from skewtune_trainables.arrays import Floats, Inputs, Ints
from skewtune_trainables.fitting import constraints, validated
from skewtune_trainables.rows import Rows
from skewtune_trainables.trees import Tree, TreePredictor

BINS = 255
MOST_TERMS = 500
FEWER_TERMS = (
    f"Boosted trees need dense rows, so they read only the {MOST_TERMS} inputs whose means "
    "differ most between the classes."
)


class Boosting:
    """An epoch adds an equal part of the trees, so validation also picks their number."""

    def __init__(self, member: Member) -> None:
        from sklearn.ensemble import HistGradientBoostingClassifier
        from threadpoolctl import ThreadpoolController

        self._member, config, self._threads = member, member.config, ThreadpoolController()
        self._columns = _columns_to_read(member.data.train_inputs, member.data.train_labels)
        signs = constraints(member)
        self._booster = HistGradientBoostingClassifier(
            min_samples_leaf=config.min_leaf,
            max_features=float(config.feature_share),
            max_leaf_nodes=config.leaves,
            learning_rate=config.shrinkage,
            # Without it, a leaf of one heavily weighted row can take any value.
            l2_regularization=1.0,
            monotonic_cst=None if signs is None else signs[self._columns],
            early_stopping=False,
            warm_start=True,
            random_state=member.seed,
        )

    def train_epoch(self, epoch: int) -> EpochResult:
        config, data = self._member.config, self._member.data
        inputs = data.train_inputs[:, self._columns]
        dense = inputs if isinstance(inputs, np.ndarray) else inputs.toarray()
        self._booster.set_params(max_iter=math.ceil(config.trees * (epoch + 1) / config.epochs))
        with self._threads.limit(limits=1, user_api="openmp"):
            self._booster.fit(_coarsened(dense), data.train_labels, _balanced(data.train))
        notes = [FEWER_TERMS] * (len(self._columns) < data.layout.width)
        return validated(self._member, self.snapshot(), *notes)

    def snapshot(self) -> TreePredictor:
        """It reads scikit-learn's private attributes: no public way leads to these nodes."""
        stages = [[tree.nodes for tree in stage] for stage in self._booster._predictors]
        return histogram_trees(stages, self._booster._baseline_prediction, self._columns)


def histogram_trees(
    stages: list[list[Any]], baseline: Floats, columns: Ints | None
) -> TreePredictor:
    """From each stage's record arrays of nodes, one for each output."""
    first = int(baseline.size == 1)  # Of two classes, only the second has trees.
    grown = []
    for output, nodes in (tree for stage in stages for tree in enumerate(stage, first)):
        read = nodes["feature_idx"] if columns is None else columns[nodes["feature_idx"]]
        splits = nodes["left"], nodes["right"], read, nodes["num_threshold"]
        grown.append(Tree(nodes["is_leaf"] != 0, *splits, nodes["value"][:, None], output))
    return TreePredictor.from_trees(grown, np.pad(baseline.ravel(), (first, 0)), "logits")


def _balanced(rows: Rows[Inputs]) -> Floats:
    """Weights by which every class counts alike."""
    totals = np.bincount(rows.labels, rows.weights)
    by_class = len(rows) / (len(totals) * np.where(totals > 0, totals, 1))
    return np.asarray(by_class[rows.labels] * (1 if rows.weights is None else rows.weights))


def _coarsened(inputs: Floats) -> Floats:
    """Each value moved to the nearest of its column's `BINS` quantiles.

    scikit-learn then has no bins to find, which with class weights costs more than the trees do.
    """
    coarse = inputs.copy()
    for column in coarse.T:
        if len(np.unique(column)) > BINS:
            ranks = np.linspace(0, len(column) - 1, BINS).round().astype(int)
            levels = np.unique(np.sort(column)[ranks])
            column[:] = levels[np.searchsorted(levels[:-1] / 2 + levels[1:] / 2, column)]
    return coarse


def _columns_to_read(inputs: Inputs, labels: Ints) -> Ints:
    """Sparse ones rank by the variance of their class means, so that rare classes count."""
    if isinstance(inputs, np.ndarray):
        return np.arange(inputs.shape[1])
    counts = np.bincount(labels)
    averaging = np.eye(len(counts))[:, labels] / counts[:, None]
    means, squares = averaging @ inputs, averaging @ inputs**2
    separation = means.var(0) / np.maximum(squares.mean(0), np.finfo(np.float32).tiny)
    return np.sort(np.argsort(-separation, kind="stable")[:MOST_TERMS])


def _seconds(config: Config, shape: DataShape) -> float:
    classes, rows = len(shape.class_counts), sum(shape.class_counts)
    columns = min(shape.inputs, MOST_TERMS) if shape.kind == "text" else shape.inputs
    leaves = min(config.leaves, 1 + rows / config.min_leaf)
    tree = 3e-4 + leaves * (6e-5 + 2e-6 * columns) + rows * (2e-7 + 4e-9 * columns)
    return float(config.trees * (classes if classes > 2 else 1) * tree)


METHOD = Method(
    "boosted_trees",
    "scikit-learn's `HistGradientBoostingClassifier`, with inverse-frequency class weights. It "
    "grows in four stages, and keeps the one that is best on validation rows.",
    {
        **ROUND_SETTINGS,
        "trees": trees.TREES,
        "min_leaf": trees.MIN_LEAF,
        "feature_share": trees.FEATURE_SHARE,
        "leaves": trees.LEAVES,
        "shrinkage": trees.SHRINKAGE,
    },
    fixed={"epochs": 4, "encoding": "standard"},
    learner=lambda members, device: OneByOne({member: Boosting(member) for member in members}),
    holds_monotone=True,
    seconds=_seconds,
    row_seconds=trees.row_seconds,
)
