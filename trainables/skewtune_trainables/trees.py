"""Class-balanced tree ensembles, which grow by a stage of trees each epoch."""

import copy
import math
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import sklearn
from scipy import sparse, special
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import ThreadpoolController

from skewtune_trainables.api import EpochResult, FoldData, Member
from skewtune_trainables.arrays import Floats, Inputs, Ints
from skewtune_trainables.config import Config
from skewtune_trainables.cost import BOOSTED_TERMS
from skewtune_trainables.predictor import Stored
from skewtune_trainables.tree_storage import Ensemble, dump_trees, load_trees

ROWS_FOR_TRAIN_LOSS = 2000
BINS = 255
FEWER_TERMS = (
    f"Boosted trees need dense rows, so they read only the {BOOSTED_TERMS} inputs whose means "
    "differ most between the classes."
)

_THREADS = ThreadpoolController()


@dataclass(frozen=True, eq=False)
class TreePredictor:
    """Its scores are log probabilities."""

    kind: ClassVar[str] = "trees"
    ensemble: Ensemble
    columns: Ints | None = None
    """The columns of sparse rows that boosted trees read."""

    def scores(self, inputs: Inputs) -> Floats:
        if isinstance(self.ensemble, list):
            return _log_shares(_votes(self.ensemble, _for_trees(inputs)))
        with _THREADS.limit(limits=1, user_api="openmp"):
            outputs = self.ensemble.decision_function(_dense(inputs, self.columns))
        if outputs.ndim == 1:
            outputs = np.column_stack([np.zeros_like(outputs), outputs])
        return np.asarray(special.log_softmax(outputs, axis=1), np.float32)

    def store(self) -> Stored:
        arrays = {} if self.columns is None else {"columns": self.columns}
        return Stored(arrays=arrays, blob=dump_trees(self.ensemble))

    @classmethod
    def restore(cls, stored: Stored, trust_code: bool) -> Self:
        return cls(load_trees(stored.blob), stored.arrays.get("columns"))


class BalancedForest:
    """Each tree grows on as many rows of every class as the smallest has, drawn with replacement.

    That is imbalanced-learn's `BalancedRandomForestClassifier`, which on small tables spends most
    of its time on cloning estimators and checking the same rows again for each tree.
    """

    def __init__(self, member: Member) -> None:
        self._config, data = member.config, member.data
        self._random = np.random.RandomState(member.seed)
        self._inputs, self._labels = _for_trees(data.train_inputs), data.train_labels
        self._class_rows = [np.flatnonzero(self._labels == m) for m in range(data.layout.classes)]
        self._trees: list[DecisionTreeClassifier] = []
        self._scored = _ScoredRows(data)
        self._scored_inputs = _for_trees(self._scored.inputs)
        self._votes = np.zeros((len(self._scored.labels), data.layout.classes))

    def train_epoch(self, epoch: int) -> EpochResult:
        with sklearn.config_context(skip_parameter_validation=True):
            stage = [self._grow() for _ in range(len(self._trees), _trees_by(epoch, self._config))]
        self._trees += stage
        self._votes += _votes(stage, self._scored_inputs)
        return self._scored.result(_log_shares(self._votes))

    def snapshot(self) -> TreePredictor:
        return TreePredictor(self._trees.copy())

    def _grow(self) -> DecisionTreeClassifier:
        each = min(map(len, self._class_rows))
        rows = np.concatenate(
            [own[self._random.randint(len(own), size=each)] for own in self._class_rows]
        )
        inputs = self._inputs[rows]
        tree = DecisionTreeClassifier(
            min_samples_leaf=self._config.min_leaf,
            max_features=float(self._config.feature_share),
            random_state=self._random,
        )
        tree.fit(
            inputs if isinstance(inputs, np.ndarray) else inputs.tocsc(),
            self._labels[rows],
            check_input=False,
        )
        # Seeding a generator for each tree is slow, and the shared one need not be stored.
        tree.random_state = None
        return tree


