"""Reads rows for a trained model, with the columns that it was trained on."""

import os
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from skewtune.data.columns import ColumnReader
from skewtune.data.formats import read_table
from skewtune.data.problems import about
from skewtune.data.schema import InputSchema
from skewtune.data.table import Table
from skewtune.data.wording import counted, listed, printable, quoted
from skewtune.errors import InputError, spelling_hint
from skewtune.spec.dataset import ReadOptions, file_name
from skewtune_trainables.features import Features

MOST_COLUMNS_NAMED = 20
_GREY_WEIGHTS = (0.299, 0.587, 0.114)


@dataclass(frozen=True)
class NewRows:
    features: Features
    table: pd.DataFrame
    """Every column as the user spelled it, row for row with `features`."""
    notes: tuple[str, ...] = ()
    separator: str = ","
    decimal: str = "."
    """With `separator`, that of the file, so that an answer can be written in the same way."""


def read_new_rows(source: Any, schema: InputSchema, options: ReadOptions | None = None) -> NewRows:
    """`source` is a path or URI, a DataFrame or an array. Types come from `schema` alone."""
    options = options or ReadOptions()
    if schema.image_shape:
        options = options.model_copy(update={"image_size": schema.image_shape[1:]})
    is_file = isinstance(source, str | os.PathLike)
    with about(file_name(os.fspath(source)) if is_file else "new rows"):
        table = read_table(source, options, [column.name for column in schema.columns])
        notes, decimal = list(table.notes), "."
        if schema.image_shape:
            nothing = np.empty((len(table.cells), 0))
            images = _images(table, schema.image_shape)
            features = Features(nothing, nothing.astype(np.int32), images=images)
        else:
            reader = _reader(table, schema, options)
            features, decimal = reader.apply(schema.columns, schema.terms), reader.decimal
            notes += reader.notes
    spelled = table.cells.set_axis(list(table.header or table.names), axis=1)
    spelled = source if isinstance(source, pd.DataFrame) else spelled.reset_index(drop=True)
    return NewRows(features, spelled, tuple(notes), table.separator or ",", decimal)


def _reader(table: Table, schema: InputSchema, options: ReadOptions) -> ColumnReader:
    if table.images is not None:
        raise InputError("it holds images, but the model was trained on a table.")
    names = [column.name for column in schema.columns]
    cells = table.cells[_matching_columns(table, names)].set_axis(names, axis=1)
    types = {column.name: column.type for column in schema.columns}
    return ColumnReader(replace(table, cells=cells), types, options)


def _matching_columns(table: Table, names: list[str]) -> list[str]:
    inputs = [name for name in table.names if name != table.target]
    if table.header is None and len(inputs) == len(names):
        return inputs
    found = [table.find(name) for name in names]
    absent = [name for name, match in zip(names, found, strict=True) if match is None]
    if not absent:
        return [match for match in found if match is not None]
    if table.header is None:
        raise InputError(
            f"it has {counted(len(inputs), 'column')} and no header, but the model takes "
            f"{len(names)}: {listed(names)}."
        )
    spare = sorted(set(table.names) - set(found))
    problems = []
    for name in absent[:MOST_COLUMNS_NAMED]:
        hint = printable(spelling_hint(name, spare))
        problems.append(f"column {quoted(name)} is missing. {hint * hint.endswith('?')}".strip())
    if more := len(absent) - len(problems):
        problems.append(f"so are {more:,} more.")
    raise InputError(*problems)


def _images(table: Table, shape: tuple[int, int, int]) -> NDArray[Any]:
    images = table.images
    if images is None:
        raise InputError("the model takes images: a folder of them, an .npz file or an array.")
    if images.shape[2:] == shape[1:] and (images.shape[1], shape[0]) == (1, 3):
        return images.repeat(3, axis=1)
    if images.shape[2:] == shape[1:] and (images.shape[1], shape[0]) == (3, 1):
        grey = np.einsum("nchw,c->nhw", images, np.array(_GREY_WEIGHTS, np.float32))[:, None]
        return np.asarray(grey.round() if images.dtype == np.uint8 else grey, images.dtype)
    if images.shape[1:] != shape:
        raise InputError(
            f"its images have the channels, height and width {images.shape[1:]}, "
            f"but the model takes {shape}."
        )
    return images
