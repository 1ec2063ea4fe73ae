"""A folder per class, of images or of text files, or else a folder of Parquet files."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from skewtune.common.errors import InputError
from skewtune.data import limits
from skewtune.data.cells import folded
from skewtune.data.formats import lines, parquet
from skewtune.data.formats.splits import given_test, split_named
from skewtune.data.schema import Conventions, PixelRanges
from skewtune.data.table import LABEL_COLUMN, Table, from_frame
from skewtune.data.wording import about, counted, listed, printable
from skewtune.spec.dataset import DatasetSpec, ReadOptions
from skewtune_trainables.arrays import Bools

IMAGE_SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".mpo", ".bmp", ".gif"),
    *(".tif", ".tiff", ".webp", ".pgm", ".ppm"),
)
LITTER = ("__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN")
"""With all whose name starts with a dot."""
FILE_COLUMN = "file"


def read_folder(
    folder: Path, options: ReadOptions, conventions: Conventions, ranges: PixelRanges | None
) -> Table:
    files = sorted(_files(folder))
    images = [path for path in files if path.suffix.lower() in IMAGE_SUFFIXES]
    chosen = images or [path for path in files if path.suffix.lower() == ".txt"]
    parts = [] if images else [path for path in files if parquet.is_part(path, folder)]
    if parts and (len(parts) >= len(chosen) or folder.suffix.lower() in parquet.SUFFIXES):
        table, chosen = parquet.read_parts(folder, parts, options), parts
        files = [path for path in files if not parquet.is_bookkeeping(path.relative_to(folder))]
    elif chosen:
        table = read_files(folder, chosen, options, conventions, ranges)
    else:
        raise InputError(
            f"{folder} is a folder with no images, .txt files or Parquet files. Name a file, or a "
            "folder that holds a folder per class."
        )
    others = sorted(str(path.relative_to(folder)) for path in set(files) - set(chosen))
    notes = [f"Skipped {counted(len(others), 'other file')}: {listed(others)}."] if others else []
    return replace(table, notes=(*table.notes, *notes))


def _files(folder: Path) -> Iterator[Path]:
    """It follows a link to a folder where that stands for a split or a class, and no deeper."""
    count = 0
    for parent, folders, names in os.walk(folder, followlinks=True):
        way = Path(parent).relative_to(folder).parts
        follows = not way or (len(way) == 1 and split_named(way[0]))
        folders[:] = [
            name
            for name in folders
            if not (name.startswith(".") or name in LITTER)
            and (follows or not Path(parent, name).is_symlink())
        ]
        limits.check_shape(rows=(count := count + len(names)))
        yield from filter(Path.is_file, (Path(parent, n) for n in names if not n.startswith(".")))


def read_files(
    folder: Path,
    paths: list[Path],
    options: ReadOptions,
    conventions: Conventions,
    ranges: PixelRanges | None,
) -> Table:
    """A file's class is the first folder on the way to it that is no split."""
    relative = [path.relative_to(folder) for path in paths]
    splits, labels = _splits_and_classes([path.parts[:-1] for path in relative])
    frame = pd.DataFrame({FILE_COLUMN: [printable(path.as_posix()) for path in relative]})
    if any(labels):
        frame[LABEL_COLUMN] = list(map(printable, labels))
    table = replace(from_frame(frame), target=LABEL_COLUMN if any(labels) else None)
    if any(splits) and isinstance(options, DatasetSpec):
        notes: list[str] = []
        table = replace(table, is_test=_is_test(splits, labels, options, notes), notes=tuple(notes))
    if paths[0].suffix.lower() in IMAGE_SUFFIXES:
        from skewtune.data.formats.images import pixel_ranges, read_images

        if not conventions.renders_images:
            return replace(table, images=read_images(paths, options, None))
        if ranges is None:
            rows = range(len(paths)) if table.is_test is None else np.flatnonzero(~table.is_test)
            ranges = pixel_ranges([paths[row] for row in rows])
        return replace(table, images=read_images(paths, options, ranges), pixel_ranges=ranges)
    limits.check_bytes(sum(path.stat().st_size for path in paths), "the folder")
    table = table.with_column("text", [_text(path, options.encoding) for path in paths])
    return replace(table, types={"text": "text"}, extras=(FILE_COLUMN,))


def _splits_and_classes(ways: list[tuple[str, ...]]) -> tuple[list[str], list[str]]:
    """For each file, from the folders on the way to it. Empty where it has none."""
    firsts, seconds = ([way[at] if len(way) > at else "" for way in ways] for at in (0, 1))
    tops = {name: split_named(name) for name in set(firsts) - {""}}
    kinds = set(tops.values()) - {None}
    others = sum(kind is None for kind in tops.values())
    with_classes = {tops[way[0]] for way in ways if len(way) > 1}
    # Classes may be called `freight_train` or `valid`, too.
    if others:
        are_splits = "train" in with_classes and len(kinds) > max(1, others - 1)
    else:
        is_each_once = bool(with_classes) and len(kinds) == len(tops)
        are_splits = is_each_once or ("train" in kinds and len(kinds) > 1)
    if are_splits:
        # An archive often unpacks to `train/train/cat`.
        inner = [[name for name in way[1:] if name != way[0]] for way in ways]
        splits = [name if tops.get(name) else "" for name in firsts]
        return splits, [way[0] if way and at else "" for way, at in zip(inner, splits, strict=True)]
    below = {split_named(name) for name in {way[1] for way in ways if len(way) > 1}}
    if "train" in below and len(below) > 1 and None not in below:
        return seconds, firsts
    return [""] * len(ways), firsts


def _is_test(
    splits: list[str], labels: list[str], spec: DatasetSpec, notes: list[str]
) -> Bools | None:
    if not any(labels):
        raise InputError(
            f"its folders {listed(sorted(set(splits) - {''}))} are splits, but hold no folder per "
            "class. Add those. If these are the classes, rename them."
        )
    classes: dict[str | None, set[str]] = {"train": set(), "validation": set()}
    for split, label in set(zip(splits, labels, strict=True)):
        classes.setdefault(split_named(split), set()).update([folded(label)] if label else [])
    is_complete = classes["validation"] == classes["train"]
    if classes["validation"] and not (is_complete or classes.get("test") or spec.test_path):
        lacking = sorted(classes["validation"] ^ classes["train"])
        notes.append(f"There is no given test set, since a split lacks {listed(lacking)}.")
    labelled = [split if label else "" for split, label in zip(splits, labels, strict=True)]
    return given_test(labelled, is_complete and not spec.test_path, notes)


def _text(path: Path, encoding: str) -> str:
    with about(path.name), lines.opened(path, encoding) as (_, blocks):
        return "".join(blocks)
