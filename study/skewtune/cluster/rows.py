"""A data set as bytes. The cluster gets the rows as they were read and checked here."""

import io
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from skewtune.data.dataset import Dataset
from skewtune.store.manifest import DatasetPlan
from skewtune_trainables.features import Features

_SPARSE_PARTS = ("data", "indices", "indptr")


def to_bytes(dataset: Dataset) -> bytes:
    features = dataset.features
    arrays: dict[str, Any] = {
        "numbers": features.numbers,
        "categories": features.categories,
        "images": features.images,
        "labels": dataset.labels,
        "groups": dataset.groups,
        "given_test": dataset.given_test,
    }
    if (counts := features.term_counts) is not None:
        arrays |= {part: getattr(counts, part) for part in (*_SPARSE_PARTS, "shape")}
    buffer = io.BytesIO()
    np.savez_compressed(buffer, **{name: a for name, a in arrays.items() if a is not None})
    return buffer.getvalue()


def from_bytes(content: bytes, plan: DatasetPlan) -> Dataset:
    with np.load(io.BytesIO(content)) as stored:
        arrays = dict(stored)
    counts = None
    if "shape" in arrays:
        data, indices, indptr = (arrays[part] for part in _SPARSE_PARTS)
        counts = csr_array((data, indices, indptr), shape=tuple(arrays["shape"]))
    return Dataset(
        name=plan.name,
        schema=plan.data_schema,
        features=Features(arrays["numbers"], arrays["categories"], counts, arrays.get("images")),
        labels=arrays["labels"],
        groups=arrays["groups"],
        given_test=arrays.get("given_test"),
    )
