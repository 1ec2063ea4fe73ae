"""The winner of a search, and its file."""

import io
import json
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self

import numpy as np

from skewtune_trainables.arrays import Floats, Ints, NamedArrays
from skewtune_trainables.encoders import Encoder, row_chunks
from skewtune_trainables.own_code import CodeError
from skewtune_trainables.predictor import ModelError, Predictor, Stored, restore_predictor
from skewtune_trainables.rows import Features

FORMAT_VERSION = 2
MANIFEST = "model.json"
ASSUMED_HIDDEN_WIDTH = 512


class UntrustedCodeError(ModelError):
    pass


@dataclass(frozen=True, eq=False)
class FoldModel:
    encoder: Encoder
    predictor: Predictor


@dataclass(frozen=True, eq=False)
class Model:
    """The mean of its folds' scores, plus an offset for each class."""

    folds: tuple[FoldModel, ...]
    offsets: Floats
    """`[classes]` float32: zeros, unless the decision was tuned."""
    validated: tuple[FoldModel, ...] = ()
    """The inner folds' own models, where `folds` is the refit or only the first of them."""

    def scores(self, features: Features, rows: Ints | None = None) -> Floats:
        """`[rows, classes]` float32, by default of all rows. The prediction is the argmax."""
        rows = np.arange(len(features)) if rows is None else rows
        total = np.zeros((len(rows), len(self.offsets)), dtype=np.float32)
        for fold in self.folds:
            for some in row_chunks(len(rows), max(fold.encoder.width, ASSUMED_HIDDEN_WIDTH)):
                total[some] += fold.predictor.scores(fold.encoder.encode(features.take(rows[some])))
        return total / len(self.folds) + self.offsets

    def of_fold(self, index: int) -> "Model | None":
        """The part that never saw this inner fold's validation rows, if it was kept."""
        folds = self.validated or self.folds
        return Model((folds[index],), self.offsets) if index < len(folds) else None

    def to_bytes(self) -> bytes:
        """A zip of JSON and safetensors. Equal built-in models give equal bytes."""
        files, predictors = {}, []
        for index, fold in enumerate(self.folds + self.validated):
            stored = fold.predictor.store()
            predictors.append({"kind": fold.predictor.kind, "settings": dict(stored.settings)})
            files[f"{index}/encoder.safetensors"] = _save(fold.encoder.arrays())
            files[f"{index}/predictor.safetensors"] = _save(stored.arrays)
            files[f"{index}/predictor.bin"] = stored.blob
        manifest = {
            "version": FORMAT_VERSION,
            "offsets": self.offsets.tolist(),
            "folds": predictors,
            **({"predicting": len(self.folds)} if self.validated else {}),
        }
        files[MANIFEST] = json.dumps(manifest, indent=1, sort_keys=True).encode()
        return zipped(files)

    @classmethod
    def from_bytes(cls, contents: bytes, trust_code: bool = False) -> Self:
        return cls.from_files(unzipped(contents), trust_code)

    @classmethod
    def from_files(cls, files: Mapping[str, bytes], trust_code: bool = False) -> Self:
        """A model that runs a user's code loads only with `trust_code`."""
        from safetensors.numpy import load

        if (code := code_in(files)) and not trust_code:
            raise UntrustedCodeError(
                f"Loading the model runs the code '{code}'. If you trust that code, "
                "give --trust-code (in Python, trust_code=True)."
            )
        with reading():
            manifest, folds = json.loads(files[MANIFEST]), []
            for index, entry in enumerate(manifest["folds"]):
                encoder = Encoder.from_arrays(load(files[f"{index}/encoder.safetensors"]))
                arrays = load(files[f"{index}/predictor.safetensors"])
                stored = Stored(entry["settings"], arrays, files[f"{index}/predictor.bin"])
                folds.append(FoldModel(encoder, restore_predictor(entry["kind"], stored)))
            if (predicting := manifest.get("predicting", len(folds))) < 1 or not folds:
                raise ValueError("it holds no network or trees")
            offsets = np.array(manifest["offsets"], dtype=np.float32)
            return cls(tuple(folds[:predicting]), offsets, tuple(folds[predicting:]))


def zipped(files: Mapping[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, contents in files.items():
            archive.writestr(zipfile.ZipInfo(name), contents)
    return buffer.getvalue()


def unzipped(contents: bytes) -> dict[str, bytes]:
    with reading(), zipfile.ZipFile(io.BytesIO(contents)) as archive:
        if any(entry.compress_type != zipfile.ZIP_STORED for entry in archive.infolist()):
            raise ValueError("it is compressed, so its size in memory has no bound")
        return {name: archive.read(name) for name in archive.namelist()}


def code_in(files: Mapping[str, bytes]) -> str | None:
    """The user's code that loading these files would run."""
    with reading():
        manifest = json.loads(files[MANIFEST])
        if manifest["version"] > FORMAT_VERSION:
            raise ModelError(
                f"The model has format version {manifest['version']}, and this skewtune reads "
                f"up to version {FORMAT_VERSION}. Upgrade skewtune."
            )
        members = [json.loads(files[name]) for name in files if name.endswith(f"/{MANIFEST}")]
        for entry in (fold for each in (manifest, *members) for fold in each["folds"]):
            kind, settings = entry["kind"], entry["settings"]
            if kind == "estimator":
                return str(settings["code"]) or kind
            if kind == "module" and settings["network"] != "cnn":
                return str(settings["network"]) or kind
            if ":" in kind:
                return str(kind)
    return None


@contextmanager
def reading() -> Iterator[None]:
    from safetensors import SafetensorError

    try:
        yield
    except (ModelError, CodeError):
        raise
    except (zipfile.BadZipFile, SafetensorError, KeyError, TypeError, ValueError) as error:
        raise ModelError(f"The model is damaged, or is no skewtune model: {error}") from error


def _save(arrays: NamedArrays) -> bytes:
    from safetensors.numpy import save

    # safetensors writes an array's memory as it lies, whatever its strides.
    return save({name: np.asarray(array, order="C") for name, array in arrays.items()})
