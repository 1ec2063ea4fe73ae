"""Finds, reads and checks the columns that a study gives a role."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from skewtune.common.errors import InputError
from skewtune.data.cells import Cells, as_text, in_natural_order
from skewtune.data.columns import ColumnReader
from skewtune.data.dataset import Dataset
from skewtune.data.formats.splits import split_named
from skewtune.data.role_values import RoleValues, Subgroups
from skewtune.data.schema import Column, InputSchema, Mark, Roles, Schema
from skewtune.data.table import Table
from skewtune.data.wording import collecting, counted, quoted
from skewtune.spec.dataset import DatasetSpec, Direction, ReadOptions
from skewtune.spec.settings import objective_for
from skewtune_trainables.arrays import Bools, Floats, Ints
from skewtune_trainables.decisions.arguments import LARGEST
from skewtune_trainables.decisions.objectives import Objective

MOST_SUBGROUPS = 200
LONGEST_ID = 200
NO_VALUE = "(missing)"
ROW_ROLES = ("weight", "costs", "baseline", "id", "subgroups")

_WHOLE_NUMBER = r"^(0|-?[1-9][0-9]{0,17})$"


def find_roles(table: Table, spec: DatasetSpec, target: str, problems: list[str]) -> Roles:
    """By the table's own spelling of the names."""
    taken = {target: "target"}

    def column(key: str, wanted: str | None, alone: bool = False) -> str | None:
        """A column that is `alone` has no other such role."""
        with collecting(problems):
            name = None if wanted is None else table.column(key, wanted)
            if name and (name == target or (alone and name in taken)):
                raise InputError(
                    f"{key}: {quoted(name)} is the {taken[name]}. Name another column."
                )
            taken.update({name: key} if name and alone else {})
            return name
        return None

    own = {k: column(k, getattr(spec, k), True) for k in ("id", "weight", "split", "baseline")}
    terms = spec.planned.costs or ()
    costs = [column("objective.cost", t) if isinstance(t, str) else t for t in terms]
    return Roles(
        **own,
        costs=costs if costs and None not in costs else None,
        subgroups=tuple(
            dict.fromkeys(filter(None, (column("subgroups", n) for n in spec.subgroups)))
        ),
        monotone={
            found: direction
            for name, direction in spec.monotone.items()
            if (found := column("monotone", name))
        },
    )


def read_split(table: Table, name: str, options: ReadOptions) -> tuple[Bools, Bools]:
    """Which rows are validation rows, and which are test rows."""
    cells = Cells(table.cells[name], options, strips_quotes=True)
    parts = cells.spread([split_named(text) or "" for text in cells.texts.to_pylist()], "")
    _refuse(table, "split", name, parts == "", "train, validation or test")
    if not (parts == "train").any():
        raise InputError(f"split: column {quoted(name)} has no row of 'train'.")
    if (parts == "train").all():
        raise InputError(f"split: column {quoted(name)} has no row of 'validation' or 'test'.")
    return parts == "validation", parts == "test"


def with_notations(roles: Roles, table: Table, options: ReadOptions, inputs: InputSchema) -> Roles:
    """With how its numbers are written. Where a column leaves that open, the features show it."""
    features = {column.name: column for column in inputs.columns if column.type == "number"}
    marks = {column.decimal for column in features.values()} - {None}
    mark, numbers = marks.pop() if len(marks) == 1 else None, {}
    for name in filter(None, (roles.weight, roles.baseline, *roles.cost_columns)):
        usual = Column(name=name, type="number", decimal=mark)
        numbers[name] = features.get(name) or _as_numbers(table, usual, options, inputs)[0]
    return roles.model_copy(update={"numbers": tuple(numbers.values())})


def monotone_signs(dataset: Dataset, positive: str | None) -> Ints | None:
    if not (monotone := dataset.schema.roles.monotone):
        return None
    goal = objective_for("gmean", dataset.class_counts, positive or dataset.rare_by_weight, None)
    return signs_of(monotone, dataset.schema, goal)


def signs_of(monotone: Mapping[str, Direction], inputs: InputSchema, goal: Objective) -> Ints:
    """For `Features.monotone`, which speaks of the second class, and not of the positive one."""
    types = {column.name: column.type for column in inputs.columns}
    problems = [
        f"monotone: {quoted(name)} is "
        + (f"read as a {types[name]}, and not as a number." if name in types else "not a feature.")
        for name in monotone
        if types.get(name) != "number"
    ]
    if len(goal.classes) > 2:
        problems.append(f"monotone: it needs two classes, and there are {len(goal.classes)}.")
    if problems:
        raise InputError(*problems)
    rising = "increasing" if goal.positive else "decreasing"
    ways = (monotone.get(each.name) for each in inputs.columns for _ in each.numbers)
    return np.array([0 if way is None else 1 if way == rising else -1 for way in ways])


