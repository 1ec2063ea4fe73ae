"""A balanced random forest: is a network worth it at all?

Each tree grows on as many rows of every class as the smallest has, drawn with replacement. That is
imbalanced-learn's `BalancedRandomForestClassifier`, which clones estimators and checks the rows
again for each tree, and so takes over three times as long on a small table.

Gini's impurity takes a step for each class. So with many classes a tree splits on a few random
numbers that stand for each class, whose variance is that impurity on average, and a leaf casts one
vote.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from skewtune_trainables.api import ROUND_SETTINGS, Config, DataShape, Member, Method
from skewtune_trainables.arrays import Ints
from skewtune_trainables.decisions.many_classes import MANY_CLASSES
from skewtune_trainables.encoders.widths import encoded_width, read_share
from skewtune_trainables.fitting import as_taken, constraints, fit_once, shares_within
from skewtune_trainables.trees import (
    FEATURE_SHARE,
    MIN_LEAF,
    TREES,
    Tree,
    TreePredictor,
    row_seconds,
)

LOW_FIDELITY_TREES = 16
CODE_LENGTH = 12


def grow(member: Member) -> Iterator[Any]:
    """scikit-learn's trees. They share a generator, since seeding one for each is slow.

    Of many classes, each gets `votes_`.
    """
    from sklearn import config_context
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    config, labels = member.config, member.data.train_labels
    class_rows = [np.flatnonzero(labels == label) for label in range(member.data.layout.classes)]
    each, random = min(map(len, class_rows)), np.random.RandomState(member.seed)
    # Of 0 and 1, the variance is half the Gini impurity. A classifier would spend half of its
    # time on checking the labels again.
    is_coded = len(class_rows) > MANY_CLASSES
    grower = DecisionTreeRegressor if len(class_rows) == 2 or is_coded else DecisionTreeClassifier
    inputs, share = as_taken(grower(), member.data.train_inputs), float(config.feature_share)
    chances = [(own, shares_within(member.data.train.weights, own)) for own in class_rows]
    shape = {"min_samples_leaf": config.min_leaf, "monotonic_cst": constraints(member)}
    for index in range(config.trees):
        rows = np.concatenate([random.choice(own, each, p=shares) for own, shares in chances])
        drawn = inputs[rows] if isinstance(inputs, np.ndarray) else inputs[rows].tocsc()
        tree = grower(**shape, max_features=share, random_state=random)
        targets = labels[rows]
        if is_coded:
            targets = random.standard_normal((len(class_rows), CODE_LENGTH))[targets]
        with config_context(skip_parameter_validation=index > 0):
            tree.fit(drawn, targets, check_input=False)
        if is_coded:
            tree.votes_ = _votes(tree, inputs[rows], labels[rows], random)
        yield tree


def _votes(tree: Any, inputs: Any, labels: Ints, random: np.random.RandomState) -> Ints:
    """`[nodes]`: each leaf's commonest class. A tie goes to any of them."""
    classes, leaves = labels.max() + 1, tree.apply(inputs)
    cells, counts = np.unique(leaves * classes + labels, return_counts=True)
    commonest_first = cells[np.argsort(random.random(len(cells)) - counts)]
    nodes, first = np.unique(commonest_first // classes, return_index=True)
    votes = np.zeros(tree.tree_.node_count, np.int64)
    votes[nodes] = commonest_first[first] % classes
    return votes


def _fit(member: Member) -> TreePredictor:
    if (classes := member.data.layout.classes) > MANY_CLASSES:
        return TreePredictor.voting([Tree.of(t, t.votes_[:, None]) for t in grow(member)], classes)
    trees = [Tree.of(tree, tree.tree_.value[:, 0]) for tree in grow(member)]
    if classes == 2:
        trees = [tree._replace(values=np.hstack([1 - tree.values, tree.values])) for tree in trees]
    return TreePredictor.forest(trees)


def _seconds(config: Config, shape: DataShape) -> float:
    rows = min(shape.class_counts) * len(shape.class_counts)
    columns = encoded_width(config, shape) * config.feature_share * read_share(config, shape)
    growing = 4e-9 * columns * rows * math.log2(rows) ** 2
    if (classes := len(shape.class_counts)) > MANY_CLASSES:
        growing = 2 * growing + 1e-5 * classes
    return float(config.trees * (5e-4 + growing + 2e-7 * sum(shape.class_counts)))


METHOD = Method(
    "balanced_forest",
    "A random forest whose trees each see equally many rows of every class (Chen et al.).",
    {**ROUND_SETTINGS, "trees": TREES, "min_leaf": MIN_LEAF, "feature_share": FEATURE_SHARE},
    fixed={"encoding": "standard"},
    learner=fit_once(_fit),
    holds_monotone=True,
    seconds=_seconds,
    row_seconds=row_seconds,
    low_fidelity=lambda config: {"trees": min(config.trees, LOW_FIDELITY_TREES)},
)
