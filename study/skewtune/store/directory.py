"""Reads and writes a study directory.

    study.json, study.yaml, status.json
    datasets/<data set>/splits.npz
    datasets/<data set>/methods/<method>/<fold>/<first trial>.json, .scores.npy, .model.zip

A round's JSON is written after its other files, and never changes.
"""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from urllib.parse import quote

import numpy as np
from filelock import FileLock, Timeout

from skewtune.errors import InputError
from skewtune.paths import user_path
from skewtune.store.files import folder_name, read_stored, write_whole
from skewtune.store.manifest import Manifest, Search
from skewtune.store.records import RoundRecord, Status
from skewtune.store.splits import Splits
from skewtune_trainables.arrays import Floats

MANIFEST = "study.json"
STATUS = "status.json"
LOCK = ".lock"
SCORES = ".scores.npy"
MODEL = ".model.zip"


class StudyDirectory:
    def __init__(self, path: str | Path) -> None:
        self.path = user_path(path).resolve()

    @property
    def holds_study(self) -> bool:
        return (self.path / MANIFEST).is_file()

    @cached_property
    def manifest(self) -> Manifest:
        if not self.holds_study:
            raise InputError(f"{self.path} is no study directory: it has no {MANIFEST}.")
        return read_stored(self.path / MANIFEST, Manifest)

    def write_manifest(self, manifest: Manifest) -> None:
        write_whole(self.path / MANIFEST, manifest.model_dump_json(indent=1))
        self.manifest = manifest

    @property
    def tracking_uri(self) -> str:
        """With no credentials."""
        return self.manifest.tracking_uri or self.own_tracking_uri

    @property
    def own_tracking_uri(self) -> str:
        return f"sqlite:///{quote((self.path / 'mlflow.db').as_posix(), safe='/: ')}"

    @contextmanager
    def locked(self, patience: float = 1.0) -> Iterator[None]:
        """The system frees the lock when its holder dies, so none is ever stale."""
        try:
            held = FileLock(self.path / LOCK).acquire(timeout=patience)
        except Timeout:
            raise InputError(f"Another process is working in {self.path}.") from None
        with held:
            yield

    @property
    def in_use(self) -> bool:
        if not (self.path / LOCK).exists():
            return False
        try:
            with self.locked(patience=0):
                return False
        except InputError:
            return True
        except OSError:
            return False

    def status(self) -> Status:
        """As last written. A study that was killed still says `running`."""
        path = self.path / STATUS
        return read_stored(path, Status) if path.exists() else Status()

    def write_status(self, status: Status) -> None:
        write_whole(self.path / STATUS, status.model_dump_json(indent=1))

    def splits(self, dataset: str) -> Splits:
        return Splits.read(self._dataset_folder(dataset) / "splits.npz")

    def keep_splits(self, dataset: str, splits: Splits) -> None:
        """Stores them, unless the data set has splits already."""
        path = self._dataset_folder(dataset) / "splits.npz"
        if not path.exists():
            write_whole(path, splits.to_bytes())

    def rounds(self, search: Search) -> list[RoundRecord]:
        """In the order of their trials."""
        paths = sorted(self._search_folder(search).glob("[0-9]*.json"))
        return [read_stored(path, RoundRecord) for path in paths]

    def round(self, search: Search, first: int) -> RoundRecord:
        """The one that starts at this trial."""
        return read_stored(self._round_file(search, first, ".json"), RoundRecord)

    def write_round(
        self, search: Search, record: RoundRecord, test_scores: Floats | None, model: bytes | None
    ) -> None:
        if test_scores is not None and len(test_scores):
            buffer = io.BytesIO()
            np.save(buffer, test_scores)
            write_whole(self._round_file(search, record.first, SCORES), buffer.getvalue())
        if model is not None:
            write_whole(self._round_file(search, record.first, MODEL), model)
        write_whole(self._round_file(search, record.first, ".json"), record.model_dump_json())

    def round_files(self, search: Search, first: int) -> list[Path]:
        """Those that a round may have, in the order of their writing."""
        return [self._round_file(search, first, suffix) for suffix in (SCORES, MODEL, ".json")]

    def test_scores(self, search: Search, record: RoundRecord) -> Floats:
        """`[test rows, classes]` of a search's best round."""
        return np.asarray(np.load(self._round_file(search, record.first, SCORES)))

    def model(self, search: Search, record: RoundRecord) -> bytes:
        """That of an exported search's best round."""
        return self._round_file(search, record.first, MODEL).read_bytes()

    def drop_beaten(self, search: Search, best_first: int) -> None:
        """Deletes the scores and models of all rounds but the one that starts at this trial."""
        for suffix in (SCORES, MODEL):
            for path in self._search_folder(search).glob(f"*{suffix}"):
                if path != self._round_file(search, best_first, suffix):
                    path.unlink()

    def _dataset_folder(self, dataset: str) -> Path:
        return self.path / "datasets" / folder_name(dataset)

    def _search_folder(self, search: Search) -> Path:
        methods = self._dataset_folder(search.dataset) / "methods"
        return methods / folder_name(search.method) / folder_name(search.fold)

    def _round_file(self, search: Search, first: int, suffix: str) -> Path:
        return self._search_folder(search) / f"{first:06}{suffix}"
