"""From an entry of the study file to a data set."""

import hashlib
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from skewtune.common.errors import InputError
from skewtune.data.builtin.catalogue import find_builtin
from skewtune.data.cells import Cells
from skewtune.data.columns import ColumnReader, Types
from skewtune.data.dataset import Dataset
from skewtune.data.formats import read_table
from skewtune.data.formats.torch_datasets import read_dataset
from skewtune.data.groups import equal_row_groups, joined_groups
from skewtune.data.labels import label_type, read_labels, subsample
from skewtune.data.pretrained import describe_encoder, embed, reading_for
from skewtune.data.pretrained.files import ModelFiles, find_model
from skewtune.data.role_columns import (
    find_roles,
    monotone_signs,
    read_roles,
    read_split,
    with_notations,
)
from skewtune.data.roles import choose_roles, ways_out
from skewtune.data.schema import CONVENTIONS, Conventions, Pretrained, Roles, Schema
from skewtune.data.suspicions import column_notes
from skewtune.data.table import Table, distinct_names, unquoted, with_test_rows
from skewtune.data.times import read_times, rows_with_times
from skewtune.data.wording import about, collecting, counted, listed, printable, quoted
from skewtune.spec.dataset import Chosen, DatasetSpec

MOST_COLUMN_NOTES = 20
WHOLE_NOTE = (
    "Both classes have all their rows. To subsample one as Wang et al. do, set 'rare_share' to "
    "0.2, 0.1 or 0.05."
)


def load_dataset(
    spec: DatasetSpec, conventions: Conventions = CONVENTIONS, encoder: Pretrained | None = None
) -> Dataset:
    """Raises one InputError for all that is wrong, as far as it can be told.

    `conventions` and `encoder` are those of a stored study.
    """
    try:
        return _load(spec, conventions, encoder)
    finally:
        # Arrow would keep the cells' memory for its next use, all through the study.
        pa.default_memory_pool().release_unused()


def _load(spec: DatasetSpec, conventions: Conventions, stored: Pretrained | None) -> Dataset:
    with about(spec.label):
        with about("encoder"):
            model = find_model(spec.encoder, stored) if spec.encoder else None
        if model:
            spec = reading_for(
                model, spec, spec.image_size or (stored.image_size if stored else None)
            )
        if spec.dataset:
            return _interpret(read_dataset(spec.dataset), spec, conventions, model)
        if spec.builtin is None:
            source = spec.path if spec.data is None else spec.data
            is_name = isinstance(spec.target, str) and not spec.target.isdecimal()
            # Unnamed, so that the file's cells are freed once rows are left out of them.
            return _interpret(
                read_table(source, spec, [str(spec.target)] * is_name, conventions),
                spec,
                conventions,
                model,
            )
        builtin = find_builtin(spec.builtin)
        own_counts = builtin.rows_per_class if spec.imbalance is None else {}
        table, counts = builtin.read(), {**own_counts, **spec.rows_per_class}
        if builtin.rare_class and not (spec.rare_share or spec.imbalance or spec.rows_per_class):
            table = replace(table, notes=(WHOLE_NOTE, *table.notes))
        spec = spec.model_copy(update={"rows_per_class": counts})
        return _interpret(table, spec, conventions, model, builtin.rare_class)


