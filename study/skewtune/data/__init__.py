"""Reads users' files and the built-in data sets."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from skewtune.data.builtin.catalogue import BuiltinDataset, builtin_datasets
    from skewtune.data.loading import load_dataset, read_inputs
    from skewtune.data.new_rows import NewRows, read_new_rows
    from skewtune.data.starter import starter_study
    from skewtune.data.writing import write_table

__all__ = [
    "BuiltinDataset",
    "NewRows",
    "builtin_datasets",
    "load_dataset",
    "read_inputs",
    "read_new_rows",
    "starter_study",
    "write_table",
]

# Imported on first use: reading a stored schema should not cost an import of pandas.
_HOMES = {
    "BuiltinDataset": "builtin.catalogue",
    "NewRows": "new_rows",
    "builtin_datasets": "builtin.catalogue",
    "load_dataset": "loading",
    "read_inputs": "loading",
    "read_new_rows": "new_rows",
    "starter_study": "starter",
    "write_table": "writing",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
