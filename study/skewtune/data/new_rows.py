"""Reads rows that have no labels: for a trained model, with the columns that it was trained on."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from skewtune.common.errors import InputError
from skewtune.data.columns import ColumnReader, as_features
from skewtune.data.formats import read_table
from skewtune.data.pretrained import describe_encoder, embed, reading_for, trained_with
from skewtune.data.pretrained.files import find_model
from skewtune.data.schema import InputSchema
from skewtune.data.table import Table
from skewtune.data.wording import about
from skewtune.spec.dataset import ReadOptions, file_name
from skewtune_trainables.arrays import Ints
from skewtune_trainables.rows import Features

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


def read_inputs(
    source: Any, options: ReadOptions | None = None
) -> tuple[InputSchema, Features, list[str]]:
    """Types every column, as a study would. Gives its notes too."""
    options = options or ReadOptions()
    table = read_table(source, options)
    stated = {table.column("types", name): kind for name, kind in options.types.items()}
    reader = ColumnReader(table, dict.fromkeys(table.names) | dict(table.types) | stated, options)
    schema, features = reader.learn(embedded=bool(options.encoder))
    if options.encoder:
        with about("encoder"):
            files, texts = find_model(options.encoder), reader.texts(schema)
            encoder = describe_encoder(files, features, texts, options.image_size)
            features, _ = embed(features, texts, encoder, files, keep=True)
        schema = schema.model_copy(update={"encoder": encoder})
    return schema, features, reader.notes


def read_new_rows(
    source: Any,
    schema: InputSchema,
    options: ReadOptions | None = None,
    learnt: Sequence[Ints] | None = None,
) -> NewRows:
    """`source` is a path or URI, a DataFrame or an array. `schema` says how its cells are read.

    `learnt` has, for each category column, the positions of those that the model knows.
    """
    options = options or ReadOptions()
    if schema.image_shape:
        options = options.model_copy(update={"image_size": schema.image_shape[1:]})
    if schema.encoder:
        with about("encoder"):
            files = trained_with(schema.encoder, options.encoder)
        options = reading_for(files, options, schema.encoder.image_size)
    is_file = isinstance(source, str | os.PathLike)
    with about(file_name(os.fspath(source)) if is_file else "new rows"):
        types = {column.name: column.type for column in schema.columns}
        table = read_table(source, options, types)
        notes, decimal, texts = list(table.notes), ".", []
        if schema.image_shape:
            features = as_features(_images(table, schema.image_shape))
        elif table.images is not None:
            raise InputError("it holds images, but the model was trained on a table.")
        else:
            inputs = table.select(list(types))
            reader = ColumnReader(inputs, types, options, schema.conventions, schema.columns)
            features, decimal = reader.apply(schema, learnt), reader.decimal
            notes, texts = notes + reader.notes, reader.texts(schema)
    if schema.encoder:
        with about("encoder"):
            features, _ = embed(features, texts, schema.encoder, files, keep=False)
    spelled = table.cells.set_axis(list(table.header or table.names), axis=1)
    spelled = source if isinstance(source, pd.DataFrame) else spelled.reset_index(drop=True)
    return NewRows(features, spelled, tuple(notes), table.separator or ",", decimal)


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
