"""What a job's driver is sent: the planned study, its rows, and where to keep it.

It is written and read by the same code, which travels beside it, and it is never stored.
"""

import hashlib
import io
import json
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel
from scipy.sparse import csr_array

from skewtune.cluster.storage import Storage
from skewtune.common.errors import InputError
from skewtune.data import limits, load_dataset
from skewtune.data.dataset import Dataset
from skewtune.planning.plan import Plan
from skewtune.spec.dataset import DatasetSpec, local_path
from skewtune.spec.study import StudySpec
from skewtune.store.manifest import DatasetPlan, Manifest
from skewtune.store.splits import Splits
from skewtune_trainables.loading import LazyArray
from skewtune_trainables.own_code import Code
from skewtune_trainables.rows import Features

MOST_BYTES = 64 * 2**20
"""Ray takes 100 MiB in one upload."""
SETTINGS = "settings.json"

_SPARSE_PARTS = ("data", "indices", "indptr", "shape")
_BY_ROW = ("labels", "groups", "given_test", "given_validation", "times", "origins")
_SCALARS = ("time_is_date", "gap", "embedded")


class JobSettings(BaseModel, frozen=True):
    spec: StudySpec
    manifest: Manifest
    storage: str | None
    tracking_uri: str | None
    """As the submitting machine knows the server."""
    credentials: dict[str, str]
    """MLflow's, as variables."""


def pack(settings: JobSettings, plan: Plan, storage: Storage) -> bytes:
    """A zip file. Rows and splits that do not fit go to storage."""
    buffer, room, stored = io.BytesIO(), MOST_BYTES, cache(storage.names)
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in _inputs(plan):
            if len(content) <= room:
                room -= len(content)
                archive.writestr(name, content)
                continue
            place = f"inputs/{hashlib.sha256(content).hexdigest()[:32]}.npz"
            if place not in stored():
                storage.write(place, content)
            archive.writestr(f"{name}.stored", place)
        archive.writestr(SETTINGS, settings.model_dump_json(), zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def unpack_plan(settings: JobSettings, files: Mapping[str, bytes], storage: Storage) -> Plan:
    def read(name: str) -> bytes:
        place = files.get(f"{name}.stored")
        return storage.read(place.decode()) if place else files.get(name, b"")

    code = Code(pickled=read("code"))  # Its modules lie in the job's working folder.
    datasets, splits = {}, {}
    for position, planned in enumerate(settings.manifest.datasets):
        rows, entry = read(f"rows-{position}"), settings.spec.datasets[position]
        splits[planned.name] = Splits.read(io.BytesIO(read(f"splits-{position}")))
        datasets[planned.name] = (
            replace(rows_from_bytes(rows, planned), roles=splits[planned.name].roles)
            if rows
            else _read_here(entry, planned, code)
        )
        if datasets[planned.name].fingerprint != planned.fingerprint:
            raise InputError(
                f"{planned.name}: the data on the cluster differs from the data on your machine. "
                "Make sure that both read the same files, and submit again."
            )
    return Plan(settings.spec, settings.manifest, datasets, splits, code)


def _inputs(plan: Plan) -> Iterator[tuple[str, bytes]]:
    """The rows as they were read and checked here, unless the cluster can read them itself."""
    yield "code", plan.code.pickled
    for position, entry in enumerate(plan.spec.datasets):
        yield f"splits-{position}", plan.splits[entry.label].to_bytes()
        if _is_sent(entry, dataset := plan.datasets[entry.label]):
            yield f"rows-{position}", rows_to_bytes(dataset)


def _is_sent(entry: DatasetSpec, dataset: Dataset) -> bool:
    """A folder on this machine is sent as long as an array of its images would be."""
    if entry.path and not (_local_paths(entry) or entry.encoder):
        return False
    if not isinstance(images := dataset.features.images, LazyArray):
        return True
    tested = 0 if dataset.given_test is None or not entry.test_path else dataset.given_test.sum()
    largest = max(tested, len(images) - tested) * images.size // len(images)
    return bool(entry.path) and largest <= limits.MOST_BYTES


def _local_paths(entry: DatasetSpec) -> list[Path]:
    return [local for path in (entry.path, entry.test_path) if path and (local := local_path(path))]


def _read_here(entry: DatasetSpec, planned: DatasetPlan, code: Code) -> Dataset:
    if unseen := [path for path in _local_paths(entry) if not path.exists()]:
        raise InputError(
            f"{planned.name}: the cluster's head does not see {unseen[0]}. Images of more than "
            f"{limits.MOST_BYTES / 2**30:g} GiB are not sent with the job. Mount the folder at "
            "that path on every node, or put it in a bucket."
        )
    with code.loadable():
        return load_dataset(entry, planned.data_schema.conventions)


def rows_to_bytes(dataset: Dataset) -> bytes:
    arrays: dict[str, Any] = dict(vars(dataset.features))
    del arrays["cross_fits_apart"]  # The schema has it.
    if (texts := arrays["texts"]) is not None:  # NumPy would pickle them.
        arrays["texts"] = np.frombuffer(json.dumps(texts.tolist()).encode(), np.uint8)
    if (counts := arrays.pop("term_counts")) is not None:
        arrays |= {part: getattr(counts, part) for part in _SPARSE_PARTS}
    arrays |= {"labels": dataset.labels, "groups": dataset.groups, "given_test": dataset.given_test}
    if dataset.times is not None:
        arrays |= {"times": dataset.times, "time_is_date": dataset.time_is_date, "gap": dataset.gap}
    arrays |= {"embedded": dataset.embedded or None, "origins": dataset.origins}
    arrays["given_validation"] = dataset.given_validation
    buffer = io.BytesIO()
    np.savez_compressed(buffer, **{name: a for name, a in arrays.items() if a is not None})
    return buffer.getvalue()


def rows_from_bytes(content: bytes, plan: DatasetPlan) -> Dataset:
    with np.load(io.BytesIO(content)) as stored:
        arrays = dict(stored)
    if "texts" in arrays:
        arrays["texts"] = np.array(json.loads(arrays["texts"].tobytes()), object)
    if "shape" in arrays:
        data, indices, indptr, shape = map(arrays.pop, _SPARSE_PARTS)
        arrays["term_counts"] = csr_array((data, indices, indptr), shape=tuple(shape))
    by_row = {name: arrays.pop(name, None) for name in _BY_ROW}
    by_row |= {name: arrays.pop(name).item() for name in _SCALARS if name in arrays}
    return Dataset(plan.name, plan.data_schema, Features(**arrays), **by_row)
