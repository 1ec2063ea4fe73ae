"""An export's folder. `export.json` lists its files, so it can tell them from anybody else's."""

import hashlib
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field

from skewtune.common.errors import InputError
from skewtune.common.paths import user_path
from skewtune.data.schema import Schema
from skewtune.store import migrate
from skewtune.store.files import EXPORT_VERSION, read_stored, write_whole

CONTENTS = "export.json"
MODEL_FOLDER = "model"

Files = dict[str, bytes]
"""By path within the folder."""
InnerPath = Annotated[str, Field(pattern=r"^\w[\w.-]*(/\w[\w.-]*)*$")]


class Contents(BaseModel, frozen=True):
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


class ExportFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = user_path(path).absolute()

    def contents(self) -> Contents:
        if (self.path / CONTENTS).is_file():
            return read_stored(self.path / CONTENTS, Contents, migration=migrate.export)
        inner = sorted(found.parent for found in self.path.glob(f"*/{CONTENTS}"))
        way_out = f"Did you mean {inner[0]}?" if inner else "`skewtune export` makes one."
        raise InputError(f"{self.path} is no exported model: it has no {CONTENTS}. {way_out}")

    def model_files(self, contents: Contents) -> Files:
        """By path within the model's folder."""
        files = {}
        for name, digest in contents.files.items():
            folder, _, inner = name.partition("/")
            if folder == MODEL_FOLDER:
                files[inner] = self._read(name) or b""
                if _digest(files[inner]) != digest:
                    raise InputError(f"{self.path / name} is missing or damaged. Export again.")
        return files

    def conflicts(self, files: Files) -> list[Path]:
        """What `write` would replace or delete, though no export left it so."""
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
        """The list of files comes last, so that the same call mends an interrupted one."""
        digests = {name: _digest(content) for name, content in files.items()}
        written = {name: content for name, content in files.items() if content}
        contents = contents.model_copy(update={"files": digests})
        try:
            for stale in (self._earlier_files() or {}).keys() - written.keys():
                (self.path / stale).unlink(missing_ok=True)
                with suppress(OSError):
                    (self.path / stale).parent.rmdir()
            for name, content in written.items():
                write_whole(self.path / name, content)
            write_whole(self.path / CONTENTS, contents.model_dump_json(indent=1))
        except OSError as error:
            raise InputError(f"Cannot write to {self.path}: {error.strerror}.") from None

    def _earlier_files(self) -> dict[str, str] | None:
        """None if what stands in the place of `export.json` is something else."""
        try:
            return self.contents().files if (self.path / CONTENTS).exists() else {}
        except InputError:
            return None

    def _read(self, name: str) -> bytes | None:
        path = self.path / name
        try:
            return path.read_bytes() if path.is_file() else None
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
