"""Counts the words of text columns."""

from __future__ import annotations

import re
from array import array
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from skewtune.data import limits
from skewtune.data.cells import Cells
from skewtune.data.wording import listed
from skewtune.errors import InputError

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# scikit-learn's rule. A stored model depends on it, so it must not follow a library's changes.
_WORD = re.compile(r"\b\w\w+\b")


def learn_terms(columns: Mapping[str, Cells]) -> tuple[tuple[str, ...], csr_array]:
    """Leaves out the words of a single row, which no set of training rows would keep."""
    known: dict[str, int] = {}
    counts = _count(columns, known, grow=True)
    rows_with = np.bincount(counts.indices, minlength=len(known))
    terms = sorted(term for term, position in known.items() if rows_with[position] > 1)
    if not terms:
        raise InputError(
            f"no word of {listed(columns)} stands in two rows, so there is nothing to learn "
            "from it as text. 'drop' it, or give it another type under 'types'."
        )
    return tuple(terms), counts[:, [known[term] for term in terms]].sorted_indices()


def count_terms(columns: Mapping[str, Cells], terms: Sequence[str]) -> csr_array:
    """`[rows, terms]` float32."""
    known = {term: position for position, term in enumerate(terms)}
    return _count(columns, known, grow=False).sorted_indices()


def _count(columns: Mapping[str, Cells], known: dict[str, int], grow: bool) -> csr_array:
    from scipy.sparse import csr_array

    positions, counts, starts = array("i"), array("f"), array("i", [0])
    prefixes = [f"{name}:" if len(columns) > 1 else "" for name in columns]
    texts = [(cells.texts.to_pylist(), cells.codes) for cells in columns.values()]
    for row in range(len(texts[0][1])):
        for prefix, (spelled, codes) in zip(prefixes, texts, strict=True):
            words = _WORD.findall(spelled[codes[row]].lower()) if codes[row] >= 0 else ()
            for word, count in Counter(words).items():
                term = prefix + word
                position = known.setdefault(term, len(known)) if grow else known.get(term)
                if position is not None:
                    positions.append(position)
                    counts.append(count)
        starts.append(len(positions))
        if len(known) > limits.MOST_TERMS:
            raise InputError(
                f"{listed(columns)} has more than the limit of {limits.MOST_TERMS:,} distinct "
                "words. Use a sample of the rows."
            )
    arrays = np.array(counts), np.array(positions), np.array(starts)
    return csr_array(arrays, shape=(len(starts) - 1, len(known)))
