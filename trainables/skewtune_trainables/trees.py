"""Class-balanced tree ensembles as scikit-learn classifiers, and any fitted one as plain arrays."""

from typing import Any, Self

import numpy as np
import sklearn
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import AdaBoostClassifier, HistGradientBoostingClassifier
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data
from threadpoolctl import ThreadpoolController

from skewtune_trainables.arrays import Floats, Inputs, Ints
from skewtune_trainables.cost import BOOSTED_TERMS
from skewtune_trainables.tree_predictor import HALF_VOTE, Tree, TreePredictor

BINS = 255
FEWER_TERMS = (
    f"Boosted trees need dense rows, so they read only the {BOOSTED_TERMS} inputs whose means "
    "differ most between the classes."
)

_THREADS = ThreadpoolController()


class _TreeClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Predicts as its stored model will."""

    def predict_log_proba(self, X: Inputs) -> Floats:
        check_is_fitted(self)
        inputs = validate_data(self, X, accept_sparse="csr", dtype=np.float32, reset=False)
        return as_tree_predictor(self).scores(inputs)

    def predict_proba(self, X: Inputs) -> Floats:
        return np.exp(self.predict_log_proba(X).astype(np.float64))

    def predict(self, X: Inputs) -> Any:
        best = self.predict_log_proba(X).argmax(1)
        return self.classes_[best]

    def _training_rows(self, X: Inputs, y: Ints) -> tuple[Inputs, Ints]:
        """In the types that scikit-learn's trees take on trust when `check_input` is off."""
        inputs, y = validate_data(self, X, y, accept_sparse="csr", dtype=np.float32)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if not isinstance(inputs, np.ndarray):
            indices, pointers = sparse.safely_cast_index_arrays(inputs)
            inputs = sparse.csr_array((inputs.data, indices, pointers), inputs.shape)
        return inputs, labels


class BalancedForest(_TreeClassifier):
    """Each tree grows on as many rows of every class as the smallest has, drawn with replacement.

    That is imbalanced-learn's `BalancedRandomForestClassifier`, which clones estimators and checks
    the rows again for each tree, and so takes over three times as long on a small table.
    """

    def __init__(
        self,
        trees: int = 100,
        min_leaf: int = 1,
        feature_share: float = 0.5,
        random_state: int | None = None,
    ) -> None:
        self.trees = trees
        self.min_leaf = min_leaf
        self.feature_share = feature_share
        self.random_state = random_state

    def fit(self, X: Inputs, y: Ints) -> Self:
        inputs, labels = self._training_rows(X, y)
        class_rows = [np.flatnonzero(labels == m) for m in range(len(self.classes_))]
        each = min(map(len, class_rows))
        random = check_random_state(self.random_state)
        # Of 0 and 1, the variance is half the Gini impurity. A classifier would spend half of its
        # time on checking the labels again.
        grower = DecisionTreeRegressor if len(class_rows) == 2 else DecisionTreeClassifier
        self.estimators_ = []
        for index in range(self.trees):
            rows = np.concatenate([own[random.randint(len(own), size=each)] for own in class_rows])
            drawn = inputs[rows] if isinstance(inputs, np.ndarray) else inputs[rows].tocsc()
            # The trees share a generator, since seeding one for each is slow.
            tree = grower(
                min_samples_leaf=self.min_leaf,
                max_features=float(self.feature_share),
                random_state=random,
            )
            with sklearn.config_context(skip_parameter_validation=index > 0):
                self.estimators_.append(tree.fit(drawn, labels[rows], check_input=False))
        return self


