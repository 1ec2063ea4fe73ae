"""Any predictor as files, with no pickle. Equal built-in models give equal bytes.

`model.json` has each predictor's kind, settings and parts. Its arrays and its blob lie in a folder
that is named by its place among the parts, such as `0/2/arrays.safetensors`.
"""

import io
import json
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from skewtune_trainables.discovery import declared_in
from skewtune_trainables.own_code import CodeError, load
from skewtune_trainables.predictor import ModelError, Predictor, Stored

FORMAT_VERSION = 3
MANIFEST = "model.json"


@dataclass(frozen=True)
class Saved:
    """A predictor that was read but not restored, and so has run no code. It can be wrapped."""

    kind: str
    stored: Stored

    def store(self) -> Stored:
        return self.stored

    @property
    def code(self) -> str | None:
        """The user's code that restoring it would run."""
        if ":" in self.kind:
            return self.kind
        with reading():
            own = getattr(_classes()[self.kind], "code", lambda stored: None)(self.stored)
        return own or next(filter(None, (part.code for part in self.stored.parts)), None)

    def restore(self, trust_code: bool = False) -> Any:
        if not trust_code and (code := self.code):
            raise ModelError(
                f"Loading the model runs the code '{code}'. If you trust that code, "
                "give --trust-code (in Python, trust_code=True)."
            )
        with reading():
            parts = tuple(part.restore(trust_code) for part in self.stored.parts)
            predictor = load(self.kind) if ":" in self.kind else _classes()[self.kind]
            return predictor.restore(replace(self.stored, parts=parts))


def to_files(predictor: Predictor | Saved) -> dict[str, bytes]:
    from safetensors.numpy import save

    files = {}

    def entry(predictor: Predictor | Saved, folder: str) -> dict[str, Any]:
        stored = predictor.store()
        if stored.arrays:
            # safetensors writes an array's memory as it lies, whatever its strides.
            arrays = {name: np.asarray(each, order="C") for name, each in stored.arrays.items()}
            files[f"{folder}arrays.safetensors"] = save(arrays)
        if stored.blob:
            files[f"{folder}blob.bin"] = stored.blob
        parts = [entry(part, f"{folder}{index}/") for index, part in enumerate(stored.parts)]
        return {"kind": predictor.kind, "settings": dict(stored.settings), "parts": parts}

    manifest = {"version": FORMAT_VERSION, **entry(predictor, "")}
    return files | {MANIFEST: json.dumps(manifest, indent=1, sort_keys=True).encode()}


def from_files(files: Mapping[str, bytes]) -> Saved:
    from safetensors.numpy import load as load_arrays

    def saved(entry: dict[str, Any], folder: str) -> Saved:
        content = files.get(f"{folder}arrays.safetensors")
        arrays, blob = load_arrays(content) if content else {}, files.get(f"{folder}blob.bin", b"")
        parts = tuple(saved(part, f"{folder}{index}/") for index, part in enumerate(entry["parts"]))
        return Saved(str(entry["kind"]), Stored(entry["settings"], arrays, blob, parts))

    with reading():
        manifest = json.loads(files[MANIFEST])
        if manifest["version"] > FORMAT_VERSION:
            raise ModelError(
                f"The model has format version {manifest['version']}, and this skewtune reads "
                f"up to version {FORMAT_VERSION}. Upgrade skewtune."
            )
        return saved(manifest, "")


def to_bytes(predictor: Predictor | Saved) -> bytes:
    """Its files as one zip."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, contents in to_files(predictor).items():
            archive.writestr(zipfile.ZipInfo(name), contents)
    return buffer.getvalue()


def unzipped(contents: bytes) -> dict[str, bytes]:
    with reading(), zipfile.ZipFile(io.BytesIO(contents)) as archive:
        if any(entry.compress_type != zipfile.ZIP_STORED for entry in archive.infolist()):
            raise ValueError("it is compressed, so its size in memory has no bound")
        return {name: archive.read(name) for name in archive.namelist()}


def from_bytes(contents: bytes, trust_code: bool = False) -> Any:
    return from_files(unzipped(contents)).restore(trust_code)


@contextmanager
def reading() -> Iterator[None]:
    from safetensors import SafetensorError

    damage = zipfile.BadZipFile, SafetensorError, LookupError, TypeError, ValueError, RecursionError
    try:
        yield
    except (ModelError, CodeError):
        raise
    except damage as error:
        raise ModelError(f"The model is damaged, or is no skewtune model: {error}") from error


@cache
def _classes() -> dict[str, Any]:
    """By kind: those that the families define or import, and the wrappers."""
    from skewtune_trainables.nn.networks import ModulePredictor

    found = ModulePredictor, *declared_in("predictors", "models", "models.networks")
    kinds = ((getattr(each, "kind", None), each) for each in found if hasattr(each, "restore"))
    return {kind: each for kind, each in kinds if kind}
