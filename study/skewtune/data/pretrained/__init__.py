"""Embeds images or text columns with a frozen, pretrained model, which learns nothing from them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from hashlib import blake2b
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from rich.progress import track

from skewtune.common.errors import InputError
from skewtune.common.terminal import console
from skewtune.data import limits
from skewtune.data.cells import Cells
from skewtune.data.formats.scanning import DIGEST_BYTES, image_digests
from skewtune.data.pretrained.cache import EmbeddingCache
from skewtune.data.pretrained.files import (
    IMAGE_SETTINGS,
    TOKENIZER,
    ModelFiles,
    find_model,
    require,
)
from skewtune.data.schema import Pretrained
from skewtune.data.wording import counted, quoted
from skewtune.spec.dataset import ImageScaling, ReadOptions
from skewtune_trainables.arrays import Floats
from skewtune_trainables.encoders.pixels import channel_statistics
from skewtune_trainables.loading import by_row
from skewtune_trainables.rows import Features

if TYPE_CHECKING:
    from skewtune.data.pretrained.network import Network

Options = TypeVar("Options", bound=ReadOptions)

SAVED_AT_ONCE = 512
"""A multiple of each batch, so that after an interruption the batches are the same."""
FEW = 100
"""So many take too little time to show progress."""


def reading_for(files: ModelFiles, options: Options, size: tuple[int, int] | None) -> Options:
    """Options that scale a folder's images as the model would. `size` is the user's choice."""
    if files.preparation == "generic":
        return options.model_copy(update={"image_size": options.image_size or size})

    def scaling() -> ImageScaling:
        from skewtune.data.pretrained.images import Scaling, image_processor

        _check_takes_images(files)
        own = Scaling.of(image_processor(files))
        return replace(own, crop=None) if size else own

    return options.scaling_images(scaling)


def _check_takes_images(files: ModelFiles) -> None:
    if not files.matching(*IMAGE_SETTINGS):
        raise InputError(
            f"{quoted(files.name)} is no model for images: it has no {IMAGE_SETTINGS[0]}."
        )


def describe_encoder(
    files: ModelFiles, features: Features, texts: Sequence[Cells], size: tuple[int, int] | None
) -> Pretrained:
    """How the model is to be used on these rows, and on new ones."""
    name, images = quoted(files.name), features.images
    encoder = Pretrained(
        name=files.name,
        revision=files.revision,
        checksum=files.checksum,
        preparation=files.preparation,
    )
    if images is None:
        if not texts:
            raise InputError("no column is text. To embed one, make it 'text' under 'types'.")
        if not files.matching(*TOKENIZER):
            raise InputError(f"{name} is no model for text: it has no tokenizer.")
        if files.preparation == "library":
            require("sentence_transformers")
        return encoder
    _check_takes_images(files)
    extremes = by_row(images, channel_statistics)[..., 2:]
    if images.shape[1] not in (1, 3, 4) or extremes.min() < 0 or extremes.max() > 255:
        raise InputError("it takes grey or RGB images, with pixels from 0 to 1 or to 255.")
    white = 1 if extremes.max() <= 1 else 255
    return encoder.model_copy(update={"image_size": size, "white": white})


@lru_cache(maxsize=8)
def trained_with(encoder: Pretrained, instead: str | None) -> ModelFiles:
    """The very files that a model was trained with. `instead` is another place to find them."""
    files = find_model(instead or encoder.name, encoder)
    if files.checksum != encoder.checksum:
        raise InputError(
            f"the files of {quoted(files.name)} are not those that the model was trained with: "
            f"their checksum starts with {files.checksum[:12]}, not {encoder.checksum[:12]}. Name "
            "the original model with --encoder."
        )
    return files


def embed(
    features: Features, texts: Sequence[Cells], encoder: Pretrained, files: ModelFiles, keep: bool
) -> tuple[Features, NDArray[np.uint8]]:
    """The rows with embeddings in place of images or texts, and a hash of each of those.

    An embedding's last digits differ by machine, so it is the hashes, `[rows, columns, bytes]`,
    that say which rows are equal. `keep` uses the cache. A missing text is the empty one.
    """
    cells: Any = features.images
    if cells is None:
        columns = [c.spread(c.texts.to_numpy(zero_copy_only=False), "") for c in texts]
        cells = np.stack(columns, axis=1).ravel()
        keys = [blake2b(text.encode(), digest_size=DIGEST_BYTES).digest() for text in cells]
    else:
        keys = [digest.tobytes() for digest in by_row(cells, image_digests)]
    vectors = _vectors(cells, {key: at for at, key in enumerate(keys)}, encoder, files, keep)
    shape = len(features), len(texts) or 1, -1
    embeddings = np.stack([vectors[key] for key in keys]).reshape(shape)
    hashes = np.frombuffer(b"".join(keys), np.uint8).reshape(shape)
    return replace(features, images=None, texts=None, embeddings=embeddings), hashes


def _vectors(
    cells: Any, places: Mapping[bytes, int], encoder: Pretrained, files: ModelFiles, keep: bool
) -> dict[bytes, Floats]:
    """`places` has each distinct text's or image's position in `cells`."""
    cache, is_text = EmbeddingCache(encoder), cells.dtype == object
    vectors = cache.read(places) if keep else {}
    left = sorted(places.keys() - vectors.keys())
    if not left:
        return vectors
    if is_text:  # Texts of like length need little padding.
        left.sort(key=lambda key: len(cells[places[key]]))
    network = _network(files, is_text)
    fresh: dict[bytes, Floats] = {}
    size = network.batch_size
    for start in track(
        range(0, len(left), size),
        f"Embedding {counted(len(left), 'text' if is_text else 'image')} ({network.device})",
        console=console(stderr=True),
        disable=len(left) <= FEW,
    ):
        keys = left[start : start + size]
        batch = network.embed(list(cells[np.array([places[key] for key in keys])]), encoder)
        limits.check_bytes(len(places) * batch[0].nbytes, "embedded, the data")
        fresh |= dict(zip(keys, batch, strict=True))
        if len(fresh) >= SAVED_AT_ONCE or keys[-1] == left[-1]:
            if keep:
                cache.write(fresh)
            vectors |= fresh
            fresh = {}
    return vectors


@lru_cache(maxsize=2)
def _network(files: ModelFiles, is_text: bool) -> "Network":
    if files.preparation == "generic":
        from skewtune.data.pretrained.generic import GenericImageNetwork, GenericTextNetwork

        return GenericTextNetwork(files) if is_text else GenericImageNetwork(files)
    if is_text:
        require("sentence_transformers")
        from skewtune.data.pretrained.texts import TextNetwork

        return TextNetwork(files)
    from skewtune.data.pretrained.images import ImageNetwork

    return ImageNetwork(files)
