"""Finds the rows that must stay on one side of every split."""

from hashlib import blake2b

import numpy as np
import pandas as pd
import pyarrow as pa

from skewtune.data.cells import Cells
from skewtune.data.formats.scanning import image_digests
from skewtune.data.wording import counted, quoted
from skewtune_trainables.arrays import Ints
from skewtune_trainables.loading import by_row
from skewtune_trainables.rows import Features

CELLS_AT_ONCE = 2**15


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
    if conflicts := len(pd.unique(ids * (labels.max() + 1) + labels)) - distinct:
        note += f", {conflicts:,} of them with another label"
    if not together:
        notes.append(
            f"{note}. They count as separate cases. If they are really copies, the scores will be "
            "too optimistic."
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
        notes.append(
            f"{quoted(column)} is empty in {counted(ungrouped, 'row')}. Such rows belong to no "
            "group."
        )
    if (left := len(np.unique(joined[linked]))) < len(names):
        notes.append(
            f"Groups that share an equal row must stay together, which merges the {len(names):,} "
            f"groups of {quoted(column)} into {left:,}. If such rows are separate cases, set "
            "'equal_rows: separate'."
        )
    return joined.astype(np.int64)


def are_all_equal(features: Features) -> bool:
    first = features.numbers[:2]
    return first[0].tobytes() == first[-1].tobytes() and not _equal_row_ids(features).any()


def _equal_row_ids(features: Features) -> Ints:
    """`[rows]` from 0 in order of appearance, the same for rows that are equal in every feature."""
    ids = np.zeros(len(features), np.int64)
    # Each kind of feature only has to tell apart the rows that are equal so far.
    for key in (_sketches, _bytes, _digests):
        if len(tied := np.flatnonzero(np.bincount(ids)[ids] > 1)):
            ids[tied] += len(ids) * key(features, tied)
            ids = pd.factorize(ids)[0]
    return ids


def _sketches(features: Features, rows: Ints) -> Ints:
    """Ids by a quick hash of the numbers, which may take different rows for equal."""
    words = np.ascontiguousarray(features.numbers, np.float64).view(np.uint64)
    factors = np.random.default_rng(0).integers(2**63, size=words.shape[1], dtype=np.uint64) | 1
    blocks = np.array_split(words, words.size // CELLS_AT_ONCE + 1)
    return pd.factorize(np.concatenate([(b ^ (b >> 32)) @ factors for b in blocks])[rows])[0]


def _bytes(features: Features, rows: Ints) -> Ints:
    """Ids by the numbers and categories."""
    cells = np.hstack(
        [part[rows].view(np.uint8) for part in (features.numbers, features.categories)]
    )
    if not cells.size:
        return np.zeros(len(rows), np.int64)
    buffers = [None, pa.py_buffer(np.arange(len(rows) + 1) * cells.shape[1]), pa.py_buffer(cells)]
    keys = pa.Array.from_buffers(pa.large_binary(), len(rows), buffers)
    return np.array(keys.dictionary_encode().indices, np.int64)


def _digests(features: Features, rows: Ints) -> Ints:
    """Ids by the images, embeddings and terms, which are too large to hold a second time."""
    images = None if features.images is None else by_row(features.images, image_digests)
    arrays, counts = (images, features.embeddings), features.term_counts
    dense = [np.ascontiguousarray(array) for array in arrays if array is not None and array.size]
    seen: dict[bytes, int] = {}
    ids = np.zeros(len(rows), np.int64)
    for position, row in enumerate(rows.tolist() if dense or counts is not None else ()):
        digest = blake2b(digest_size=16)
        for array in dense:
            digest.update(array[row].data)
        if counts is not None:
            entries = slice(counts.indptr[row], counts.indptr[row + 1])
            digest.update(counts.indices[entries].tobytes() + counts.data[entries].tobytes())
        ids[position] = seen.setdefault(digest.digest(), len(seen))
    return ids
