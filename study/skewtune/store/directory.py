"""Reads and writes a study directory.

    study.json, study.yaml, status.json
    datasets/<data set>/splits.npz, profile.json
    datasets/<data set>/methods/<method>/<fold>/<first trial>.json, .scores.npy, .oof.npy,
                                                                    .untuned.npy, .model.zip
    datasets/<data set>/methods/<method>/<fold>/<first trial>.checkpoint/, until the round ends
    datasets/<data set>/methods/<method>/objective.npz, draws.json, importance.json

A round's JSON is written after its other files, and only once.
"""

import hashlib
import io
import shutil
import zipfile
import zlib
from collections.abc import Hashable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from tokenize import TokenError
from typing import Any
from urllib.parse import quote

import numpy as np
from filelock import FileLock, Timeout

from skewtune.common.errors import InputError
from skewtune.common.paths import user_path
from skewtune.data.profile import Profile
from skewtune.store import migrate
from skewtune.store.checkpoints import CHECKPOINT_SUFFIX, CheckpointFolder
from skewtune.store.draws import Draws
from skewtune.store.files import (
    STUDY_VERSION,
    DamagedError,
    adapter,
    folder_name,
    parse_stored,
    read_stored,
    write_whole,
)
from skewtune.store.manifest import Manifest, Search
from skewtune.store.records import Importance, Status
from skewtune.store.splits import Splits
from skewtune_trainables.arrays import Floats, Ints, NamedArrays
from skewtune_trainables.predictors.files import Saved, unzipped
from skewtune_trainables.round.records import Artifacts, RoundRecord

MANIFEST = "study.json"
STATUS = "status.json"
LOCK = ".lock"
SCORES = ".scores.npy"
OUT_OF_FOLD = ".oof.npy"
UNTUNED = ".untuned.npy"
MODEL = ".model.zip"
ARTIFACTS = (SCORES, OUT_OF_FOLD, UNTUNED, MODEL)
OBJECTIVE = "objective.npz"
DRAWS = "draws.json"
IMPORTANCE = "importance.json"
PROFILE = "profile.json"
RUN_AGAIN = "Run the study again to restore it: only what is lost is trained again."
MOST_PARSED_BYTES = 4_000_000
"""Of round records that stay in memory: the end of a study reads each a dozen times."""

_UNREADABLE = (
    FileNotFoundError,
    ValueError,
    KeyError,
    EOFError,
    zipfile.BadZipFile,
    zlib.error,
    SyntaxError,
    TokenError,
    NotImplementedError,
)


