"""What MLflow calls to load a logged model. Each names this module, so it can never move."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from mlflow.exceptions import MlflowException

from skewtune.common.errors import InputError
from skewtune.data.new_rows import NewRows
from skewtune.data.table import loose_name
from skewtune.export.loading import load_model
from skewtune.tracking.model_requests import Upload, take_requests_as_sent

DAY_MILLISECONDS = 86_400_000
LEAST_MILLISECONDS = 10**10
"""A smaller number of them is a time within four months of 1970, and more likely seconds."""


class _ServedModel:
    def __init__(self, folder: str) -> None:
        # Any MLflow model names code for MLflow to import, so whoever loads one trusts it.
        self._model = load_model(folder, trust_code=True)
        if not self._model.schema.image_shape:
            take_requests_as_sent(self._model.columns)

    def predict(self, rows: Any, params: dict[str, Any] | None = None) -> pd.DataFrame:
        try:
            return self._model.answers(self._read(rows), (params or {}).get("prevalence") or None)
        except InputError as error:
            raise MlflowException.invalid_parameter_value(str(error)) from None

    def _read(self, rows: Any) -> NewRows:
        if isinstance(rows, Upload):
            with TemporaryDirectory() as scratch:
                (path := Path(scratch, rows.name)).write_bytes(rows.content)
                return self._model.read(path)
        if isinstance(rows, pd.DataFrame):
            dates = {loose_name(c.name) for c in self._model.schema.columns if c.type == "date"}
            rows = rows.copy(deep=False)
            for position, name in enumerate(rows.columns):
                if loose_name(str(name)) in dates and rows.dtypes.iloc[position].kind in "iufO":
                    cells = [_as_date(cell) for cell in rows.iloc[:, position].tolist()]
                    rows.isetitem(position, pd.array(cells, dtype=object))
        return self._model.read(rows)


def _as_date(cell: Any) -> Any:
    """pandas writes a date into JSON as its milliseconds since 1970."""
    if not (isinstance(cell, int | float) and abs(cell) < 10**15):
        return cell
    is_time = abs(cell) >= LEAST_MILLISECONDS or cell % DAY_MILLISECONDS == 0
    return str(np.datetime64(round(cell), "ms")) if is_time else cell


def _load_pyfunc(folder: str) -> _ServedModel:
    return _ServedModel(folder)
