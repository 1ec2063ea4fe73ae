"""Embeddings by the hash of their text or image, kept in the user's cache folder."""

import hashlib
import os
from collections.abc import Collection, Mapping
from contextlib import suppress

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from skewtune.data.builtin.files import cache_folder
from skewtune.data.schema import Pretrained
from skewtune_trainables.arrays import Floats

VERSION = 1
"""Of this folder's files. How the embeddings were made is in the encoder's identity."""


class EmbeddingCache:
    """It only saves time: a file that cannot be read or written is passed over."""

    def __init__(self, encoder: Pretrained) -> None:
        digest = hashlib.sha256(f"{VERSION} {encoder.identity}".encode()).hexdigest()
        self._folder = cache_folder() / "embeddings" / digest[:32]

    def read(self, keys: Collection[bytes]) -> dict[bytes, Floats]:
        found: dict[bytes, Floats] = {}
        for path in sorted(self._folder.glob("*.safetensors")):
            with suppress(OSError, SafetensorError), safe_open(path, "numpy") as file:
                stored = [key.tobytes() for key in file.get_tensor("keys")]
                if any(key in keys for key in stored):
                    pairs = zip(stored, file.get_tensor("vectors"), strict=True)
                    found |= {key: vector for key, vector in pairs if key in keys}
        return found

    def write(self, vectors: Mapping[bytes, Floats]) -> None:
        joined = b"".join(vectors)
        keys = np.frombuffer(joined, np.uint8).reshape(len(vectors), -1)
        path = self._folder / f"{hashlib.sha256(joined).hexdigest()[:32]}.safetensors"
        partial = path.with_suffix(f".{os.getpid()}.partial")
        with suppress(OSError):
            self._folder.mkdir(parents=True, exist_ok=True)
            partial.write_bytes(save({"keys": keys, "vectors": np.stack(list(vectors.values()))}))
            partial.replace(path)