class BoostedTrees(_TreeClassifier):
    """scikit-learn's histogram boosting, with inverse-frequency class weights.

    With `warm_start`, raising `trees` and fitting the same rows again adds to the trees so far.
    """

    def __init__(
        self,
        trees: int = 100,
        min_leaf: int = 1,
        feature_share: float = 0.5,
        leaves: int = 31,
        shrinkage: float = 0.1,
        random_state: int | None = None,
        warm_start: bool = False,
    ) -> None:
        self.trees = trees
        self.min_leaf = min_leaf
        self.feature_share = feature_share
        self.leaves = leaves
        self.shrinkage = shrinkage
        self.random_state = random_state
        self.warm_start = warm_start

    def fit(self, X: Inputs, y: Ints) -> Self:
        inputs, labels = self._training_rows(X, y)
        if not (self.warm_start and hasattr(self, "booster_")):
            self.columns_ = _columns_to_read(inputs, labels)
            self.notes_ = (FEWER_TERMS,) if len(self.columns_) < inputs.shape[1] else ()
            self.booster_ = HistGradientBoostingClassifier(
                # Without it, a leaf of one heavily weighted row can take any value.
                l2_regularization=1.0,
                class_weight="balanced",
                early_stopping=False,
                warm_start=True,
                random_state=self.random_state,
            )
        self.booster_.set_params(
            max_iter=self.trees,
            min_samples_leaf=self.min_leaf,
            max_features=float(self.feature_share),
            max_leaf_nodes=self.leaves,
            learning_rate=self.shrinkage,
        )
        dense = inputs if isinstance(inputs, np.ndarray) else inputs[:, self.columns_].toarray()
        with _THREADS.limit(limits=1, user_api="openmp"):
            self.booster_.fit(_coarsened(dense), labels)
        return self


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
    return np.sort(np.argsort(-separation, kind="stable")[:BOOSTED_TERMS])


def as_tree_predictor(estimator: Any) -> TreePredictor:
    """A copy of a fitted ensemble, whose scores are the logarithm of its `predict_proba`.

    It takes the two above, histogram boosting, AdaBoost of trees (which RUSBoost is) and
    EasyEnsemble. Anything else is a `TypeError`.
    """
    classes, columns = len(estimator.classes_), np.arange(estimator.n_features_in_)
    match estimator:
        case BalancedForest():
            trees = [_tree(e, columns, _class_shares(e)) for e in estimator.estimators_]
            return TreePredictor.from_trees(trees, np.full(classes, HALF_VOTE), "votes")
        case BoostedTrees():
            return _histogram_boosting(estimator.booster_, estimator.columns_)
        case HistGradientBoostingClassifier() if estimator.is_categorical_ is None:
            return _histogram_boosting(estimator, columns)
    from imblearn.ensemble import EasyEnsembleClassifier  # Slow, and those above do without it.

    if isinstance(estimator, EasyEnsembleClassifier):
        members = [pipeline[-1] for pipeline in estimator.estimators_]
        return _adaboosts(members, estimator.estimators_features_, classes)
    return _adaboosts([estimator], [columns], classes)


def _class_shares(tree: Any) -> Floats:
    """`[nodes, classes]`."""
    values: Floats = tree.tree_.value[:, 0]
    return np.hstack([1 - values, values]) if isinstance(tree, DecisionTreeRegressor) else values


def _adaboosts(boosters: list[Any], columns: list[Ints], classes: int) -> TreePredictor:
    """By SAMME, a tree adds its weight to the logit of the class that it predicts."""
    trees = []
    for group, (booster, read) in enumerate(zip(boosters, columns, strict=True)):
        if not (
            isinstance(booster, AdaBoostClassifier)
            and isinstance(booster.estimator_, DecisionTreeClassifier)
        ):
            raise TypeError(f"This {type(booster).__name__} cannot be stored as plain trees.")
        weights = booster.estimator_weights_ / booster.estimator_weights_.sum()
        # Boosting that stops early has more weights than trees.
        for member, weight in zip(booster.estimators_, weights, strict=False):
            predicted = member.classes_[member.tree_.value[:, 0].argmax(1)]
            votes = (predicted[:, None] == booster.classes_) * weight * classes / (classes - 1) ** 2
            trees.append(_tree(member, read, votes, group * classes))
    return TreePredictor.from_trees(trees, np.zeros((len(boosters), classes)), "logits")


def _tree(estimator: Any, columns: Ints, values: Floats, output: int = 0) -> Tree:
    tree = estimator.tree_
    left, read = tree.children_left, columns[np.maximum(tree.feature, 0)]
    return Tree(left < 0, left, tree.children_right, read, tree.threshold, values, output)


def _histogram_boosting(booster: Any, columns: Ints) -> TreePredictor:
    """The one reader of scikit-learn's private attributes: no public way leads to these nodes."""
    baseline = booster._baseline_prediction.ravel()
    first = int(len(baseline) == 1)  # Of two classes, only the second has trees.
    trees = []
    for stage in booster._predictors:
        for output, nodes in enumerate((predictor.nodes for predictor in stage), first):
            read = columns[nodes["feature_idx"]]
            splits = nodes["left"], nodes["right"], read, nodes["num_threshold"]
            trees.append(Tree(nodes["is_leaf"] != 0, *splits, nodes["value"][:, None], output))
    return TreePredictor.from_trees(trees, np.pad(baseline, (first, 0)), "logits")
