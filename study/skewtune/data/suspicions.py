"""Columns that look wrong, in a data set that could be read."""

import re
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from skewtune.data.dataset import Dataset
from skewtune.data.schema import Column
from skewtune.data.wording import LEAK, listed
from skewtune_trainables.arrays import Ints

Suspicion = Literal["id", "constant", "date", "leak"]

FEWEST_ROWS = 20
ROWS_PER_CLASS_TRIED = 2000
LEAK_AGREEMENT = 0.97

_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|key|index|nr|no)\.?$|^id[\W_]|^unnamed)|[a-z]I[dD]$")
_ADVICE: dict[Suspicion, str] = {
    "id": "Looks like an id: {}. An id is no help on new rows and hides duplicates: 'drop' it.",
    "constant": "Constant, and so of no use: {}.",
    "date": "Holds dates: {}. The splits ignore time, so the scores may be optimistically biased. "
    "If the model is to predict later rows, name the column as 'time' (--time).",
    "leak": LEAK + ": {}. It alone predicts the class almost perfectly, so list it under 'drop' "
    "unless it is known before the label is.",
}


def suspect_columns(dataset: Dataset) -> dict[Suspicion, list[str]]:
    found: dict[Suspicion, list[str]] = {}
    features, labels, sample = dataset.features, dataset.labels, _sample(dataset.labels)
    places, categories = dataset.schema.number_places(), iter(features.categories.T)
    for column in () if dataset.schema.image_shape else dataset.schema.columns:
        if column.type == "text":
            continue
        values = features.numbers[:, places[column.name][0]] if column.numbers else next(categories)
        if suspicion := _suspicion(column, values, labels, sample):
            found.setdefault(suspicion, []).append(column.name)
        if column.type == "date" and suspicion != "constant" and dataset.times is None:
            found.setdefault("date", []).append(column.name)
    return found


def column_notes(dataset: Dataset, splits_on_purpose: bool = False) -> list[str]:
    """Dates need no note where the study says how to split, by `split` or `time: none`."""
    return [
        _ADVICE[kind].format(listed(names))
        for kind, names in suspect_columns(dataset).items()
        if not (kind == "date" and splits_on_purpose)
    ]


def _suspicion(column: Column, values: NDArray[Any], labels: Ints, rows: Ints) -> Suspicion | None:
    fractions = {value for value in values[:FEWEST_ROWS].tolist() if value % 1 > 0}
    # Numbers that vary and have fractions are neither constant nor ids, and need no sorting.
    distinct = None if len(fractions) > 1 else np.unique(values)
    if distinct is not None and len(distinct) == 1:
        return "constant"
    if len(values) < FEWEST_ROWS:
        return None
    if distinct is not None and column.type != "date" and _is_id(column, distinct, len(values)):
        return "id"
    return "leak" if gives_label_away(values[rows], labels[rows]) else None


def _is_id(column: Column, distinct: NDArray[Any], rows: int) -> bool:
    is_named_so = bool(_ID_NAME.search(column.name))
    if len(distinct) < rows * (0.3 if is_named_so else 0.9):
        return False
    if column.type == "category":
        return True
    is_whole = bool((distinct[np.isfinite(distinct)] % 1 == 0).all())
    return is_whole and (is_named_so or distinct[-1] - distinct[0] < 1.2 * rows)


def gives_label_away(values: NDArray[Any], labels: Ints) -> bool:
    """Whether, in the column's order, the rows of every class stand together."""
    sizes = np.bincount(labels)
    if len(classes := np.flatnonzero(sizes > 1)) < 2:
        return False
    # Fewer rows form no more runs of a class, so a part of them clears most columns.
    for step in (6, 1):
        ordered = labels[::step][values[::step].argsort(kind="stable")]
        runs = np.bincount(ordered[1:][ordered[1:] != ordered[:-1]], minlength=len(sizes))
        runs[ordered[0]] += 1
        if ((sizes - runs)[classes] / (sizes[classes] - 1)).mean() <= LEAK_AGREEMENT:
            return False
    return True


def _sample(labels: Ints) -> Ints:
    """Shuffled, so that the file's order breaks no tie."""
    rows = np.random.default_rng(0).permutation(len(labels))
    by_class = np.argsort(labels[rows], kind="stable")
    sizes = np.bincount(labels)
    rank = np.arange(len(rows)) - np.repeat(sizes.cumsum() - sizes, sizes)
    return np.asarray(rows[np.sort(by_class[rank < ROWS_PER_CLASS_TRIED])])
