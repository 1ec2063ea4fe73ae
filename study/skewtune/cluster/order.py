"""What a job's driver is sent: the planned study, its rows, and where to keep it.

It is written and read by the same code, which travels beside it, and it is never stored.
"""

import hashlib
import io
import zipfile
from collections.abc import Iterator
from functools import cache

from pydantic import BaseModel

from skewtune.cluster import rows
from skewtune.cluster.storage import Storage
from skewtune.data import load_dataset
from skewtune.errors import InputError
from skewtune.planning.plan import Plan
from skewtune.spec.dataset import DatasetSpec
from skewtune.spec.study import StudySpec
from skewtune.store.manifest import Manifest
from skewtune.store.splits import Splits

MOST_BYTES = 64 * 2**20
"""Ray takes 100 MiB in one upload."""
ORDER = "order.json"


class Order(BaseModel, frozen=True):
    spec: StudySpec
    manifest: Manifest
    storage: str | None
    tracking_uri: str | None
    """As the submitting machine knows the server."""
    credentials: dict[str, str]
    """MLflow's, as variables."""


def pack(order: Order, plan: Plan, storage: Storage) -> bytes:
    """Rows and splits that do not fit go to storage."""
    buffer, room, stored = io.BytesIO(), MOST_BYTES, cache(storage.names)
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in _parts(plan):
            if len(content) <= room:
                room -= len(content)
                archive.writestr(name, content)
                continue
            place = f"inputs/{hashlib.sha256(content).hexdigest()[:32]}.npz"
            if place not in stored():
                storage.write(place, content)
            archive.writestr(f"{name}.stored", place)
        archive.writestr(ORDER, order.model_dump_json(), zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


class PackedOrder:
    def __init__(self, content: bytes) -> None:
        self._archive = zipfile.ZipFile(io.BytesIO(content))
        self._names = set(self._archive.namelist())
        self.order = Order.model_validate_json(self._archive.read(ORDER))

    def plan(self, storage: Storage) -> Plan:
        spec, manifest = self.order.spec, self.order.manifest
        datasets, splits = {}, {}
        for position, planned in enumerate(manifest.datasets):
            content = self._part(f"rows/{position}", storage)
            entry = spec.datasets[position]
            dataset = rows.from_bytes(content, planned) if content else load_dataset(entry)
            if dataset.fingerprint != planned.fingerprint:
                raise InputError(f"{planned.name}: the cluster reads other data than was checked.")
            datasets[planned.name] = dataset
            splits[planned.name] = Splits.read(
                io.BytesIO(self._part(f"splits/{position}", storage))
            )
        return Plan(spec, manifest, datasets, splits)

    def _part(self, name: str, storage: Storage) -> bytes:
        if f"{name}.stored" in self._names:
            return storage.read(self._archive.read(f"{name}.stored").decode())
        return self._archive.read(name) if name in self._names else b""


def _parts(plan: Plan) -> Iterator[tuple[str, bytes]]:
    for position, entry in enumerate(plan.spec.datasets):
        yield f"splits/{position}", plan.splits[entry.label].to_bytes()
        if not _cluster_reads(entry):
            yield f"rows/{position}", rows.to_bytes(plan.datasets[entry.label])


def _cluster_reads(entry: DatasetSpec) -> bool:
    paths = [path for path in (entry.path, entry.test_path) if path]
    return bool(paths) and all("://" in p and not p.startswith("file:") for p in paths)
