"""What the families of trees share: settings, and plain arrays that predict with NumPy alone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple, Self, TypeAlias, get_args

import numpy as np

from skewtune_trainables.api import Config, Setting
from skewtune_trainables.arrays import Bools, Floats, Inputs, Ints
from skewtune_trainables.decisions.calibration import log_softmax
from skewtune_trainables.predictor import ModelError, Stored

Sums: TypeAlias = Literal["votes", "logits"]

HALF_VOTE = 0.5
"""What every class starts with in a forest, to keep the logarithm finite."""
WORKING_BYTES = 2**21
MOST_SPLITS_PER_TREE = 300
"""Up to so many, a lone row is quicker to put to every split at once than level by level."""
WALK_SECONDS = 1.3e-7
"""Of one row down one tree."""

TREES = Setting(
    100,
    "The number of trees in a forest, or of boosting rounds. `easy_ensemble` shares them among "
    "its ten models.",
    at_least=1,
    at_most=100_000,
)
MIN_LEAF = Setting(1, "The fewest rows in a leaf.", at_least=1, at_most=100_000)
FEATURE_SHARE = Setting(
    0.5, "The share of the inputs that a split may look at.", above=0, at_most=1
)
LEAVES = Setting(31, "The most leaves in a boosted tree.", at_least=2, at_most=100_000)
SHRINKAGE = Setting(0.1, "Learning rate of boosted trees.", above=0, at_most=1)


def row_seconds(config: Config) -> float:
    return float(config.trees * WALK_SECONDS)


class Tree(NamedTuple):
    """One tree as scikit-learn lays it out: an entry for each node, and the root first."""

    is_leaf: Bools
    left: Ints
    right: Ints
    features: Ints
    thresholds: Floats
    values: Floats
    """`[nodes, width]`."""
    output: int = 0
    """The first of the `width` entries of the flattened `base` that its leaves add to."""

    @classmethod
    def of(cls, fitted: Any, values: Floats, output: int = 0) -> Self:
        """From one of scikit-learn's decision trees."""
        tree, left = fitted.tree_, fitted.tree_.children_left
        features = np.maximum(tree.feature, 0)
        return cls(left < 0, left, tree.children_right, features, tree.threshold, values, output)


