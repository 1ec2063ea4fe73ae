"""Image files as a viewer shows them: upright, opaque, and of 8 bits."""

import re
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, ImageStat
from PIL.ImageFile import ImageFile

from skewtune.common.errors import InputError
from skewtune.data import limits
from skewtune.data.formats import depth
from skewtune.data.schema import PixelRanges
from skewtune.data.wording import printable, quoted
from skewtune.spec.dataset import ReadOptions

FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
LIGHT_INK = 200
"""What is brighter on average would hardly show on white."""
_SAMPLE_FORMAT, _UNSIGNED = 339, (1,)


def pixel_ranges(paths: list[Path]) -> PixelRanges:
    def deep_images() -> Iterator[NDArray[Any]]:
        for path in paths:
            with _opened(path) as image:
                if (pixels := _deep_pixels(image, path)) is not None:
                    yield pixels

    return depth.learn_ranges(deep_images())


def read_images(
    paths: list[Path], options: ReadOptions, ranges: PixelRanges | None
) -> NDArray[np.uint8]:
    """`[files, channels, height, width]`, with one channel if all images are grey.

    With no `ranges`, it is the reading without the convention `renders_images`.
    """
    channels = 1
    for path in paths:
        with _opened(path) as file:
            channels = channels if Image.getmodebase(file.mode) == "L" else 3
    scaling = options.image_scaling()
    stated = options.image_size or (scaling.size if scaling else None)
    for row, path in enumerate(paths):
        with _opened(path) as file:
            image = _plain(file) if ranges is None else _rendered(file, path, ranges)
            image = image.convert("L" if channels == 1 else "RGB")
        if row == 0:
            height, width = size = stated or (image.height, image.width)
            count = len(paths) * channels * height * width
            limits.check_bytes(count, "with no smaller 'image_size', it")
            images = np.empty((len(paths), channels, height, width), np.uint8)
        if not stated and image.size != (width, height):
            raise InputError(
                f"its images differ in size: {quoted(paths[0].name)} is {height} x {width}, and "
                f"{quoted(path.name)} is {image.height} x {image.width}. "
                "Set 'image_size: [height, width]' to scale them."
            )
        scaled = scaling(image, size) if scaling else image.resize((width, height))
        images[row] = np.atleast_3d(np.asarray(scaled)).transpose(2, 0, 1)
    return images


def _plain(file: ImageFile) -> Image.Image:
    image = ImageOps.exif_transpose(file) if file.format == "JPEG" else file
    is_deep = image.mode.startswith("I")
    return Image.fromarray((np.asarray(image) >> 8).astype(np.uint8)) if is_deep else image


def _rendered(file: ImageFile, path: Path, ranges: PixelRanges) -> Image.Image:
    if (pixels := _deep_pixels(file, path)) is None:
        image = ImageOps.exif_transpose(file)
    else:
        image = Image.fromarray(depth.as_bytes(pixels, ranges, depth.pixel_type(pixels)))
        if file.mode == "RGBA":
            image.putalpha(ImageOps.exif_transpose(file).getchannel("A"))
    return _opaque(image.convert("RGBA")) if image.has_transparency_data else image


def _opaque(image: Image.Image) -> Image.Image:
    """On white, or on black if what is drawn is light."""
    alpha, grey = image.getchannel("A"), image.convert("L")
    is_drawn = alpha.getbbox() is not None
    if not is_drawn and ImageStat.Stat(grey).var[0]:
        return image  # Some programs leave the fourth channel at zero.
    is_light = ImageStat.Stat(grey, alpha if is_drawn else None).mean[0] > LIGHT_INK
    page = Image.new("RGBA", image.size, "black" if is_light else "white")
    return Image.alpha_composite(page, image)


def _deep_pixels(file: ImageFile, path: Path) -> NDArray[Any] | None:
    """Upright, and without alpha. None for an image of 8 bits, which is then not yet decoded."""
    if file.mode.startswith(("I", "F")):
        is_tiff = file.format == "TIFF" and file.mode == "I"
        is_unsigned = is_tiff and vars(file)["tag_v2"].get(_SAMPLE_FORMAT, _UNSIGNED) == _UNSIGNED
        pixels = np.asarray(ImageOps.exif_transpose(file))
        return pixels.view(np.uint32) if is_unsigned else pixels  # Pillow has no such mode.
    if not (file.tile and re.match(r"\(?'RGB[AX]?;16[BLN]'", repr(file.tile[0].args))):
        return None
    # Pillow keeps the high byte of a 16-bit colour. In the other byte order, that is the low one.
    with _opened(path) as again:
        again.tile = [tile._replace(args=_other_byte_order(tile.args)) for tile in again.tile]
        high, low = (np.asarray(ImageOps.exif_transpose(each))[..., :3] for each in (file, again))
    return np.asarray(high.astype(np.uint16) << 8 | low)


def _other_byte_order(arguments: Any) -> Any:
    if not isinstance(arguments, str):
        return (_other_byte_order(arguments[0]), *arguments[1:])
    return arguments[:-1] + ("L" if arguments.endswith("B") else "B")


@contextmanager
def _opened(path: Path) -> Iterator[ImageFile]:
    too_large = InputError(
        f"{quoted(path.name)} has more than the limit of {limits.MOST_IMAGE_PIXELS:,} pixels."
    )
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            # Given a path, Pillow maps a TIFF file into memory, and garbles one that is turned.
            path.open("rb") as file,
            Image.open(file, "r", FORMATS) as image,
        ):
            if image.width * image.height > limits.MOST_IMAGE_PIXELS:
                raise too_large
            yield image
    except Image.DecompressionBombError:
        raise too_large from None
    except (OSError, ValueError, SyntaxError, struct.error):
        raise InputError(f"{printable(str(path))} is no readable image. Remove it.") from None
