"""Puts what rounds have in common into Ray's object store, once."""

import hashlib
import pickle
from dataclasses import replace
from typing import Any
from weakref import WeakValueDictionary

import ray

from skewtune.engine.messages import Job, Rows
from skewtune.engine.trainable import Shared

MOST_INLINE_BYTES = 100_000
"""Beyond this, Ray would store a copy for each round."""


class ObjectStore:
    def __init__(self) -> None:
        self._rows: dict[str, Any] = {}
        self._in_use: WeakValueDictionary[tuple[str, bytes], Shared] = WeakValueDictionary()

    def put(self, rows: Rows) -> None:
        self._rows[rows.dataset] = ray.put(rows)

    def share(self, job: Job) -> tuple[Job, Shared]:
        """The job without its long row lists, and where a worker finds those and the rows."""
        round_, rows = job.round, self._rows[job.dataset]
        lists: dict[str, Any] = {"folds": round_.folds, "test_rows": round_.test_rows}
        arrays: list[pickle.PickleBuffer] = []
        digest = hashlib.sha256(pickle.dumps(lists, protocol=5, buffer_callback=arrays.append))
        if sum(array.raw().nbytes for array in arrays) <= MOST_INLINE_BYTES:
            return job, Shared(rows)
        for array in arrays:
            digest.update(array.raw())
        key = job.dataset, digest.digest()
        shared = self._in_use.get(key) or Shared(rows, ray.put(lists))
        self._in_use[key] = shared
        bare = replace(round_, folds=(), test_rows=round_.test_rows[:0].copy())
        return replace(job, round=bare), shared