@dataclass(frozen=True, eq=False)
class Splits:
    """The inner nodes of many trees, which lead each row to a leaf of each.

    A link is the index of a split or, if negative, the complement (`~`) of a leaf's.
    Rows are read as float32, and have no NaN.
    """

    roots: Ints
    """`[trees]` links."""
    columns: Ints
    """The inputs that any split reads. Only these are made dense."""
    features: Ints
    """`[splits]` indices of `columns`."""
    thresholds: Floats
    """`[splits]`. That of a split on a set of codes is the complement of its row of `sets`."""
    children: Ints
    """`[splits, 2]` links: for rows up to the threshold or in the set, and for the others."""
    leaf_count: int
    on_set: Bools | None = None
    """`[splits]`."""
    sets: Bools | None = None
    """`[sets, codes]`. No set holds the last code, which stands for all higher ones."""

    def __post_init__(self) -> None:
        """Links lead only forward, so every walk ends at a leaf."""
        (_,), (splits,), (_,) = self.roots.shape, self.features.shape, self.columns.shape
        if (self.thresholds.shape, self.children.shape) != ((splits,), (splits, 2)):
            raise ValueError("the arrays' shapes do not match")
        if not (
            _within(self.roots, -self.leaf_count, splits)
            and _within(self.children, -self.leaf_count, splits)
            and np.all((self.children < 0) | (self.children > np.arange(splits)[:, None]))
            and _within(self.features, 0, len(self.columns))
            and _within(self.columns, 0, 2**31)
        ):
            raise ValueError("a tree links to a node or a column that does not exist")

    def leaves(self, inputs: Inputs, sums: int = 0) -> Iterator[tuple[slice, Ints]]:
        """Stretches of rows, and their `[rows, trees]` leaves. A row has room for `sums` too."""
        if inputs.shape[1] < self._width:
            raise ModelError("The model is damaged: its trees read a column that does not exist.")
        step = max(1, WORKING_BYTES // (48 * (len(self.roots) + sums) + 4 * len(self.columns) + 1))
        is_small = len(self.features) <= MOST_SPLITS_PER_TREE * len(self.roots)
        for start in range(0, inputs.shape[0], step):
            part = inputs[start : start + step][:, self.columns]
            rows = np.asarray(part if isinstance(part, np.ndarray) else part.toarray(), np.float32)
            links = self._of_one(rows[0]) if len(rows) == 1 and is_small else self._of_many(rows)
            yield slice(start, start + step), ~links.reshape(len(rows), -1)

    def go_right(self, splits: Ints, cells: Floats) -> Bools:
        """Whether each cell takes the second child of its split."""
        thresholds = self.thresholds.take(splits)
        right = cells > thresholds
        if self.on_set is not None and self.sets is not None:
            at = self.on_set.take(splits).nonzero()[0]
            codes = np.minimum(cells.take(at), self.sets.shape[1] - 1).astype(np.intp)
            right[at] = ~self.sets[~thresholds.take(at).astype(np.intp), codes]
        return right

    def onnx(self, inputs: Any, values: Floats, outputs: Ints, width: int) -> Any:
        """`[rows, width]` sums of the leaves' `values`. A tree adds from its entry of `outputs`."""

        def read(link: int) -> Any:
            if link < 0:
                return values[~link]
            test: Any = "BRANCH_LEQ", [self.thresholds[link]]
            if self.on_set is not None and self.sets is not None and self.on_set[link]:
                test = "BRANCH_EQ", np.flatnonzero(self.sets[~int(self.thresholds[link])])
            return self.columns[self.features[link]], *test, *self.children[link]

        return inputs.tree_sums(zip(self.roots, outputs, strict=True), read, width)

    @cached_property
    def _width(self) -> int:
        return int(self.columns.max(initial=-1)) + 1

    def _of_many(self, rows: Floats) -> Ints:
        """Every row walks down every tree at once, a level at a time."""
        cells, children = rows.ravel(), self.children.ravel()
        links = np.tile(self.roots.astype(np.intp), len(rows))
        walking = np.flatnonzero(links >= 0)
        splits, row_starts = links.take(walking), walking // len(self.roots) * rows.shape[1]
        while len(walking):
            read = cells.take(row_starts + self.features.take(splits))
            splits = children.take(2 * splits + self.go_right(splits, read)).astype(np.intp)
            links[walking] = splits
            if len(inner := (splits >= 0).nonzero()[0]) < len(splits):
                walking, splits = walking.take(inner), splits.take(inner)
                row_starts = row_starts.take(inner)
        return links

    def _of_one(self, row: Floats) -> Ints:
        splits, lefts, leaves, depth = self._unrolled
        below = self.children.take(lefts + self.go_right(splits, row.take(self.features)))
        # From the end, a leaf's link finds itself.
        steps, links = np.concatenate([below, leaves], dtype=np.intp), self.roots
        for _ in range(depth):
            links = steps[links]
        return links

    @cached_property
    def _unrolled(self) -> tuple[Ints, Ints, Ints, int]:
        """Each split, its first place in `children`, each leaf's link, and the longest walk."""
        splits, depth, level = np.arange(len(self.features)), 0, self.roots
        while len(level := np.unique(level[level >= 0])):
            depth, level = depth + 1, self.children[level]
        return splits, 2 * splits, np.arange(-self.leaf_count, 0), depth


@dataclass(frozen=True, eq=False)
class TreePredictor:
    """Groups of trees. A group sums its leaves, which gives it a probability for each class.

    The scores are the logarithm of the groups' mean. `Splits` describes the trees' arrays.
    """

    kind: ClassVar[str] = "tree_arrays"
    sums: Sums
    """Votes become probabilities by their shares, logits by softmax."""
    base: Floats
    """`[groups, classes]`: where the sums start."""
    roots: Ints
    outputs: Ints
    """`[trees]`: see `Tree.output`."""
    columns: Ints
    features: Ints
    thresholds: Floats
    children: Ints
    values: Floats
    """`[leaves, width]`."""

    @classmethod
    def from_trees(cls, trees: Sequence[Tree], base: Floats, sums: Sums) -> Self:
        *arrays, outputs = zip(*trees, strict=True)
        is_leaf, left, right, features, thresholds, values = map(np.concatenate, arrays)
        sizes = np.array([len(tree.is_leaf) for tree in trees])
        starts, splits = sizes.cumsum() - sizes, ~is_leaf
        children = np.column_stack([left, right])[splits].astype(np.int64)
        if not (sizes.all() and _within(children, 0, sizes.repeat(sizes)[splits, None])):
            raise ValueError("a tree links to a node that does not exist")
        links = np.where(is_leaf, -is_leaf.cumsum(), splits.cumsum() - 1).astype(np.int32)
        columns, features = np.unique(features[splits], return_inverse=True)
        return cls(
            sums=sums,
            base=np.atleast_2d(base),
            roots=links[starts],
            outputs=np.array(outputs, np.int32),
            columns=columns.astype(np.int64),
            features=features.astype(np.int32),
            thresholds=rounded_down(thresholds[splits]),
            children=links[children + starts.repeat(sizes)[splits, None]],
            values=values[is_leaf],
        )

    @classmethod
    def forest(cls, trees: Sequence[Tree]) -> Self:
        """The trees' values are each class's share of a leaf."""
        return cls.from_trees(trees, np.full(trees[0].values.shape[1], HALF_VOTE), "votes")

    @classmethod
    def voting(cls, trees: Sequence[Tree], classes: int) -> Self:
        """The trees' values are `[nodes, 1]`: the one class that a leaf votes for."""
        grown = cls.from_trees(trees, np.full(classes, HALF_VOTE), "votes")
        links = np.concatenate([np.arange(len(grown.features)), ~grown.values[::-1, 0].astype(int)])
        roots, children = (links[own].astype(np.int32) for own in (grown.roots, grown.children))
        return replace(grown, roots=roots, children=children, values=np.eye(classes, dtype="f4"))

    @cached_property
    def splits(self) -> Splits:
        arrays = self.roots, self.columns, self.features, self.thresholds, self.children
        return Splits(*arrays, len(self.values))

    def __post_init__(self) -> None:
        _, width = self.values.shape
        if self.outputs.shape != self.splits.roots.shape or self.base.ndim != 2:
            raise ValueError("the arrays' shapes do not match")
        if not (self.base.size and _within(self.outputs, 0, self.base.size - width + 1)):
            raise ValueError("a tree links to a class that does not exist")
        finite = np.isfinite(self.values).all() and np.isfinite(self.base).all()
        positive = self.sums != "votes" or (np.all(self.values >= 0) and np.all(self.base > 0))
        if not (finite and positive and self.sums in get_args(Sums)):
            raise ValueError("the leaves give no probabilities")

    def scores(self, inputs: Inputs) -> Floats:
        scores = np.empty((inputs.shape[0], self.base.shape[1]), np.float32)
        for rows, leaves in self.splits.leaves(inputs, self.base.size):
            sums = self._sums(leaves)
            logits = np.log(sums) if self.sums == "votes" else sums
            logs = logits - np.logaddexp.reduce(logits, axis=2, keepdims=True)
            scores[rows] = np.logaddexp.reduce(logs - np.log(len(self.base)), 1)
        return scores

    def onnx(self, inputs: Any) -> Any:
        added = self.splits.onnx(inputs, self.values, self.outputs, self.base.size)
        sums = added.astype(np.float64) + self.base.ravel()
        logits = np.log(sums) if self.sums == "votes" else sums
        groups = np.arange(self.base.size).reshape(self.base.shape)
        first, *others = (np.exp(log_softmax(logits[:, group])) for group in groups)
        return np.log(sum(others, first) / len(groups)).astype(np.float32)

    def _sums(self, leaves: Ints) -> Floats:
        """`[rows, groups, classes]`."""
        sums = np.tile(self.base.astype(np.float64).ravel(), len(leaves))
        targets = (np.arange(len(leaves))[:, None] * self.base.size + self.outputs).ravel()
        if self._is_one_hot:
            np.add.at(sums, targets + self._voted[leaves.ravel()], 1.0)
        else:
            for offset, values in enumerate(self.values.T):
                np.add.at(sums[offset:], targets, values[leaves.ravel()])
        return sums.reshape(-1, *self.base.shape)

    @cached_property
    def _voted(self) -> Ints:
        return np.asarray(self.values.argmax(1))

    @cached_property
    def _is_one_hot(self) -> bool:
        """Whether each leaf adds 1 to one class, and nothing to the others."""
        has_one = np.count_nonzero(self.values) == len(self.values)
        return bool(has_one and (self.values.max(1) == 1).all())

    def store(self) -> Stored:
        """Equal leaves, as most of a forest's are, are stored once."""
        arrays = {field.name: getattr(self, field.name) for field in fields(self)}
        arrays["values"], rows = np.unique(self.values, axis=0, return_inverse=True)
        renumbered = np.concatenate([np.arange(len(self.features)), ~rows.ravel()[::-1]])
        for name in ("roots", "children"):
            arrays[name] = renumbered[arrays[name]].astype(np.int32)
        return Stored({"sums": arrays.pop("sums")}, arrays)

    @classmethod
    def restore(cls, stored: Stored) -> Self:
        try:
            return cls(stored.settings["sums"], **stored.arrays)
        except (KeyError, TypeError, ValueError) as error:
            raise ModelError(f"The stored trees cannot be loaded: {error}") from error


def _within(indices: Ints, low: int, high: int | Ints) -> bool:
    return indices.dtype.kind == "i" and bool(np.all((low <= indices) & (indices < high)))


def rounded_down(thresholds: Floats) -> Floats:
    """To float32. A float32 row then falls on the same side as before."""
    nearest = thresholds.astype(np.float32)
    return np.where(nearest > thresholds, np.nextafter(nearest, -np.inf), nearest)