def read_roles(
    table: Table,
    schema: Schema,
    options: ReadOptions,
    wanted: Collection[str] = ROW_ROLES,
    marks: Mapping[str, Mark] | None = None,
) -> RoleValues:
    """Of a study's rows or of new ones. Costs that are `wanted` must be there, and the rest may.

    With `marks`, the table is a part of a file that has these decimal marks.
    """
    roles, problems = schema.roles, list[str]()
    notations = {column.name: column for column in roles.numbers}

    def numbers(key: str, name: str, least: float) -> Floats:
        cells = replace(
            table, cells=table.cells[[table.column(key, name)]].set_axis([name], axis=1)
        )
        values = _as_numbers(cells, notations[name], options, schema, marks)[1]
        kind = "a number" if least else f"a number from 0 to {LARGEST:g}"
        is_wrong = ~((values >= least) & (values <= (np.inf if least else LARGEST)))
        if marks is not None:  # One part cannot count those of the whole.
            is_wrong &= is_wrong.cumsum() == 1
        _refuse(cells, key, name, is_wrong, kind)
        return values

    def cost(term: float | str) -> Floats:
        if isinstance(term, str):
            return numbers("objective.cost", term, 0)
        return np.full(len(table.cells), term)

    def present(key: str) -> str | None:
        name: str | None = getattr(roles, key)
        return name if name and key in wanted and table.find(name) else None

    values: dict[str, Any] = {}
    for key, field, least in (("weight", "weights", 0), ("baseline", "baseline", -np.inf)):
        with collecting(problems):
            values[field] = numbers(key, name, least) if (name := present(key)) else None
    with collecting(problems):
        if roles.costs and "costs" in wanted:
            values["costs"] = np.column_stack(list(map(cost, roles.costs)))
    with collecting(problems):
        values["ids"] = _ids(table, name, options) if (name := present("id")) else None
    with collecting(problems):
        columns = filter(table.find, roles.subgroups if "subgroups" in wanted else ())
        values["subgroups"] = {name: _subgroups(table, name, options) for name in columns}
    if problems:
        raise InputError(*problems)
    return RoleValues(**values)


def _as_numbers(
    table: Table,
    column: Column,
    options: ReadOptions,
    inputs: InputSchema,
    marks: Mapping[str, Mark] | None = None,
) -> tuple[Column, Floats]:
    """NaN for a cell that is no finite number."""
    cells, types = replace(table, images=None), {column.name: column.type}
    reader = ColumnReader(cells, types, options, inputs.conventions, [column], marks)
    schema, features = reader.learn()
    return schema.columns[0], features.numbers[:, 0]


def _ids(table: Table, name: str, options: ReadOptions) -> NDArray[Any]:
    cells = Cells(table.cells[table.column("id", name)], options, strips_quotes=False, missing=())
    is_whole = pc.all(pc.match_substring_regex(cells.texts, _WHOLE_NUMBER)).as_py()
    if is_whole and cells.codes.min() >= 0:
        return np.array(cells.texts.cast(pa.int64()))[cells.codes]
    is_long = cells.spread(np.array(pc.utf8_length(cells.texts)) > LONGEST_ID, False)
    _refuse(table, "id", name, is_long, f"at most {LONGEST_ID} characters")
    return np.asarray(cells.spread([text.encode() for text in cells.texts.to_pylist()], b""))


def _subgroups(table: Table, name: str, options: ReadOptions) -> Subgroups:
    cells = Cells(table.cells[table.column("subgroups", name)], options, strips_quotes=True)
    if (
        len(cells.texts) > 10 * MOST_SUBGROUPS
        or len(found := cells.categories([])) > MOST_SUBGROUPS
    ):
        raise InputError(
            f"subgroups: column {quoted(name)} has {len(cells.texts):,} values, and the limit is "
            f"{MOST_SUBGROUPS}. Merge them, or cut its numbers into ranges."
        )
    codes = cells.positions(values := in_natural_order(found))
    if (codes < 0).any():
        return Subgroups((*values, NO_VALUE), np.where(codes < 0, len(values), codes))
    return Subgroups(values, codes)


def _refuse(table: Table, key: str, name: str, is_wrong: Bools, wanted: str) -> None:
    if not len(wrong := np.flatnonzero(is_wrong)):
        return
    column = table.cells[table.column(key, name)]
    cell = "" if column.isna().iloc[wrong[0]] else as_text(column.iloc[wrong[0]]).strip()
    more = f" It is wrong in {counted(len(wrong), 'row')} in all." if len(wrong) > 1 else ""
    raise InputError(
        f"{key}: column {quoted(name)} should hold {wanted}, but in {table.place(wrong[0])} it is "
        f"{quoted(cell) if cell else 'empty'}.{more}"
    )