def _interpret(
    table: Table,
    spec: DatasetSpec,
    conventions: Conventions,
    model: ModelFiles | None,
    rare_class: str | None = None,
) -> Dataset:
    strips_quotes = conventions.strips_quotes
    if strips_quotes and table.separator and any("'" in name for name in table.names):
        names = distinct_names(map(unquoted, table.names))
        table = replace(table, cells=table.cells.set_axis(names, axis=1))
    problems: list[str] = []
    target, group, time, roles, types = _roles(table, spec, problems)
    if conventions.skips_row_names and (table.row_names, None) in types.items():
        types = {name: kind for name, kind in types.items() if name != table.row_names}
        note = (
            f"Left out the row names, {quoted(table.row_names)}. To use them as a feature, list "
            "that column under 'types'."
        )
        table = replace(table, notes=(*table.notes, note))
    validating = np.zeros(0, int)
    if roles.split:
        with collecting(problems):
            is_validation, is_test = read_split(table, roles.split, spec)
            validating = table.row_origins()[is_validation, 1]
            table = replace(table, is_test=is_test if is_test.any() else None)
    if spec.test_path:
        with collecting(problems):
            others = (target, group, time, *roles.withheld, *roles.cost_columns, *roles.subgroups)
            needed = [n for n in dict.fromkeys([*types, *others]) if n and n != roles.split]
            table = _with_test_file(table, spec.test_path, spec, needed, conventions)
    notes, chosen, untimed = list(table.notes), Chosen(), 0
    with collecting(problems):
        classes, labels = read_labels(table, target, spec, conventions, notes)
        rows = subsample(classes, labels, table.is_test, spec, rare_class)
        origins, kind = table.row_origins()[rows], label_type(table, target, classes, spec)
        table, labels = table.take(rows), labels[rows]
    if not (problems or spec.builtin):
        stated = {*map(table.find, spec.types), *roles.monotone, *roles.cost_columns}
        free = [name for name in types if name not in stated]
        if spec.planned.chosen is None:
            chosen, why = choose_roles(table, labels, list(types), free, group, spec, conventions)
            notes += why
        else:
            chosen = _still_open(spec.planned.chosen, spec, free)
        group, time = group or chosen.group, time or chosen.time
        types = {n: kind for n, kind in types.items() if n not in (group, time, *chosen.drop)}
    if chosen.time:
        with collecting(problems):
            rows = rows_with_times(table, labels, chosen.time, spec, conventions)
            if untimed := len(labels) - len(rows):
                first = table.place(np.setdiff1d(np.arange(len(labels)), rows)[0])
                notes.append(f"Left out {counted(untimed, 'row')} with no time (first in {first}).")
            table, labels, origins = table.take(rows), labels[rows], origins[rows]
    with collecting(problems):
        reader = ColumnReader(table, types, spec, conventions)
        inputs, features = reader.learn(embedded=model is not None)
        roles = with_notations(roles, table, spec, inputs)
    timing: dict[str, Any] = {}
    with collecting(problems):
        timing = {} if time is None else read_times(table, time, spec, conventions)
    if problems:
        raise InputError(*problems, *ways_out(chosen))

    as_read, embedded = features, ""
    if model:
        with about("encoder"):
            texts = reader.texts(inputs)
            encoder = describe_encoder(model, features, texts, spec.image_size)
            features, hashes = embed(features, texts, encoder, model, keep=True)
        inputs, embedded = (
            inputs.model_copy(update={"encoder": encoder}),
            hashlib.sha256(hashes.data).hexdigest(),
        )
        as_read = replace(features, embeddings=hashes.astype(np.float32))

    notes += reader.notes[:MOST_COLUMN_NOTES]
    if more := len(reader.notes[MOST_COLUMN_NOTES:]):
        notes.append(f"There are {more:,} more such notes on columns.")
    group_notes: list[str] = []
    if time is None:
        groups = equal_row_groups(as_read, labels, spec.equal_rows == "together", group_notes)
    else:
        groups = np.arange(len(labels))
    if group is not None:
        groups = joined_groups(
            groups, group, Cells(table.cells[group], spec, strips_quotes), group_notes
        )
    for name in chosen.together if time is None and spec.equal_rows == "together" else ():
        groups = joined_groups(groups, name, Cells(table.cells[name], spec, strips_quotes), [])
        group_notes.append(
            f"Repeated texts in {quoted(name)} share a label, so equal texts stay on one side of "
            "every split. If new rows will have the same texts, set 'equal_rows: separate'."
        )
    inputs = inputs.model_copy(update={"pixel_ranges": table.pixel_ranges})
    schema = Schema(target=target, classes=classes, label_type=kind, roles=roles, **dict(inputs))
    is_validation = np.isin(origins[:, 1], validating) & (origins[:, 0] == 0)
    dataset = Dataset(
        *(spec.label, schema, features, labels, groups, table.is_test),
        embedded=embedded,
        given_validation=is_validation if len(validating) else None,
        roles=read_roles(table, schema, spec),
        **timing,
    )
    _check_weights(dataset)
    features = replace(features, monotone=monotone_signs(dataset, spec.positive))
    dataset = replace(dataset, features=features)
    notes += [] if spec.builtin else column_notes(dataset, bool(spec.time or spec.split))
    notes += group_notes
    return replace(dataset, notes=tuple(notes), origins=origins, chosen=chosen, untimed=untimed)


