"""Reads users' files and the built-in data sets."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from skewtune.data.builtin.catalogue import builtin_datasets as builtin_datasets
    from skewtune.data.loading import load_dataset as load_dataset
    from skewtune.data.new_rows import read_inputs as read_inputs
    from skewtune.data.new_rows import read_new_rows as read_new_rows
    from skewtune.data.starter import starter_study as starter_study
    from skewtune.data.writing import write_table as write_table

# Imported on first use: reading a stored schema should not cost an import of pandas.
_MODULES = {
    "builtin_datasets": "builtin.catalogue",
    "load_dataset": "loading",
    "read_inputs": "new_rows",
    "read_new_rows": "new_rows",
    "starter_study": "starter",
    "write_table": "writing",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