class StudyDirectory:
    def __init__(self, path: str | Path) -> None:
        self.path = user_path(path).resolve()
        self._splits: dict[str, Splits] = {}
        self._parsed: dict[bytes, RoundRecord] = {}
        self._parsed_bytes = 0
        self.derived: dict[Hashable, Any] = {}
        """Small and costly, so made once for the results, the report and MLflow. A key names the
        attempts that its value follows from."""

    @property
    def holds_study(self) -> bool:
        return (self.path / MANIFEST).is_file()

    @cached_property
    def manifest(self) -> Manifest:
        if not self.holds_study:
            raise InputError(f"{self.path} is not a study directory: it has no {MANIFEST}.")
        return read_stored(self.path / MANIFEST, Manifest, migration=migrate.manifest)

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
        return read_stored(path, Status, RUN_AGAIN, migrate.status) if path.exists() else Status()

    def write_status(self, status: Status) -> None:
        path, content = self.path / STATUS, status.model_dump_json(indent=1).encode()
        try:
            write_whole(path, content)
        except OSError:
            if status.state == "running" or not path.exists():
                raise
            # A full disk has no room for a second file, but the last word fits in the first.
            with path.open("r+b") as file:
                file.write(content)
                file.truncate()

    def splits(self, dataset: str) -> Splits:
        if dataset not in self._splits:
            path = self._dataset_folder(dataset) / "splits.npz"
            with _reading(path):
                self._splits[dataset] = Splits.read(path)
        return self._splits[dataset]

    def keep_splits(self, dataset: str, splits: Splits, origins: Ints | None = None) -> None:
        """Sound splits that the data set has already stay. Its rows may have moved in the file."""
        roles = splits.roles
        with suppress(DamagedError):
            splits = self.splits(dataset)
            origins = splits.origins if origins is None else origins
            if (
                np.array_equal(np.asarray(origins), np.asarray(splits.origins))
                and roles == splits.roles
            ):
                return
        content = replace(splits, origins=origins, roles=roles).to_bytes()
        write_whole(self._dataset_folder(dataset) / "splits.npz", content)
        self._splits.pop(dataset, None)

    def profile(self, dataset: str) -> Profile | None:
        """Of the rows that the model to export trains on."""
        with suppress(FileNotFoundError, DamagedError):
            return read_stored(self._dataset_folder(dataset) / PROFILE, Profile)
        return None

    def write_profile(self, dataset: str, profile: Profile) -> None:
        write_whole(self._dataset_folder(dataset) / PROFILE, profile.model_dump_json())

    def round_starts(self, search: Search) -> list[int]:
        """The first trial of each recorded round, in order."""
        paths = self._search_folder(search).glob("*.json")
        return sorted(int(path.stem) for path in paths if path.stem.isdecimal())

    def rounds(self, search: Search) -> list[RoundRecord]:
        return [self.round(search, first) for first in self.round_starts(search)]

    def round(self, search: Search, first: int) -> RoundRecord:
        """The one that starts at this trial."""
        path = self._round_file(search, first, ".json")
        content = path.read_bytes()
        if not (record := self._parsed.get(content)):
            record = parse_stored(content, path, RoundRecord, RUN_AGAIN)
            if self._parsed_bytes + len(content) <= MOST_PARSED_BYTES:
                self._parsed[content] = record
                self._parsed_bytes += len(content)
        return record

    def write_round(self, search: Search, record: RoundRecord, artifacts: Artifacts | None) -> None:
        files = {}
        if artifacts:
            scores = {SCORES: artifacts.test_scores, OUT_OF_FOLD: artifacts.out_of_fold}
            scores |= {} if artifacts.untuned is None else {UNTUNED: artifacts.untuned}
            files = {suffix: _npy(array) for suffix, array in scores.items() if len(array)}
            files |= {MODEL: artifacts.model} if artifacts.model else {}
        record = replace(record, checksums={s: _checksum(content) for s, content in files.items()})
        files[".json"] = adapter(RoundRecord).dump_json(record)
        for suffix, content in files.items():
            write_whole(self._round_file(search, record.first, suffix), content)

    def checkpoint(self, search: Search, first: int) -> CheckpointFolder:
        return CheckpointFolder(self._round_file(search, first, CHECKPOINT_SUFFIX))

    def drop_checkpoints(self) -> None:
        for path in self.path.glob(f"datasets/*/methods/*/*/*{CHECKPOINT_SUFFIX}"):
            CheckpointFolder(path).drop()

    def round_files(self, search: Search, first: int) -> list[Path]:
        """Those that a round may have, in the order of their writing."""
        return [self._round_file(search, first, suffix) for suffix in (*ARTIFACTS, ".json")]

    def test_scores(self, search: Search, record: RoundRecord) -> Floats:
        """`[test rows, classes]` of a search's best round."""
        return self._scores(
            search, record, SCORES, self.splits(search.dataset).test_rows(search.fold)
        )

    def out_of_fold(self, search: Search, record: RoundRecord, untuned: bool = False) -> Floats:
        """`[validation rows, classes]` of the same, or the `untuned` ones of a first round."""
        if not has_out_of_fold(record):
            raise InputError(
                f"{self.path} was trained before skewtune kept out-of-fold scores. To get them, "
                f"run: skewtune run {self.path / 'study.yaml'} --out NEW_DIRECTORY"
            )
        rows = self.splits(search.dataset).validation_rows(search.fold)
        return self._scores(search, record, UNTUNED if untuned else OUT_OF_FOLD, rows)

    def model(self, search: Search, record: RoundRecord) -> Saved:
        """That of an exported search's best round. It runs no code until it is restored."""
        with self._artifact(search, record, MODEL) as content:
            return migrate.model(unzipped(content))

    def drop_beaten(self, search: Search, best_first: int) -> None:
        """Deletes the scores and models of all rounds but the one that starts at this trial."""
        is_drawn_from = self.manifest.dataset(search.dataset).evaluation == "bootstrap"
        for suffix in (SCORES, MODEL) if is_drawn_from else ARTIFACTS:
            for path in self._search_folder(search).glob(f"*{suffix}"):
                if path != self._round_file(search, best_first, suffix):
                    path.unlink()

    def drop_round(self, search: Search, first: int) -> None:
        for path in reversed(self.round_files(search, first)):
            path.unlink(missing_ok=True)

    def drop_method(self, dataset: str, method: str) -> None:
        shutil.rmtree(self._method_folder(dataset, method), ignore_errors=True)

    def own_objective(self, dataset: str, method: str) -> NamedArrays:
        """What a user's objective made of a method's test scores. Empty if that is not there."""
        with (
            suppress(*_UNREADABLE),
            np.load(self._method_folder(dataset, method) / OBJECTIVE) as npz,
        ):
            # Before 2.2, NumPy stored `allow_pickle` as an array, if `savez` was given it.
            return {key: npz[key] for key in npz if key not in ("format_version", "allow_pickle")}
        return {}

    def write_own_objective(self, dataset: str, method: str, arrays: NamedArrays) -> None:
        buffer = io.BytesIO()
        contents: dict[str, Any] = {"format_version": STUDY_VERSION, **arrays}
        np.savez(buffer, **contents)
        write_whole(self._method_folder(dataset, method) / OBJECTIVE, buffer.getvalue())

    def draws(self, dataset: str, method: str) -> Draws | None:
        with suppress(FileNotFoundError, DamagedError):
            return read_stored(self._method_folder(dataset, method) / DRAWS, Draws)
        return None

    def write_draws(self, dataset: str, method: str, draws: Draws) -> None:
        write_whole(self._method_folder(dataset, method) / DRAWS, draws.model_dump_json())

    def importance(self, dataset: str, method: str) -> Importance | None:
        with suppress(FileNotFoundError, DamagedError):
            return read_stored(self._method_folder(dataset, method) / IMPORTANCE, Importance)
        return None

    def write_importance(self, dataset: str, method: str, importance: Importance) -> None:
        write_whole(self._method_folder(dataset, method) / IMPORTANCE, importance.model_dump_json())

    def _scores(self, search: Search, record: RoundRecord, suffix: str, rows: Ints) -> Floats:
        with self._artifact(search, record, suffix) as content:
            scores = np.asarray(np.load(io.BytesIO(content)))
            if scores.ndim != 2 or len(scores) != len(rows):
                raise ValueError("it holds the scores of other rows")
            return scores

    @contextmanager
    def _artifact(self, search: Search, record: RoundRecord, suffix: str) -> Iterator[bytes]:
        with _reading(path := self._round_file(search, record.first, suffix)):
            content = path.read_bytes()
            if suffix in record.checksums and _checksum(content) != record.checksums[suffix]:
                raise ValueError("it fails its checksum")
            yield content

    def _dataset_folder(self, dataset: str) -> Path:
        return self.path / "datasets" / folder_name(dataset)

    def _method_folder(self, dataset: str, method: str) -> Path:
        return self._dataset_folder(dataset) / "methods" / folder_name(method)

    def _search_folder(self, search: Search) -> Path:
        return self._method_folder(search.dataset, search.method) / folder_name(search.fold)

    def _round_file(self, search: Search, first: int, suffix: str) -> Path:
        return self._search_folder(search) / f"{first:06}{suffix}"


def has_out_of_fold(record: RoundRecord) -> bool:
    """Of a search's best round."""
    return OUT_OF_FOLD in record.checksums


def has_untuned(record: RoundRecord) -> bool:
    return UNTUNED in record.checksums


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except _UNREADABLE as error:
        # NumPy takes what it cannot read for a pickle, and offers to load that.
        cause = "it is not a NumPy file" if "pickle" in str(error) else error
        raise DamagedError(path, cause, RUN_AGAIN) from None


def _npy(array: Floats) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
