"""What MLflow calls to load a logged model. Each names this module, so it can never move."""

from typing import Any

import pandas as pd

from skewtune.common.errors import InputError
from skewtune.export.loading import load_model


class _ServedModel:
    def __init__(self, folder: str) -> None:
        # Any MLflow model names code for MLflow to import, so whoever loads one trusts it.
        self._model = load_model(folder, trust_code=True)

    def predict(self, rows: Any, params: dict[str, Any] | None = None) -> pd.DataFrame:
        from mlflow.exceptions import MlflowException

        try:
            return self._model.answers(
                self._model.read(rows), (params or {}).get("prevalence") or None
            )
        except InputError as error:
            raise MlflowException.invalid_parameter_value(str(error)) from None


def _load_pyfunc(folder: str) -> _ServedModel:
    return _ServedModel(folder)
