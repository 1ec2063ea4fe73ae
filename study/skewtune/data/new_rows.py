"""Reads rows that have no labels: for a trained model, with the columns that it was trained on."""

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from skewtune.common.errors import InputError
from skewtune.data.cells import PLACEHOLDERS, Cells
from skewtune.data.columns import ColumnReader, as_features
from skewtune.data.formats import read_table
from skewtune.data.numbers import is_number
from skewtune.data.odd_cells import OddCells
from skewtune.data.pretrained import describe_encoder, embed, reading_for, trained_with
from skewtune.data.pretrained.files import find_model
from skewtune.data.role_columns import read_roles
from skewtune.data.sampling import EVEN_ROWS, telling_rows
from skewtune.data.schema import Column, InputSchema, Mark, Roles, Schema
from skewtune.data.table import MOST_COLUMNS_NAMED, Table
from skewtune.data.typed import is_untyped
from skewtune.data.wording import about, listed, quoted
from skewtune.spec.dataset import ReadOptions, file_name
from skewtune_trainables.arrays import Floats, Ints
from skewtune_trainables.loading import Images, mapped
from skewtune_trainables.rows import Features

_GREY_WEIGHTS = (0.299, 0.587, 0.114)
_INFINITE = re.compile(r"[-+]?inf(inity)?", re.IGNORECASE)


@dataclass(frozen=True)
class NewRows:
    features: Features
    table: pd.DataFrame
    """Every column as the user spelled it, row for row with `features`."""
    source: Table
    """The whole table as it was read, with the columns that are no features."""
    options: ReadOptions
    notes: tuple[str, ...] = ()
    decimal: str = "."
    """That of the file, so that an answer can be written in the same way."""
    number_places: Mapping[int, int] | None = None
    """Where the file has no types: each number column's place in `table`, and in `features`."""
    read_costs: Callable[[], Floats | None] = lambda: None
    """`[rows, 2]`, of a miss and of a false alarm, where the objective names a column."""

    @property
    def separator(self) -> str:
        return self.source.separator or ","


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
    reader = RowReader(source, schema, options or ReadOptions(), learnt)
    return reader.read(reader.whole_table())


class RowReader:
    """Reads the rows of one source, whole or a part at a time, with one result.

    What a cell leaves open, such as its decimal mark, is settled once for a whole file.
    """

    def __init__(
        self,
        source: Any,
        schema: InputSchema,
        options: ReadOptions,
        learnt: Sequence[Ints] | None = None,
    ) -> None:
        if schema.image_shape:
            options = options.model_copy(update={"image_size": schema.image_shape[1:]})
        if schema.encoder:
            with about("encoder"):
                self._files = trained_with(schema.encoder, options.encoder)
            options = reading_for(self._files, options, schema.encoder.image_size)
        self.source, self.schema, self.options, self._learnt = source, schema, options, learnt
        self._location = os.fspath(source) if isinstance(source, str | os.PathLike) else None
        self.subject = "new rows" if self._location is None else file_name(self._location)
        self.types = {column.name: column.type for column in schema.columns}
        self.marks: Mapping[str, Mark] | None = None
        """Each number column's, once they are settled."""
        self._columns, self._doubts, self._odd = schema.columns, list[str](), OddCells()
        roles = schema.roles if isinstance(schema, Schema) else Roles()
        features = {column.name for column in schema.columns if column.type == "number"}
        self._other_costs = [
            each for each in roles.numbers if each.name in set(roles.cost_columns) - features
        ]

    def whole_table(self) -> Table:
        schema = self.schema
        with about(self.subject):
            table = read_table(
                self.source, self.options, self.types, schema.conventions, schema.pixel_ranges, True
            )
        if self._location is not None and len(table.cells) > EVEN_ROWS and table.images is None:
            self.settle([table])
        return table

    def settle(self, parts: Iterable[Table]) -> None:
        """Goes through all parts of a table, and finds its decimal marks and orders of dates."""
        if self.schema.image_shape:
            return
        columns = [each for each in self.schema.columns if each.type in ("number", "date")]
        with about(self.subject):
            parts = iter(parts)
            first = next(parts)
            costs = [each for each in self._other_costs if first.find(each.name)]
            named = (self._named(part, costs) for part in chain([first], parts))
            sample = telling_rows(named, [*columns, *costs], self.options)
            reader = self._column_reader(sample, columns)
            self._doubts, numbers = (
                list(reader.notes),
                InputSchema(columns=tuple(columns), conventions=self.schema.conventions),
            )
            features = reader.apply(numbers)
            _check_readable(sample, numbers, features, self.options, reader.open_ended)
            self.marks = {**self._column_reader(sample, costs).marks, **reader.marks}
        self._columns = tuple(
            each.model_copy(update={"day_first": reader.day_first(each.name)})
            if each.type == "date"
            else each
            for each in self.schema.columns
        )

    def read(self, table: Table) -> NewRows:
        """The notes are on this part and all before it."""
        schema, notes, decimal, texts, places = self.schema, list(table.notes), ".", [], {}
        if table.totals_row:
            notes.append(
                f"{table.row_word.capitalize()} {table.totals_row} looks like a row of totals. "
                "If so, its prediction means nothing."
            )
        with about(self.subject):
            if schema.image_shape:
                features = as_features(_images(table, schema.image_shape))
            elif table.images is not None:
                raise InputError("it holds images, but the model was trained on a table.")
            else:
                inputs = table.select(list(self.types))
                reader = self._column_reader(inputs, self._columns, self._odd)
                notes += [*self._doubts, *reader.notes]
                features, decimal = reader.apply(schema, self._learnt), reader.decimal
                notes, texts = notes + self._odd.notes(), reader.texts(schema)
                if self.marks is None:
                    _check_readable(inputs, schema, features, self.options, reader.open_ended)
                bare = {c.name for c in schema.columns if c.type == "number" and not c.notation}
                numbers = {n: at[0] for n, at in schema.number_places().items() if n in bare}
                places = _by_position(table, list(self.types), numbers)
        if schema.encoder:
            with about("encoder"):
                features, _ = embed(features, texts, schema.encoder, self._files, keep=False)
        is_text = self._location is not None and is_untyped(table, self._location)
        return NewRows(
            features,
            self.source if isinstance(self.source, pd.DataFrame) else as_spelled(table),
            table,
            self.options,
            tuple(notes),
            decimal,
            places if is_text else None,
            partial(self._costs, table),
        )

    def _column_reader(
        self, table: Table, columns: Sequence[Column], odd: OddCells | None = None
    ) -> ColumnReader:
        types, conventions = {each.name: each.type for each in columns}, self.schema.conventions
        return ColumnReader(table, types, self.options, conventions, columns, self.marks, odd)

    def _named(self, table: Table, costs: Sequence[Column]) -> Table:
        """The features and these other columns, under the model's names for them."""
        inputs = table.select(list(self.types))
        others = {c.name: table.cells[table.column("objective.cost", c.name)] for c in costs}
        return replace(inputs, cells=inputs.cells.assign(**others))

    def _costs(self, table: Table) -> Floats | None:
        if not (isinstance(schema := self.schema, Schema) and schema.roles.costs):
            return None
        with about(self.subject):
            absent = [each.name for each in self._other_costs if not table.find(each.name)]
            if absent:
                raise InputError(
                    f"column {quoted(absent[0])} is missing. It holds each row's cost, which the "
                    "model needs in order to decide. Only `predict_proba` works without it."
                )
            if not len(table.cells):
                return np.empty((0, 2))
            named = self._named(table, self._other_costs)
            named = replace(named, cells=named.cells[list(schema.roles.cost_columns)])
            return read_roles(named, schema, self.options, ["costs"], self.marks).costs


