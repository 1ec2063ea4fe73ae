"""An export's folder. `export.json` lists its files, so it can tell them from anybody else's."""

import hashlib
import json
import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field

from skewtune.common.errors import InputError
from skewtune.common.paths import user_path
from skewtune.data.schema import Schema
from skewtune.export.promise import Promise, RowKeys, RowsUsed
from skewtune.spec.dataset import ReadOptions
from skewtune.spec.yaml_file import read_yaml
from skewtune.store import migrate
from skewtune.store.files import EXPORT_VERSION, read_stored, write_whole

CONTENTS = "export.json"
CONFIG = "config.json"
STUDY_FILE = "study.yaml"
MODEL_FOLDER = "model"
UNFINISHED = ".unfinished-export"
"""While one export replaces another, it has the files of both, under `new` and `old`."""

Files = dict[str, bytes]
"""By path within the folder."""
InnerPath = Annotated[str, Field(pattern=r"^\w[\w.-]*(/\w[\w.-]*)*$")]


class Contents(BaseModel, frozen=True):
    shortfall: str | None = None
    """If the objective's floor was not reached, a sentence on the best that could be had."""
    format_version: int = EXPORT_VERSION
    study: str
    """Its id."""
    own_network: str | None
    """The user's `module:name`, a network's or any other, whose code loading the model runs."""
    missing: tuple[str, ...]
    case_sensitive: bool
    """The data set's keys of these names, which hold for new rows too."""
    files: dict[InnerPath, str] = {}
    """The SHA-256 of each. An empty one is listed, but not written."""
    data_schema: Schema
    promise: Promise = Promise()
    row_keys: RowKeys = RowKeys()
    training: RowsUsed | None = None
    calibration: RowsUsed | None = None
    """Where other rows than the training rows gave the calibration and the threshold."""

    @property
    def reference(self) -> RowsUsed | None:
        """The rows that the promise is about."""
        return self.calibration or self.training

    @property
    def checksum(self) -> str:
        """Of the model alone."""
        own = sorted(each for each in self.files.items() if each[0].startswith(f"{MODEL_FOLDER}/"))
        return _digest(json.dumps(own).encode())[:12]

    @property
    def reading(self) -> ReadOptions:
        return ReadOptions(missing=self.missing, case_sensitive=self.case_sensitive)


class ExportFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(os.path.realpath(user_path(path)))
        self._new, self._old = self.path / UNFINISHED / "new", self.path / UNFINISHED / "old"

    def contents(self) -> Contents:
        if (self.path / CONTENTS).is_file():
            contents = read_stored(self.path / CONTENTS, Contents, migration=migrate.export)
            return contents if contents.reference else self._completed(contents)
        inner = sorted(found.parent for found in self.path.glob(f"*/{CONTENTS}"))
        way_out = f"Did you mean {inner[0]}?" if inner else "`skewtune export` makes one."
        raise InputError(f"{self.path} is not an exported model: it has no {CONTENTS}. {way_out}")

    def study_file(self) -> dict[str, Any]:
        """With one data set, if only an empty one. A model in MLflow has no such file."""
        path = self.path / STUDY_FILE
        content = read_yaml(path) if path.is_file() else {"datasets": [{}]}
        entries = content.get("datasets") if isinstance(content, dict) else None
        if not (isinstance(entries, list) and len(entries) == 1 and isinstance(entries[0], dict)):
            raise InputError(f"{path} should have one entry under 'datasets'. Export again.")
        return dict(content)

    def model_files(self, contents: Contents) -> Files:
        """By path within the model's folder."""
        files = {}
        for name, digest in contents.files.items():
            folder, _, inner = name.partition("/")
            if folder == MODEL_FOLDER:
                files[inner] = self._read(name) or b""
                if _digest(files[inner]) != digest:
                    files[inner] = self._read(self._old / name) or b""
                if _digest(files[inner]) != digest:
                    raise InputError(f"{self.path / name} is missing or damaged. Export again.")
        return files

    def conflicts(self, files: Files) -> list[Path]:
        """What `write` would replace or delete, though no export left it so."""
        with suppress(OSError):  # `write` would meet it again.
            self._settle()
        earlier = self._earlier_files()
        found = [self.path / CONTENTS] if earlier is None else []
        own = earlier or {}
        for name in sorted(own.keys() | files.keys()):
            path = self.path / name
            found += [above for above in path.parents if above.is_file()]
            content = self._read(name)
            if content is None:
                found += [path] if path.exists() else []
            elif content != files.get(name) and _digest(content) != own.get(name):
                found.append(path)
        return list(dict.fromkeys(found))

    def write(self, files: Files, contents: Contents) -> None:
        """Until the new `export.json` is moved in, which comes last, the earlier export loads."""
        digests = {name: _digest(content) for name, content in files.items()}
        written = {name: content for name, content in files.items() if content}
        listing = contents.model_copy(update={"files": digests}).model_dump_json(indent=1)
        try:
            self._settle()
            for name, content in (*written.items(), (CONTENTS, listing.encode())):
                write_whole(self._new / name, content)
            names = written.keys() | (self._earlier_files() or {}).keys()
            for name in sorted(names, key=lambda name: ("/" not in name, name)):
                _move(self.path / name, self._old / name)
                _move(self._new / name, self.path / name)
            _move(self._new / CONTENTS, self.path / CONTENTS)
        except OSError as error:
            raise InputError(f"Cannot write to {self.path}: {error.strerror}.") from None
        finally:
            with suppress(OSError):
                self._settle()

    def _completed(self, contents: Contents) -> Contents:
        """One that states no promise has its objective and its roles in the other files."""
        found: dict[str, Any] = {}
        with suppress(InputError, ValueError, TypeError, RecursionError):
            config = json.loads(self._read(CONFIG) or "{}")
            goal = {
                key: config[key] for key in ("objective", "positive", "confidence") if key in config
            }
            found["promise"] = Promise(**goal)
            found["row_keys"] = RowKeys.of(self.study_file()["datasets"][0])
        return contents.model_copy(update=found)

    def _settle(self) -> None:
        """Undoes a `write` that did not reach its end, and clears up. It may be cut off itself."""
        moved = [p.relative_to(self._old) for p in self._old.rglob("*") if not p.is_dir()]
        if listing := self._read(self._new / CONTENTS):
            for name, digest in Contents.model_validate_json(listing).files.items():
                if not (self._new / name).exists() and _digest(self._read(name) or b"") == digest:
                    _move(self.path / name, self._new / name)
                    self._prune(Path(name))
            for path in moved:
                if not (self.path / path).exists():
                    _move(self._old / path, self.path / path)
            (self._new / CONTENTS).unlink()
        for path in moved:
            self._prune(path)
        shutil.rmtree(self.path / UNFINISHED, ignore_errors=True)

    def _prune(self, gone: Path) -> None:
        with suppress(OSError):
            for folder in gone.parents[:-1]:
                (self.path / folder).rmdir()

    def _earlier_files(self) -> dict[str, str] | None:
        """None if what stands in the place of `export.json` is something else."""
        try:
            return self.contents().files if (self.path / CONTENTS).exists() else {}
        except InputError:
            return None

    def _read(self, name: str | Path) -> bytes | None:
        path = self.path / name
        try:
            return path.read_bytes() if path.is_file() else None
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def _move(source: Path, target: Path) -> None:
    if source.is_file():
        target.parent.mkdir(parents=True, exist_ok=True)
        source.replace(target)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
