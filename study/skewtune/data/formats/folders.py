"""A folder per class, of images or of text files."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from skewtune.common.errors import InputError
from skewtune.data import limits
from skewtune.data.formats import lines
from skewtune.data.table import LABEL_COLUMN, Table, from_frame
from skewtune.data.wording import about, counted, listed, printable, quoted
from skewtune.spec.dataset import ReadOptions

if TYPE_CHECKING:
    from PIL.Image import Image

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm")
IMAGE_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
FILE_COLUMN = "file"


def read_folder(folder: Path, options: ReadOptions) -> Table:
    files = []
    for top in sorted(folder.iterdir()):
        for path in sorted(top.rglob("*")) if top.is_dir() else [top]:
            is_hidden = any(part.startswith((".", "__")) for part in path.relative_to(folder).parts)
            if path.is_file() and not is_hidden:
                files.append(path)
        limits.check_shape(rows=len(files))
    images = [path for path in files if path.suffix.lower() in IMAGE_SUFFIXES]
    chosen = images or [path for path in files if path.suffix.lower() == ".txt"]
    if not chosen:
        raise InputError(
            f"{folder} is a folder with no images or .txt files. Name a file, or a folder that "
            "holds a folder per class."
        )
    table = read_files(folder, chosen, options)
    others = sorted(str(path.relative_to(folder)) for path in set(files) - set(chosen))
    notes = [f"Skipped {counted(len(others), 'other file')}: {listed(others)}."] if others else []
    return replace(table, notes=tuple(notes))


def read_files(folder: Path, paths: list[Path], options: ReadOptions) -> Table:
    """A file's class is the first folder on the way to it."""
    relative = [path.relative_to(folder) for path in paths]
    frame = pd.DataFrame({FILE_COLUMN: [printable(path.as_posix()) for path in relative]})
    labels = [printable(path.parts[0]) if len(path.parts) > 1 else "" for path in relative]
    if any(labels):
        frame[LABEL_COLUMN] = labels
    table = replace(from_frame(frame), target=LABEL_COLUMN if any(labels) else None)
    if paths[0].suffix.lower() in IMAGE_SUFFIXES:
        return replace(table, images=_images(paths, options))
    limits.check_bytes(sum(path.stat().st_size for path in paths), "the folder")
    texts = [_text(path, options.encoding) for path in paths]
    cells = table.cells.assign(text=texts)
    return replace(
        table,
        cells=cells,
        header=tuple(cells.columns),
        types={"text": "text"},
        extras=(FILE_COLUMN,),
    )


def _text(path: Path, encoding: str) -> str:
    with about(path.name), lines.opened(path, encoding) as (_, blocks):
        return "".join(blocks)


def _images(paths: list[Path], options: ReadOptions) -> NDArray[np.uint8]:
    """`[files, channels, height, width]`, with one channel if all images are grey."""
    from PIL import Image, ImageOps

    scaling = options.image_scaling()
    size = options.image_size or (scaling.size if scaling else None)
    sizes: dict[tuple[int, int], Path] = {}
    channels = 1
    for path in paths:
        with _opened(path) as image:
            is_turned = image.format == "JPEG" and image.getexif().get(0x0112, 1) in (5, 6, 7, 8)
            sizes.setdefault(image.size if is_turned else (image.height, image.width), path)
            channels = channels if Image.getmodebase(image.mode) == "L" else 3
    if size is None and len(sizes) > 1:
        examples = [f"{quoted(path.name)} is {h} x {w}" for (h, w), path in sizes.items()][:2]
        raise InputError(
            f"its images differ in size: {', and '.join(examples)}. "
            "Set 'image_size: [height, width]' to scale them."
        )
    height, width = size or next(iter(sizes))
    limits.check_bytes(len(paths) * channels * height * width, "with no smaller 'image_size', it")
    images = np.empty((len(paths), channels, height, width), np.uint8)
    for row, path in enumerate(paths):
        with _opened(path) as image:
            upright = ImageOps.exif_transpose(image) if image.format == "JPEG" else image
            if upright.mode.startswith("I"):  # Converting 16 bits would clip them, not scale them.
                upright = Image.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
            whole = upright.convert("L" if channels == 1 else "RGB")
            scaled = scaling(whole, (height, width)) if scaling else whole.resize((width, height))
            images[row] = np.atleast_3d(np.asarray(scaled)).transpose(2, 0, 1)
    return images


@contextmanager
def _opened(path: Path) -> Iterator["Image"]:
    from PIL import Image

    too_large = InputError(
        f"{quoted(path.name)} has more than the limit of {limits.MOST_IMAGE_PIXELS:,} pixels."
    )
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            Image.open(path, "r", IMAGE_FORMATS) as image,
        ):
            if image.width * image.height > limits.MOST_IMAGE_PIXELS:
                raise too_large
            yield image
    except Image.DecompressionBombError:
        raise too_large from None
    except (OSError, ValueError, SyntaxError):
        raise InputError(f"{printable(str(path))} is no readable image. Remove it.") from None
