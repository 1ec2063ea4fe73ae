"""A folder per class, of images or of text files, or else a folder of Parquet files."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from skewtune.common.errors import InputError
from skewtune.data import limits
from skewtune.data.cells import folded
from skewtune.data.formats import lines, parquet
from skewtune.data.formats.locations import BucketFolder, Folder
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
FILE_COLUMN = "file"


def read_folder(
    folder: Folder, options: ReadOptions, conventions: Conventions, ranges: PixelRanges | None
) -> Table:
    names = folder.names()
    if chosen := [name for name in names if is_image(name)]:
        table = read_images(folder, chosen, options, conventions, ranges)
        others = set(names) - set(chosen)
    elif isinstance(folder, BucketFolder):
        raise InputError("a folder in a bucket must hold images. For a table, name its file.")
    else:
        table, others = _read_texts_or_parts(folder.path, names, options)
    skipped = f"Skipped {counted(len(others), 'other file')}: {listed(sorted(others))}."
    return replace(table, notes=(*table.notes, skipped)) if others else table


def is_image(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES)


def read_images(
    folder: Folder,
    names: list[str],
    options: ReadOptions,
    conventions: Conventions,
    ranges: PixelRanges | None,
) -> Table:
    from skewtune.data.formats.image_files import FolderSurvey

    table, survey = _listing(names, options), FolderSurvey(folder, names)
    if not conventions.renders_images:
        return replace(table, images=survey.images(options, None))
    if ranges is None:
        is_test = np.zeros(len(names), bool) if table.is_test is None else table.is_test
        ranges = survey.pixel_ranges(~is_test)
    return replace(table, images=survey.images(options, ranges), pixel_ranges=ranges)


def _read_texts_or_parts(
    folder: Path, names: list[str], options: ReadOptions
) -> tuple[Table, set[str]]:
    """With the files that it skipped."""
    texts = [name for name in names if name.lower().endswith(".txt")]
    parts = [name for name in names if parquet.is_part(folder / name, folder)]
    if parts and (len(parts) >= len(texts) or folder.suffix.lower() in parquet.SUFFIXES):
        others = {name for name in names if not parquet.is_bookkeeping(Path(name))} - set(parts)
        return parquet.read_parts(folder, [folder / name for name in parts], options), others
    if not texts:
        raise InputError(
            f"{folder} is a folder with no images, .txt files or Parquet files. Name a file, or a "
            "folder that holds a folder per class."
        )
    table, paths = _listing(texts, options), [folder / name for name in texts]
    limits.check_bytes(sum(path.stat().st_size for path in paths), "the folder")
    table = table.with_column("text", [_text(path, options.encoding) for path in paths])
    return replace(table, types={"text": "text"}, extras=(FILE_COLUMN,)), set(names) - set(texts)


def _listing(names: list[str], options: ReadOptions) -> Table:
    """A file's class is the first folder on the way to it that is no split."""
    parents = [name.rpartition("/")[0] for name in names]
    ways = {parent: tuple(filter(None, parent.split("/"))) for parent in set(parents)}
    splits, labels = _splits_and_classes([ways[parent] for parent in parents])
    frame = pd.DataFrame({FILE_COLUMN: list(map(printable, names))})
    if any(labels):
        frame[LABEL_COLUMN] = list(map(printable, labels))
    table = replace(from_frame(frame), target=LABEL_COLUMN if any(labels) else None)
    if not (any(splits) and isinstance(options, DatasetSpec)):
        return table
    notes: list[str] = []
    return replace(table, is_test=_is_test(splits, labels, options, notes), notes=tuple(notes))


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
            f"its folders {listed(sorted(set(splits) - {''}))} are named like splits, but hold no "
            "folder per class. Add the class folders, or rename these if they are the classes "
            "themselves."
        )
    classes: dict[str | None, set[str]] = {"train": set(), "validation": set()}
    for split, label in set(zip(splits, labels, strict=True)):
        classes.setdefault(split_named(split), set()).update([folded(label)] if label else [])
    is_complete = classes["validation"] == classes["train"]
    if classes["validation"] and not (is_complete or classes.get("test") or spec.test_path):
        lacking = sorted(classes["validation"] ^ classes["train"])
        notes.append(
            "The validation folder is not used as the test set, since its classes differ from the "
            f"training folder's in {listed(lacking)}."
        )
    labelled = [split if label else "" for split, label in zip(splits, labels, strict=True)]
    return given_test(labelled, is_complete and not spec.test_path, notes)


def _text(path: Path, encoding: str) -> str:
    with about(path.name), lines.opened(path, encoding) as (_, blocks):
        return "".join(blocks)
