"""Finds a pretrained model's files: in a folder, in Hugging Face's cache, or else on the hub."""

import hashlib
import json
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from skewtune.common.errors import InputError
from skewtune.data.wording import quoted

WEIGHTS = ("model.safetensors", "model-*.safetensors")
TOKENIZER = ("tokenizer.json", "vocab.*", "*.model")
IMAGE_SETTINGS = "preprocessor_config.json"
TEXT_SETTINGS = "sentence_bert_config.json"
POOLING = "1_Pooling/config.json"
NEEDED = (
    *("config.json", *WEIGHTS, "model.safetensors.index.json", IMAGE_SETTINGS, TEXT_SETTINGS),
    *(POOLING, *TOKENIZER, "tokenizer_config.json", "*_tokens*.json", "merges.txt"),
)
"""No code and no pickles."""
USUAL_SIDE = 224


@dataclass(frozen=True)
class ModelFiles:
    name: str
    folder: Path
    revision: str | None
    """The commit on the hub. None for a user's own folder."""
    checksum: str

    def has(self, *patterns: str) -> bool:
        return bool(_matching(self.folder, patterns))

    def settings(self, file: str) -> dict[str, Any]:
        """Empty where the model has no such file."""
        try:
            return dict(json.loads((self.folder / file).read_bytes())) if self.has(file) else {}
        except (ValueError, TypeError):
            raise InputError(f"{file} of {quoted(self.name)} is damaged.") from None

    @property
    def image_size(self) -> tuple[int, int]:
        """The height and width that it was trained on."""
        settings = self.settings(IMAGE_SETTINGS)
        size = settings.get("crop_size") or settings.get("size") or USUAL_SIDE
        if not isinstance(size, dict):
            return size, size
        side = size.get("shortest_edge", USUAL_SIDE)
        sides = {"height": side, "width": side, **size}
        return sides["height"], sides["width"]


def find_model(name: str, revision: str | None = None) -> ModelFiles:
    """`name` is a folder, or a name on the hub, which may end in `@revision`."""
    if find_spec("transformers") is None:
        raise InputError(
            "it needs the extra skewtune[pretrained]: in a clone, pip install '.[pretrained]'"
        )
    if Path(name).is_dir() and revision is None:
        folder = Path(name).resolve()
        name = str(folder)
    elif name.startswith(("/", ".", "~")):
        raise InputError(f"there is no folder {quoted(name)}.")
    else:
        name, _, wanted = name.partition("@")
        folder = _snapshot(name, revision or wanted or None)
        revision = folder.name
    if not (_matching(folder, WEIGHTS) and (folder / "config.json").is_file()):
        raise InputError(
            f"{quoted(name)} should have config.json and model.safetensors. Weights in other "
            "formats are not loaded, since they can run code."
        )
    digest = hashlib.sha256()
    for path in _matching(folder, NEEDED):
        with path.open("rb") as file:
            digest.update(path.name.encode() + hashlib.file_digest(file, "sha256").digest())
    return ModelFiles(name, folder, revision, digest.hexdigest())


def _snapshot(name: str, revision: str | None) -> Path:
    """A copy in the cache wins, so that a study goes on with the revision that it began with."""
    from huggingface_hub import errors, snapshot_download

    def fetch(offline: bool) -> Path:
        keys: dict[str, Any] = {"allow_patterns": list(NEEDED), "ignore_patterns": ["*/*/*"]}
        return Path(snapshot_download(name, revision=revision, local_files_only=offline, **keys))

    try:
        try:
            if _matching(cached := fetch(offline=True), WEIGHTS):
                return cached
        except errors.LocalEntryNotFoundError:
            pass
        return fetch(offline=False)
    except errors.RevisionNotFoundError:
        raise InputError(f"{quoted(name)} has no revision {quoted(revision)}.") from None
    except Exception as error:  # The hub's client passes on its HTTP library's errors.
        answers = (getattr(each, "response", None) for each in (error, error.__cause__))
        refused = any(getattr(answer, "status_code", 0) in (401, 403, 404) for answer in answers)
        if refused or isinstance(error, errors.HFValidationError):
            raise InputError(
                f"{quoted(name)} is neither a folder nor a model on Hugging Face. Check the "
                "spelling, or for a private model set HF_TOKEN."
            ) from None
        raise InputError(
            f"{quoted(name)} is not on this machine, and cannot be downloaded "
            f"({type(error).__name__}). Check the network, or name a folder that holds the model."
        ) from None


def _matching(folder: Path, patterns: tuple[str, ...]) -> list[Path]:
    return sorted({path for each in patterns for path in folder.glob(each) if path.is_file()})
