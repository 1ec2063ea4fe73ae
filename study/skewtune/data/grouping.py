"""Finds the rows that must stay on one side of every split."""

from hashlib import blake2b

import numpy as np
import pandas as pd

from skewtune_trainables.arrays import Ints
from skewtune_trainables.features import Features


def equal_row_ids(features: Features) -> Ints:
    """`[rows]` from 0, the same for rows that are equal in every feature."""
    arrays = (features.numbers, features.categories, features.images)
    dense = [np.ascontiguousarray(array) for array in arrays if array is not None and array.size]
    counts = features.term_counts
    seen: dict[bytes, int] = {}
    ids = np.empty(len(features), np.int64)
    for row in range(len(features)):
        digest = blake2b(digest_size=16)
        for array in dense:
            digest.update(array[row].data)
        if counts is not None:
            entries = slice(counts.indptr[row], counts.indptr[row + 1])
            digest.update(counts.indices[entries].tobytes() + counts.data[entries].tobytes())
        ids[row] = seen.setdefault(digest.digest(), len(seen))
    return ids


def joined_groups(ids: Ints, named: Ints) -> Ints:
    """`[rows]` connected components of two groupings. A negative `named` joins nothing."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    linked, first_named = named >= 0, int(ids.max()) + 1
    nodes = first_named + int(named.max()) + 1
    edges = (ids[linked], first_named + named[linked].astype(np.int64))
    graph = coo_array((np.ones(int(linked.sum()), bool), edges), shape=(nodes, nodes))
    components = connected_components(graph, directed=False)[1]
    return pd.factorize(components[ids])[0].astype(np.int64)