class BoostedTrees:
    """scikit-learn's histogram boosting, with inverse-frequency class weights."""

    def __init__(self, member: Member) -> None:
        self._config, self._data = member.config, member.data
        self._columns = _telling_columns(member.data) if member.data.layout.sparse else None
        self._inputs = _coarsened(_dense(member.data.train_inputs, self._columns))
        self._scored = _ScoredRows(member.data)
        self._booster = HistGradientBoostingClassifier(
            learning_rate=member.config.shrinkage,
            max_leaf_nodes=member.config.leaves,
            min_samples_leaf=member.config.min_leaf,
            max_features=float(member.config.feature_share),
            # Without it, a leaf of one heavily weighted row can take any value.
            l2_regularization=1.0,
            class_weight="balanced",
            early_stopping=False,
            warm_start=True,
            random_state=member.seed,
        )

    def train_epoch(self, epoch: int) -> EpochResult:
        data = self._data
        self._booster.max_iter = _trees_by(epoch, self._config)
        with _THREADS.limit(limits=1, user_api="openmp"):
            self._booster.fit(self._inputs, data.train_labels)
        scores = TreePredictor(self._booster, self._columns).scores(self._scored.inputs)
        cut = data.layout.sparse and data.layout.width > BOOSTED_TERMS
        return self._scored.result(scores, (FEWER_TERMS,) if cut else ())

    def snapshot(self) -> TreePredictor:
        return TreePredictor(copy.deepcopy(self._booster), self._columns)


class _ScoredRows:
    """The validation rows, then enough training rows to tell the training loss."""

    def __init__(self, data: FoldData) -> None:
        sample = np.random.default_rng(data.seed).permutation(len(data.train_labels))
        sample = sample[:ROWS_FOR_TRAIN_LOSS]
        parts: list[Any] = [data.validation_inputs, data.train_inputs[sample]]
        self.inputs = sparse.vstack(parts, "csr") if data.layout.sparse else np.vstack(parts)
        self.labels = np.concatenate([data.validation_labels, data.train_labels[sample]])
        self._validation_rows = len(data.validation_labels)

    def result(self, scores: Floats, notes: tuple[str, ...] = ()) -> EpochResult:
        losses = -scores[np.arange(len(scores)), self.labels]
        split = self._validation_rows
        return EpochResult(
            float(losses[split:].mean()), float(losses[:split].mean()), scores[:split], notes
        )


def _trees_by(epoch: int, config: Config) -> int:
    return math.ceil(config.trees * (epoch + 1) / config.epochs)


def _for_trees(inputs: Inputs) -> Inputs:
    """The types that scikit-learn's trees take on trust when `check_input` is off."""
    if isinstance(inputs, np.ndarray):
        return np.ascontiguousarray(inputs, np.float32)
    indices, pointers = sparse.safely_cast_index_arrays(inputs)
    return sparse.csr_array((inputs.data, indices, pointers), inputs.shape, np.float32)


def _votes(trees: list[DecisionTreeClassifier], inputs: Inputs) -> Floats:
    return np.asarray(sum(tree.predict_proba(inputs, check_input=False) for tree in trees))


def _log_shares(votes: Floats) -> Floats:
    """Half a vote for every class keeps the logarithm finite."""
    smoothed = votes + 0.5
    return np.asarray(np.log(smoothed / smoothed.sum(1, keepdims=True)), np.float32)


def _dense(inputs: Inputs, columns: Ints | None) -> Floats:
    if isinstance(inputs, np.ndarray):
        return inputs
    return (inputs if columns is None else inputs[:, columns]).toarray()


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


def _telling_columns(data: FoldData) -> Ints:
    """By the variance of a column's class means over its mean square, so rare classes count."""
    averaging = np.eye(data.layout.classes)[:, data.train_labels] / data.class_counts[:, None]
    means, squares = averaging @ data.train_inputs, averaging @ data.train_inputs**2
    merit = means.var(0) / np.maximum(squares.mean(0), np.finfo(np.float32).tiny)
    return np.sort(np.argsort(-merit, kind="stable")[:BOOSTED_TERMS])
