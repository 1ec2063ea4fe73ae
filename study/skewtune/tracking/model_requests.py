"""Has MLflow hand a model the cells of a request as they were sent.

MLflow lets pandas choose one type for each column, whatever the signature says: beside a null, a
long id becomes a float and loses digits. And it takes no CSV for inputs of the type `any`. It has
no setting for either, so the functions that do this are wrapped.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import IO, Any

import mlflow.pyfunc
import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.pyfunc import scoring_server
from mlflow.types.schema import AnyType, ColSpec, Schema
from pandas.api.types import is_list_like

_inputs: list[Schema] = []
"""Of the models that are loaded. Any other model of the process is left to MLflow."""


@dataclass(frozen=True)
class Upload:
    """A request that is a file."""

    name: str
    content: bytes = field(repr=False)


def take_requests_as_sent(columns: Sequence[str]) -> None:
    if (inputs := Schema([ColSpec(AnyType(), name) for name in columns])) not in _inputs:
        _inputs.append(inputs)
    _wrap_mlflow()


@cache
def _wrap_mlflow() -> None:
    server: Any = scoring_server
    pyfunc: Any = mlflow.pyfunc
    parse_json, parse_csv = server.infer_and_parse_data, server.parse_csv_input
    enforce: Callable[..., Any] = pyfunc._enforce_schema

    def json_rows(data: dict[str, Any], schema: Schema | None = None) -> Any:
        if schema not in _inputs or len(data) != 1:
            return parse_json(data, schema)
        ((form, rows),) = data.items()
        return _frame(rows, is_split=form == scoring_server.DF_SPLIT)

    def csv_rows(csv_input: str | IO[str], schema: Schema | None = None) -> Any:
        if schema is not None and schema not in _inputs:
            return parse_csv(csv_input, schema)
        if isinstance(csv_input, str):  # The file that `mlflow models predict` was given.
            return Upload("request.csv", Path(csv_input).read_bytes())
        return Upload("request.csv", csv_input.read().encode())

    def checked_rows(rows: Any, schema: Schema, *others: Any, **named: Any) -> Any:
        if schema in _inputs and isinstance(rows, pd.DataFrame | Upload):
            return rows
        if schema in _inputs and isinstance(rows, dict | list):
            return _frame(rows)
        return enforce(rows, schema, *others, **named)

    server.infer_and_parse_data, server.parse_csv_input = json_rows, csv_rows
    server.parse_parquet_input = lambda parquet_input: Upload("request.pq", parquet_input.read())
    pyfunc._enforce_schema = checked_rows


def _frame(rows: Any, is_split: bool = False) -> pd.DataFrame:
    """Of records, of columns, of one record, or of a lone column's cells."""
    try:
        if is_split:
            return pd.DataFrame(rows["data"], columns=rows.get("columns"), dtype=object)
        is_record = isinstance(rows, dict) and not any(map(is_list_like, rows.values()))
        return pd.DataFrame([rows] if is_record or not is_list_like(rows) else rows, dtype=object)
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        message = f"The request holds no table: {error!r}"
        raise MlflowException.invalid_parameter_value(message) from None
