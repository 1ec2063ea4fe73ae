"""Reads the column that puts the rows in order of time."""

from typing import Any

import numpy as np

from skewtune.common.errors import InputError
from skewtune.data.date_columns import read_time_cells
from skewtune.data.schema import Conventions
from skewtune.data.table import Table
from skewtune.data.wording import counted, quoted
from skewtune.spec.dataset import DatasetSpec, gap_seconds
from skewtune_trainables.arrays import Ints


def rows_with_times(
    table: Table, labels: Ints, name: str, spec: DatasetSpec, conventions: Conventions
) -> Ints:
    """Or all rows, if a class would lose all of its training or test rows."""
    cells, values, _ = read_time_cells(table, name, spec, conventions)
    rows = np.flatnonzero(np.isfinite(cells.spread(values, np.nan)))
    strata = labels if table.is_test is None else 2 * labels + table.is_test
    return rows if np.isin(strata, strata[rows]).all() else np.arange(len(labels))


def read_times(
    table: Table, name: str, spec: DatasetSpec, conventions: Conventions
) -> dict[str, Any]:
    """The fields of a `Dataset` that are about time."""
    cells, values, is_date = read_time_cells(table, name, spec, conventions)
    times = cells.spread(values, np.nan) + 0.0
    if len(unknown := np.flatnonzero(~np.isfinite(times))):
        code, kind = cells.codes[unknown[0]], "date" if is_date else "number or date"
        cause = "empty" if code < 0 else f"{quoted(cells.texts[code].as_py())}, which is no {kind}"
        raise InputError(
            f"time: column {quoted(name)} has no time in {counted(len(unknown), 'row')}: in "
            f"{table.place(unknown[0])} it is {cause}. Fill in or remove such rows."
        )
    if isinstance(spec.gap, str) and not is_date:
        raise InputError(
            f"gap: column {quoted(name)} holds numbers, so give a plain number in its units. "
            "If they are dates such as 20210305, make it a 'date' under 'types'."
        )
    if is_date and spec.gap and not isinstance(spec.gap, str):
        raise InputError(f"gap: column {quoted(name)} holds dates, so give a unit, such as 7d.")
    gap = gap_seconds(spec.gap) if isinstance(spec.gap, str) else float(spec.gap)
    return {"times": times, "time_is_date": is_date, "gap": gap}
