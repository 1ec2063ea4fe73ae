"""From an entry of the study file to a data set."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skewtune.data import grouping, spellings, suspicions
from skewtune.data.builtin.catalogue import find_builtin
from skewtune.data.cells import MISSING, Cells
from skewtune.data.columns import ColumnReader
from skewtune.data.dataset import Dataset
from skewtune.data.formats import read_table
from skewtune.data.labels import Labels, read_labels
from skewtune.data.problems import Problems, about
from skewtune.data.schema import Column, InputSchema, Schema
from skewtune.data.table import Table, with_test_rows
from skewtune.data.thinning import kept_rows
from skewtune.data.wording import counted, listed, printable, quoted
from skewtune.errors import InputError
from skewtune.spec.dataset import ColumnType, DatasetSpec, ReadOptions
from skewtune_trainables.arrays import Ints
from skewtune_trainables.features import Features

MOST_COLUMN_NOTES = 20
UNTHINNED_NOTE = "Both classes are whole. Wang et al. thin one: 'rare_share' of 0.2, 0.1 or 0.05."


@dataclass(frozen=True)
class _Roles:
    target: str | None
    group: str | None
    features: dict[str, ColumnType | None]


def load_dataset(spec: DatasetSpec) -> Dataset:
    """Raises one InputError for all that is wrong, as far as it can be told."""
    with about(spec.label):
        if spec.builtin is None:
            source = spec.path if spec.data is None else spec.data
            return _interpret(read_table(source, spec, _expected_names(spec)), spec)
        builtin = find_builtin(spec.builtin)
        counts = {**builtin.rows_per_class, **spec.rows_per_class}
        thinned = spec.model_copy(update={"rows_per_class": counts})
        dataset = _interpret(builtin.read(), thinned, builtin.rare_class)
    if builtin.rare_class and spec.rare_share is None and not spec.rows_per_class:
        return replace(dataset, notes=(UNTHINNED_NOTE, *dataset.notes))
    return dataset


def read_inputs(source: Any) -> tuple[InputSchema, Features, list[str]]:
    """Types every column of unlabelled rows, as a study would. Gives its notes too."""
    options = ReadOptions()
    table = read_table(source, options)
    roles = _Roles(None, None, {name: table.types.get(name) for name in table.names})
    columns, terms, features, notes = _features(table, roles, options)
    return InputSchema(columns=columns, terms=terms), features, notes


def _interpret(table: Table, spec: DatasetSpec, rare_class: str | None = None) -> Dataset:
    problems = Problems()
    roles = _roles(table, spec, problems)
    if roles.target is None:
        raise problems.error()
    if spec.test_path:
        with problems.collected():
            table = _with_test_file(table, spec.test_path, spec, roles)
    with problems.collected():
        labels = read_labels(table, roles.target, spec)
        rows = kept_rows(labels, table.is_test, spec, rare_class)
        table, labels = table.take(rows), replace(labels, codes=labels.codes[rows])
    with problems.collected():
        columns, terms, features, column_notes = _features(table, roles, spec)
    if problems.found:
        raise problems.error()

    shape = None if table.images is None else table.images.shape[1:]
    schema = Schema(
        target=roles.target, classes=labels.classes, columns=columns, terms=terms, image_shape=shape
    )
    groups, group_notes = _groups(table, roles, features, labels, spec)
    dataset = Dataset(spec.label, schema, features, labels.codes, groups, table.is_test)
    suspect = [] if spec.builtin else suspicions.column_notes(dataset)
    notes = (*table.notes, *labels.notes, *column_notes, *suspect, *group_notes)
    return replace(dataset, notes=notes)


def _expected_names(spec: DatasetSpec) -> list[str]:
    """Names by which to know the header."""
    return [spec.target] if isinstance(spec.target, str) and not spec.target.isdecimal() else []


def _roles(table: Table, spec: DatasetSpec, problems: Problems) -> _Roles:
    def column(key: str, wanted: str | int | None) -> str | None:
        with problems.collected():
            return None if wanted is None else table.column(key, wanted)
        return None

    target = table.target if spec.target is None else column("target", spec.target)
    if spec.target is None and target is None:
        problems.found.append(
            "target: name the column that holds the class (--target on the command line). "
            f"The columns are {printable(', '.join(table.names[:30]))}"
            f"{', ...' if len(table.names) > 30 else '.'}"
        )
    group = column("group", spec.group)
    dropped = {column("drop", name) for name in spec.drop}
    stated = {column("types", name): kind for name, kind in spec.types.items()}
    if target is not None and target in (group, *dropped):
        key = "group" if target == group else "drop"
        problems.found.append(f"{key}: {quoted(target)} is the target.")
    others = {target, group, *dropped, *table.extras}
    names = [name for name in table.names if name not in others and table.images is None]
    return _Roles(target, group, {name: stated.get(name, table.types.get(name)) for name in names})


def _with_test_file(table: Table, path: str, spec: DatasetSpec, roles: _Roles) -> Table:
    if table.is_test is not None:
        raise InputError("test_path: this data set has a test set of its own.")
    with about("test_path"):
        test = read_table(path, spec, table.names if table.header else ())
    if test.header is None and len(test.names) == len(table.names):
        test = replace(test, cells=test.cells.set_axis(table.names, axis=1))
    needed = [*roles.features, *filter(None, (roles.target, roles.group))]
    found = {name: test.find(name) for name in needed}
    if absent := [name for name, match in found.items() if match is None]:
        raise InputError(f"test_path: it lacks {counted(len(absent), 'column')}: {listed(absent)}.")
    test = replace(test, cells=test.cells[list(found.values())].set_axis(needed, axis=1))
    return with_test_rows(replace(table, cells=table.cells[needed]), test)


def _features(
    table: Table, roles: _Roles, spec: ReadOptions
) -> tuple[tuple[Column, ...], tuple[str, ...], Features, list[str]]:
    if table.images is not None:
        nothing = np.empty((len(table.images), 0))
        features = Features(nothing, nothing.astype(np.int32), images=table.images)
        return (Column(name="pixels", type="number"),), (), features, []
    if not roles.features:
        raise InputError("no column is left to predict from. Is 'separator' or 'drop' wrong?")
    reader = ColumnReader(table, roles.features, spec)
    learnt = reader.learn()
    notes = reader.notes[:MOST_COLUMN_NOTES]
    if more := len(reader.notes) - len(notes):
        notes.append(f"There are {more:,} more such notes on columns.")
    return (*learnt, notes)


def _groups(
    table: Table, roles: _Roles, features: Features, labels: Labels, spec: DatasetSpec
) -> tuple[Ints, list[str]]:
    together = spec.equal_rows == "together"
    equal = grouping.equal_row_ids(features)
    notes = suspicions.repeated_row_notes(equal, labels.codes, together)
    groups = equal if together else np.arange(len(equal))
    if roles.group is None:
        return groups, notes
    cells = Cells.of(table.cells[roles.group], (*MISSING, *spec.missing))
    names = spellings.vocabulary(roles.group, cells, spec.case_sensitive)
    named = spellings.positions(cells, names.names, spec.case_sensitive)
    groups = grouping.joined_groups(groups, named)
    notes += filter(None, [names.note])
    if ungrouped := int((named < 0).sum()):
        notes.append(f"{quoted(roles.group)} is empty in {counted(ungrouped, 'row')}: no group.")
    if (joined := len(np.unique(groups[named >= 0]))) < len(names.names):
        notes.append(
            f"Equal rows join the {len(names.names):,} groups of {quoted(roles.group)} into "
            f"{joined:,}. If such rows are separate cases, set 'equal_rows: separate'."
        )
    return groups, notes