def as_spelled(table: Table) -> pd.DataFrame:
    return table.cells.set_axis(list(table.header or table.names), axis=1).reset_index(drop=True)


def _check_readable(
    table: Table,
    schema: InputSchema,
    features: Features,
    options: ReadOptions,
    open_ended: set[str],
) -> None:
    """One stray cell is a missing value. A column of nothing else is the wrong column."""
    problems, places = [], schema.number_places()
    for column in (column for column in schema.columns if column.name not in open_ended):
        if not column.numbers or not np.isnan(features.numbers[:, places[column.name][0]]).all():
            continue
        cells = Cells(table.cells[column.name], options, schema.conventions.strips_quotes)
        texts = [text for text in cells.texts.to_pylist() if text.lower() not in PLACEHOLDERS]
        numbers = (text for text in texts if is_number(text) or _INFINITE.fullmatch(text))
        if texts and not (column.type == "number" and any(numbers)):
            problems.append(
                f"column {quoted(column.name)} should hold {column.type}s, but no cell can be read "
                f"as one: {listed(texts)}. If they are missing values, name them with 'missing'."
            )
    if problems:
        raise InputError(*problems[:MOST_COLUMNS_NAMED])


def _by_position(table: Table, inputs: list[str], values: Mapping[str, int]) -> dict[int, int]:
    """What is known of some of the inputs, by their positions among all of the table's columns."""
    positions = pd.DataFrame([range(len(table.names))], columns=table.names)
    selected = replace(table, cells=positions).select(inputs).cells
    return {int(selected[name].iloc[0]): value for name, value in values.items()}


def _as_grey(images: NDArray[Any]) -> NDArray[Any]:
    grey = np.einsum("nchw,c->nhw", images, np.array(_GREY_WEIGHTS, np.float32))[:, None]
    return np.asarray(grey.round() if images.dtype == np.uint8 else grey, images.dtype)


def _images(table: Table, shape: tuple[int, int, int]) -> Images:
    images = table.images
    if images is None:
        raise InputError("the model takes images: a folder of them, an .npz file or an array.")
    if images.shape[2:] == shape[1:] and (images.shape[1], shape[0]) == (1, 3):
        return mapped(images, lambda grey: grey.repeat(3, axis=1))
    if images.shape[2:] == shape[1:] and (images.shape[1], shape[0]) == (3, 1):
        return mapped(images, _as_grey)
    if images.shape[1:] != shape:
        raise InputError(
            f"its images have the shape {images.shape[1:]} (channels, height, width), but the "
            f"model takes {shape}."
        )
    return images
