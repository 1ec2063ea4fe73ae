"""Reads several files of one layout as one table, with the columns that a model's study used."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from skewtune.common.errors import InputError
from skewtune.data.columns import ColumnReader
from skewtune.data.formats import read_table
from skewtune.data.known_labels import known_labels, target_column
from skewtune.data.pretrained import reading_for, trained_with
from skewtune.data.schema import Schema
from skewtune.data.table import Table
from skewtune.data.wording import about, listed, quoted
from skewtune.spec.dataset import ReadOptions, file_name
from skewtune_trainables.loading import joined
from skewtune_trainables.rows import UNSEEN_CATEGORY


class Joined(NamedTuple):
    table: Table
    target: str
    """As the first file names it."""
    unused: tuple[str, ...]
    """The columns of that file which `table` leaves out."""


def joined_table(
    sources: Sequence[Any],
    schema: Schema,
    options: ReadOptions,
    needed: Sequence[str],
    optional: Sequence[str],
    target: str | int | None = None,
) -> Joined:
    """With the inputs, the `needed` columns, and the `optional` ones that every file has.

    Labels are spelled as the model's classes. Any test set of a file's own counts as more rows.
    """
    if schema.image_shape:
        options = options.model_copy(update={"image_size": schema.image_shape[1:]})
    if schema.encoder:
        with about("encoder"):
            files = trained_with(schema.encoder, options.encoder)
        options = reading_for(files, options, schema.encoder.image_size)
    inputs = [] if schema.image_shape else [column.name for column in schema.columns]
    names = [_name(source, place) for place, source in enumerate(sources, 1)]
    tables, expected = [], [*inputs, schema.target, *needed, *optional]
    for name, source in zip(names, sources, strict=True):
        with about(name):
            ranges = schema.pixel_ranges or None
            tables.append(read_table(source, options, expected, schema.conventions, ranges))
    if (weight := schema.roles.weight) and any(table.find(weight) for table in tables):
        tables = [_with_weights(table, weight) for table in tables]
    shared = [column for column in optional if all(table.find(column) for table in tables)]
    columns = list(dict.fromkeys([*inputs, *needed, *shared]))
    first, are_alike = tables[0], len({table.separator for table in tables}) == 1
    for place, (name, table) in enumerate(zip(names, tables, strict=True)):
        with about(name):
            table = _labelled(table, schema, options, columns, target)
            tables[place] = table if are_alike else _with_numbers_read(table, schema, options)
    whole = tables[0] if len(tables) == 1 else _stacked(tables, names)
    if absent := [name for name in schema.classes if not whole.cells[schema.target].eq(name).any()]:
        raise InputError(f"No row is of class {listed(absent)}, and a refit needs every class.")
    labels = target_column(first, schema, target) or schema.target
    used = {labels, *first.extras, *map(first.find, columns)}
    unused = tuple(name for name in first.names if first.header and name not in used)
    return Joined(whole, labels, unused)


def _with_weights(table: Table, name: str) -> Table:
    """A whole population may join a sample, which would mislead without its weights."""
    if table.find(name):
        return table
    note = f"There is no column {quoted(name)}, so each row of this file has the weight 1."
    return replace(table.with_column(name, 1), notes=(*table.notes, note))


def _name(source: Any, place: int) -> str:
    is_file = isinstance(source, str | os.PathLike)
    return file_name(os.fspath(source)) if is_file else f"table {place}"


def _labelled(
    table: Table, schema: Schema, options: ReadOptions, columns: list[str], named: str | int | None
) -> Table:
    if (table.images is None) != (schema.image_shape is None):
        raise InputError(f"the model takes {'images' if schema.image_shape else 'a table'}.")
    if (target := target_column(table, schema, named)) is None:
        raise InputError(
            f"there is no column {quoted(schema.target)}, and a refit needs labels. If they have "
            "another name, give --target."
        )
    notes = list(table.notes)
    labels, others = known_labels(table, target, schema, options, notes)
    if others:
        raise InputError(
            f"{table.place(int(np.argmax(labels == UNSEEN_CATEGORY)))} has a class that the model "
            f"does not know: {listed(others)}. If it stands for a missing label, name it with "
            "--missing. To add a class, run a new study."
        )
    spelled = np.array([*schema.classes, ""], object)[labels]
    cells = table.select(columns).cells.assign(**{schema.target: spelled})
    layout: dict[str, Any] = {"cells": cells, "header": tuple(cells.columns), "aliases": {}}
    return replace(
        table, **layout, target=schema.target, is_test=None, extras=(), notes=tuple(notes)
    )


def _with_numbers_read(table: Table, schema: Schema, options: ReadOptions) -> Table:
    """Files of different formats may differ in their decimal marks."""
    known = [column for column in (*schema.columns, *schema.roles.numbers) if not column.notation]
    types = {c.name: c.type for c in known if c.type == "number" and c.name in table.names}
    if not types:
        return table
    reader = ColumnReader(replace(table, images=None), types, options, schema.conventions, known)
    numbers = dict(zip(types, reader.learn()[1].numbers.T, strict=True))
    return replace(table, cells=table.cells.assign(**numbers), notes=(*table.notes, *reader.notes))


def _stacked(tables: list[Table], names: list[str]) -> Table:
    named = list(zip(names, tables, strict=True))
    parts = [table.cells.set_axis(table.cells.index.astype(str) + f" of {n}") for n, table in named]
    images = [table.images for table in tables if table.images is not None]
    if len({each.shape[1:] for each in images}) > 1:
        raise InputError("The files' images differ in their channels or their size.")
    return replace(
        tables[0],
        cells=pd.concat(parts),
        images=reduce(joined, images) if images else None,
        floats=frozenset().union(*(table.floats for table in tables)),
        notes=tuple(f"{name}: {note}" for name, table in named for note in table.notes),
        origins=None,
        empty_rows=(),
    )
