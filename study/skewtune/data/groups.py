"""Finds the rows that must stay on one side of every split."""

from hashlib import blake2b

import numpy as np
import pandas as pd

from skewtune.data.cells import Cells
from skewtune.data.wording import counted, quoted
from skewtune_trainables.arrays import Ints
from skewtune_trainables.features import Features


def equal_row_groups(features: Features, labels: Ints, together: bool, notes: list[str]) -> Ints:
    """`[rows]` from 0. Unless equal rows stay `together`, each row is its own group."""
    ids = _equal_row_ids(features)
    rows, distinct = len(ids), int(ids.max()) + 1
    if distinct == rows:
        return ids
    if distinct == 1:
        notes.append("Every column to predict from is constant: nothing tells the classes apart.")
        return ids if together else np.arange(rows)
    note = f"Found {counted(rows - distinct, 'repeated row')}, equal to another in every feature"
    if conflicts := len(np.unique(ids * (labels.max() + 1) + labels)) - distinct:
        note += f", {conflicts:,} of them with another label"
    if not together:
        notes.append(
            f"{note}. They count as separate cases: copies would bias the scores optimistically."
        )
        return np.arange(rows)
    notes.append(f"{note}. Equal rows stay on one side of every split.")
    if distinct < rows / 2:
        notes.append(
            f"Only {distinct:,} of {rows:,} rows are distinct, so models are tested only on "
            "combinations that they never saw. If equal rows are separate cases, as in a table "
            "of a few categories, that understates the scores: set 'equal_rows: separate'."
        )
    return ids


def joined_groups(groups: Ints, column: str, cells: Cells, notes: list[str]) -> Ints:
    """`[rows]` connected components of `groups` and of those that a column names."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    names = cells.categories(notes)
    named = cells.positions(names).astype(np.int64)
    linked, first_named = named >= 0, int(groups.max()) + 1
    edges, nodes = (groups[linked], first_named + named[linked]), first_named + len(names)
    graph = coo_array((np.ones(int(linked.sum()), bool), edges), shape=(nodes, nodes))
    joined = pd.factorize(connected_components(graph, directed=False)[1][groups])[0]
    if ungrouped := int((~linked).sum()):
        notes.append(f"{quoted(column)} is empty in {counted(ungrouped, 'row')}: no group.")
    if (left := len(np.unique(joined[linked]))) < len(names):
        notes.append(
            f"Equal rows join the {len(names):,} groups of {quoted(column)} into {left:,}. "
            "If such rows are separate cases, set 'equal_rows: separate'."
        )
    return joined.astype(np.int64)


def are_all_equal(features: Features) -> bool:
    return not _equal_row_ids(features).any()


def _equal_row_ids(features: Features) -> Ints:
    """`[rows]` from 0, the same for rows that are equal in every feature."""
    arrays = (features.numbers, features.categories, features.images, features.embeddings)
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