def _check_weights(dataset: Dataset) -> None:
    if (weights := dataset.roles.weights) is None:
        return
    totals = zip(dataset.schema.classes, np.bincount(dataset.labels, weights), strict=True)
    if weightless := [name for name, total in totals if not total]:
        raise InputError(f"weight: every row of class {listed(weightless)} has the weight 0.")


def _still_open(chosen: Chosen, spec: DatasetSpec, free: list[str]) -> Chosen:
    """What was chosen earlier, less what the study has overruled since."""
    roles = {
        key: name
        for key in ("group", "time")
        if (name := getattr(chosen, key)) == getattr(spec, key)
        or (name in free and getattr(spec, key) is None)
    }
    drop = [name for name in chosen.drop if name in (*free, *spec.drop)]
    return Chosen(**roles, drop=drop, together=[name for name in chosen.together if name in free])


def _roles(
    table: Table, spec: DatasetSpec, problems: list[str]
) -> tuple[str, str | None, str | None, Roles, Types]:
    """The target, the columns of groups and of times, the other roles, and the features."""

    def column(key: str, wanted: str | int | None) -> str | None:
        with collecting(problems):
            return None if wanted is None else table.column(key, wanted)
        return None

    target = table.target if spec.target is None else column("target", spec.target)
    if spec.target is None and target is None:
        problems.append(
            "target: name the column that holds the class (--target on the command line). "
            f"The columns are {printable(', '.join(table.names[:30]))}"
            f"{', ...' if len(table.names) > 30 else '.'}"
        )
    group, time = (
        None if str(name).lower() == "none" and not table.find("none") else column(key, name)
        for key, name in (("group", spec.group), ("time", spec.time))
    )
    if spec.gap and spec.time and time is None and not problems:
        problems.append("'gap' needs 'time', the column that says when each row was.")
    dropped = {column("drop", name) for name in spec.drop}
    stated = {column("types", name): kind for name, kind in spec.types.items()}
    if target is None:
        raise InputError(*problems)
    if target in (group, time, *dropped):
        key = {group: "group", time: "time"}.get(target, "drop")
        problems.append(f"{key}: {quoted(target)} is the target. Name another column.")
    roles = find_roles(table, spec, target, problems)
    others = {target, group, time, *roles.withheld, *dropped, *table.extras}
    names = [name for name in table.names if name not in others and table.images is None]
    types = {name: stated.get(name, table.types.get(name)) for name in names}
    return target, group, time, roles, types


def _with_test_file(
    table: Table, path: str, spec: DatasetSpec, needed: list[str], conventions: Conventions
) -> Table:
    with about("test_path"):
        if table.is_test is not None:
            raise InputError("this data set has a test set of its own. Remove 'test_path'.")
        expected = table.names if table.header else ()
        test = read_table(path, spec, expected, conventions, table.pixel_ranges)
        if test.header is None and len(test.names) == len(table.names):
            test = replace(test, cells=test.cells.set_axis(table.names, axis=1))
        test = replace(test, header=tuple(test.names)).select(needed)
    return with_test_rows(replace(table, cells=table.cells[needed]), test)
