"""Embeds images, as the model's own image processor prepares them.

The embedding is the projection of a model such as CLIP. Otherwise it is the class token beside the
mean of the patches, or the pooled output where there is no class token. MAE hides no patch.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image, ImageOps

from skewtune.data.pretrained.files import IMAGE_SETTINGS, ModelFiles
from skewtune.data.pretrained.network import LOCAL, Network, load_model, loading
from skewtune.data.schema import Pretrained
from skewtune_trainables.models.networks.pretrained.module import any_size, has_class_token

USUAL_SIDE = 224
CONVNEXT_CROPS_BELOW = 384
MOST_ASPECT = 100
"""A thinner image first loses its ends, which would take much memory once scaled up."""


@lru_cache(maxsize=2)
def image_processor(files: ModelFiles) -> Any:
    """Pillow's backend needs no torchvision, and gives the same pixels on every machine."""
    with loading(files) as folder:
        place = _place(files, folder)
        return transformers.AutoImageProcessor.from_pretrained(place, backend="pil", **LOCAL)


def _place(files: ModelFiles, folder: Path) -> Path:
    """A sentence model keeps CLIP in a module's folder."""
    return (folder / min(files.matching(*IMAGE_SETTINGS), key=len)).parent


@dataclass(frozen=True)
class Scaling:
    """The processor's first step, to one size for all images. It loses no pixel that is used."""

    size: tuple[int, int]
    resample: int
    crop: tuple[int, int] | None = None
    """The middle that the processor will take, where it keeps an image's proportions."""

    @classmethod
    def of(cls, processor: Any) -> "Scaling":
        size, crop = (dict(getattr(processor, key, None) or {}) for key in ("size", "crop_size"))
        resample, edge = _resample(processor), size.get("shortest_edge")
        if not edge:
            return cls((size.get("height", USUAL_SIDE), size.get("width", USUAL_SIDE)), resample)
        if getattr(processor, "do_center_crop", False) and crop:
            return cls((edge, edge), resample, (crop["height"], crop["width"]))
        if (share := getattr(processor, "crop_pct", None)) and edge < CONVNEXT_CROPS_BELOW:
            return cls((int(edge / share),) * 2, resample, (edge, edge))
        return cls((edge, edge), resample)

    def __call__(self, image: Image.Image, size: tuple[int, int]) -> Image.Image:
        if not self.crop or size != self.size:
            return image.resize(size[::-1], self.resample)
        edge, short = size[0], min(image.size)
        ends = [max(0, side - MOST_ASPECT * short) // 2 for side in image.size]
        image = ImageOps.crop(image, (ends[0], ends[1]))
        width, height = (int(edge * side / short) for side in image.size)
        top, left = (
            (side - crop) // 2 - (edge - crop) // 2
            for side, crop in zip((height, width), self.crop, strict=True)
        )
        scaled = image.resize((width, height), self.resample)
        return scaled.crop((left, top, left + edge, top + edge))


class ImageNetwork(Network):
    def _load(self, folder: Path) -> None:
        self._processor = image_processor(self._files)
        self._model = load_model(_place(self._files, folder)).to(self.device)
        if self._model.config.model_type == "vit_mae":
            self._model.config.mask_ratio = 0.0  # It would hide three patches in four.
        self._has_class_token = has_class_token(self._model)

    def _parts(self, batch: Sequence[Any], encoder: Pretrained) -> list[torch.Tensor]:
        model, inputs = self._model, self._prepared(batch, encoder).to(self.device)
        if project := getattr(model, "get_image_features", None):
            return [project(**inputs, **any_size(project)).pooler_output]
        options = any_size(model.forward)
        if model.config.model_type == "vit_mae":  # Or it shuffles the patches.
            rows, _, height, width = inputs["pixel_values"].shape
            patches = (height // model.config.patch_size) * (width // model.config.patch_size)
            options["noise"] = torch.arange(patches, device=self.device).expand(rows, -1)
        outputs = model(**inputs, **options)
        states = outputs.last_hidden_state
        if states.ndim == 3 and self._has_class_token:
            first_patch = 1 + getattr(model.config, "num_register_tokens", 0)
            return [states[:, 0], states[:, first_patch:].mean(1)]
        if (pooled := getattr(outputs, "pooler_output", None)) is not None:
            return [pooled.flatten(1)]
        return [states.mean((2, 3) if states.ndim == 4 else 1)]

    def _prepared(self, batch: Sequence[Any], encoder: Pretrained) -> Any:
        images = [_as_rgb(pixels, encoder.white) for pixels in batch]
        if encoder.image_size is None:
            return self._processor(images, return_tensors="pt")
        size, resample = encoder.image_size[::-1], _resample(self._processor)
        images = [image.resize(size, resample) for image in images]
        return self._processor(images, do_resize=False, do_center_crop=False, return_tensors="pt")


def _resample(processor: Any) -> int:
    resample = getattr(processor, "resample", None)
    return int(Image.Resampling.BILINEAR if resample is None else resample)


def _as_rgb(pixels: Any, white: int) -> Image.Image:
    """Of `[channels, height, width]`."""
    pixels = pixels[:3] if len(pixels) >= 3 else pixels[[0, 0, 0]]
    levels = (pixels * (255 / white)).round().clip(0, 255).astype(np.uint8)
    return Image.fromarray(levels.transpose(1, 2, 0))
