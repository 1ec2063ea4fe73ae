"""Later rows as an exported model reads them, with their labels, groups, times and other roles."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from skewtune.common.errors import InputError
from skewtune.data.cells import Cells
from skewtune.data.known_labels import known_labels, target_column
from skewtune.data.new_rows import NewRows
from skewtune.data.profile import Sample
from skewtune.data.role_columns import read_roles
from skewtune.data.role_values import RoleValues, Subgroups
from skewtune.data.schema import Schema
from skewtune.data.table import Table
from skewtune.data.times import read_times
from skewtune.data.wording import collecting, counted, listed, quoted
from skewtune.export.folder import Contents
from skewtune.export.promise import RowKeys, period_of
from skewtune.spec.dataset import DatasetSpec, ReadOptions
from skewtune.store.splits import Times
from skewtune_trainables.arrays import Ints
from skewtune_trainables.predictors.decided import Decided
from skewtune_trainables.rows import UNSEEN_CATEGORY, Features, Rows


class Model(Protocol):
    """An `ExportedModel`."""

    contents: Contents
    decided: Decided
    schema: Schema
    classes: tuple[str, ...]
    trusts_code: bool
    folder: Path | None

    def read(self, rows: Any, **reading: Any) -> NewRows: ...


@dataclass(frozen=True)
class LaterRows:
    rows: Rows[Features]
    """A row with no label, or one of no known class, has a negative one."""
    schema: Schema
    roles: RoleValues
    times: Times | None
    has_groups: bool
    """Whether a column named them. Else equal rows are one group."""
    notes: tuple[str, ...]

    @cached_property
    def sample(self) -> Sample:
        return Sample.of(self.rows, self.schema, self.has_groups)

    @property
    def period(self) -> tuple[str, str] | None:
        return period_of(self.times)

    @cached_property
    def labelled(self) -> "LaterRows":
        kept, roles = np.flatnonzero(self.rows.labels >= 0), self.roles
        if len(kept) == len(self.rows):
            return self
        own = RoleValues(
            baseline=None if roles.baseline is None else roles.baseline[kept],
            subgroups={n: Subgroups(s.values, s.codes[kept]) for n, s in roles.subgroups.items()},
        )
        times = self.times and replace(self.times, values=self.times.values[kept])
        return replace(self, rows=self.rows[kept], roles=own, times=times)


def read_later_rows(
    model: Model, source: Any, target: str | int | None = None, **reading: Any
) -> LaterRows:
    new, schema, keys = model.read(source, **reading), model.schema, model.contents.row_keys
    if not len(kept := _filled_rows(new.source)):
        raise InputError("There are no rows to evaluate.")
    table, options, notes = new.source.take(kept), new.options, list(new.notes)
    features = new.features if len(kept) == len(new.features) else new.features[kept]
    labels = _labels(table, target_column(table, schema, target), schema, options, notes)
    roles = _roles(table, schema, options, notes)
    times = _times(table, keys, schema, options, notes)
    rows = Rows(features, labels, roles.weights, roles.costs, times=times.values if times else None)
    if group := keys.group and table.find(keys.group):
        cells = Cells(table.cells[group], options, schema.conventions.strips_quotes)
        groups = np.where(cells.codes < 0, len(cells.texts) + np.arange(len(rows)), cells.codes)
    elif schema.image_shape or times:
        groups = np.arange(len(rows))
    else:
        groups = Sample(rows, schema, len(rows), has_groups=False).cases
    if keys.group and not group:
        notes.append(
            f"There is no column {quoted(keys.group)}, so rows count as independent. If they come "
            "in groups, the intervals are too narrow."
        )
    return LaterRows(replace(rows, groups=groups), schema, roles, times, bool(group), tuple(notes))


def _filled_rows(table: Table) -> Ints:
    """All but the empty ones, and a row of totals."""
    empty = np.arange(len(table.cells) if table.images is None else 0)
    for name in table.names:
        cells = table.cells[name].iloc[empty]
        empty = empty[(cells.isna() | cells.isin([""])).to_numpy(bool)]
    is_kept = np.asarray(table.cells.index != table.totals_row)
    is_kept[empty] = False
    return np.flatnonzero(is_kept)


def _labels(
    table: Table, target: str | None, schema: Schema, options: ReadOptions, notes: list[str]
) -> Ints:
    if target is None:
        notes.append(
            f"There is no column {quoted(schema.target)}, so there are no scores. If the labels "
            "have another name, give --target."
        )
        return np.full(len(table.cells), -1)
    labels, others = known_labels(table, target, schema, options, notes)
    if others and labels.max() < 0:
        raise InputError(
            f"Column {quoted(target)} has {listed(others)}, but the model's classes are "
            f"{listed(schema.classes)}. Spell the labels like the model's classes."
        )
    strangers = int((labels == UNSEEN_CATEGORY).sum())
    if others:
        notes.append(
            f"The scores leave out {counted(strangers, 'row')} of a class that the model does not "
            f"know: {listed(others)}."
        )
    if unlabelled := int((labels < 0).sum()) - strangers:
        notes.append(
            f"The scores leave out {counted(unlabelled, 'row')} with no label. The scores are "
            "biased if some rows get their labels sooner, such as the flagged ones."
            if labels.max() >= 0
            else f"Column {quoted(target)} is empty, so there are no scores."
        )
    return labels


def _roles(table: Table, schema: Schema, options: ReadOptions, notes: list[str]) -> RoleValues:
    """Wrong weights and costs are refused. The other roles only add to the scores."""
    roles, problems = read_roles(table, schema, options, ("weight", "costs")), list[str]()
    if roles.weights is not None and not roles.weights.any():
        raise InputError("weight: every row has the weight 0.")
    if schema.roles.weight and roles.weights is None:
        notes.append(
            f"There is no column {quoted(schema.roles.weight)}, so every row has the same weight."
        )
    for role in ("baseline", "subgroups"):
        with collecting(problems):
            found = read_roles(table, schema, options, [role])
            roles = replace(roles, **{role: getattr(found, role)})
    notes += [f"Left out the {problem}" for problem in problems]
    return roles


def _times(
    table: Table, keys: RowKeys, schema: Schema, options: ReadOptions, notes: list[str]
) -> Times | None:
    if not (name := keys.time and table.find(keys.time)):
        return None
    day_first = keys.day_first if options.day_first is None else options.day_first
    known: dict[str, Any] = dict(options) | dict(keys) | {"day_first": day_first}
    try:
        read = read_times(table, name, DatasetSpec.model_construct(**known), schema.conventions)
    except InputError as error:
        notes.append(f"The rows' times were not used: {error}")
        return None
    return Times(read["times"], read["time_is_date"])
