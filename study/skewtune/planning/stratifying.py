"""Deals groups of rows into parts that have equal shares of each class."""

from typing import NamedTuple

import numpy as np

from skewtune_trainables.arrays import Floats, Ints


class Members(NamedTuple):
    """An entry for each pair of a group and a class that has rows, in order."""

    groups: Ints
    classes: Ints
    rows: Ints


def members_of(labels: Ints, groups: Ints) -> Members:
    classes = int(labels.max()) + 1
    pairs, rows = np.unique(groups.astype(np.int64) * classes + labels, return_counts=True)
    return Members(pairs // classes, pairs % classes, rows)


def stratified_parts(labels: Ints, groups: Ints, parts: int, rng: np.random.Generator) -> Ints:
    """`[rows]` part of each row. A group goes where its classes are scarcest so far.

    Of several such parts it takes the smallest, and then the first. scikit-learn's
    StratifiedGroupKFold does the like, but takes minutes on 100,000 groups.
    """
    if len(labels) == 0:
        return labels
    group_of = (np.cumsum(np.bincount(groups) > 0) - 1)[groups]
    members, class_sizes = members_of(labels, group_of), np.bincount(labels)
    starts = np.append(0, np.bincount(members.groups).cumsum())
    shares = members.rows / class_sizes[members.classes]
    weight = np.maximum.reduceat(shares, starts[:-1])

    # Heavy groups go first, while there is room to even them out. Noise varies their order.
    order = np.argsort(-weight * rng.uniform(0.5, 1.5, len(weight)))
    first = starts[order]
    is_mixed = np.diff(starts)[order] > 1
    classes, rows = members.classes[first], members.rows[first]
    # The lightest are alike, and in imbalanced data they are most: single rows of one class.
    differs = is_mixed | (classes != classes[-1]) | (rows != rows[-1])
    varied = int(np.flatnonzero(differs).max(initial=-1)) + 1

    dealer, dealt = _Dealer(parts, len(class_sizes)), []
    kinds = (values[:varied].data for values in (is_mixed, order, classes, rows, shares[first]))
    for mixed, group, label, size, share in zip(*kinds, strict=True):
        if mixed:
            held = slice(starts[group], starts[group + 1])
            dealt.append(dealer.mixed(members.classes[held], members.rows[held], shares[held]))
        else:
            dealt.append(dealer.pure(label, size, share))
    part_of = np.empty(len(order), np.int8)
    part_of[order[:varied]] = dealt
    part_of[order[varied:]] = dealer.last(
        len(order) - varied, int(classes[-1]), int(rows[-1]), shares[first[-1]]
    )
    return np.asarray(rng.permutation(parts)[part_of[group_of]])


class _Dealer:
    """Three ways to one rule, the quicker for the simpler groups. They round alike."""

    def __init__(self, parts: int, classes: int) -> None:
        self._sizes = [0] * parts
        self._filled = [[0.0] * parts for _ in range(classes)]
        self._scarcest: list[tuple[int, list[int]]] = [(0, [])] * classes
        """By class, a size of group and the parts that tie for the next such one."""

    def mixed(self, classes: Ints, rows: Ints, shares: Floats) -> int:
        filled, sizes = self._filled, self._sizes
        held = list(zip(classes.tolist(), shares.tolist(), strict=True))
        part = min(
            range(len(sizes)),
            key=lambda p: (sum(filled[label][p] * share for label, share in held), sizes[p]),
        )
        for label, share in held:
            filled[label][part] += share
            self._scarcest[label] = 0, []
        sizes[part] += sum(rows.tolist())
        return part

    def pure(self, label: int, rows: int, share: float) -> int:
        """A group of one class."""
        filled, (size, tied) = self._filled[label], self._scarcest[label]
        if size != rows or not tied:
            least = min(filled) * share
            tied = [part for part, own in enumerate(filled) if own * share == least]
            self._scarcest[label] = rows, tied
        tied.remove(part := min(tied, key=self._sizes.__getitem__))
        filled[part] += share
        self._sizes[part] += rows
        return part

    def last(self, count: int, label: int, rows: int, share: float) -> Ints:
        """So many equal groups of one class: each part's turns to come, merged by a sort."""
        filled, sizes = self._filled[label], np.array(self._sizes)
        turns = count // len(sizes) + round((max(filled) - min(filled)) / share) + 3
        steps = np.full((len(sizes), turns), share)
        steps[:, 0] = filled
        keys = sizes[:, None] + rows * np.arange(turns), steps.cumsum(1) * share
        return np.lexsort([key.ravel() for key in keys])[:count] // turns
