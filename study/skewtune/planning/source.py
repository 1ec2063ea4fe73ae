"""From what a user names (a study file, a data file, a built-in, a dict, data) to a study."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from skewtune.common.errors import InputError
from skewtune.common.paths import user_path
from skewtune.spec.dataset import DatasetSpec
from skewtune.spec.method import MethodSpec, entry_names, has_sweep
from skewtune.spec.study import StudySpec
from skewtune.spec.validation import validated
from skewtune.spec.yaml_file import read_yaml
from skewtune_trainables.own_code import importable

if TYPE_CHECKING:
    from narwhals.typing import IntoFrame
    from torch.utils.data import Dataset

StudySource: TypeAlias = (
    "StudySpec | Mapping[str, Any] | str | os.PathLike[str] | IntoFrame | tuple[Any, Any] "
    "| Dataset[Any] | Callable[[], Any]"
)

BUILTIN_PREFIX = "builtin:"
STUDY_SUFFIXES = (".yaml", ".yml", ".json")
DATASET_KEYS = DatasetSpec.model_fields.keys() - StudySpec.model_fields.keys()
"""As overrides, these go to every data set."""


def read_study(source: StudySource, target: str | int | None = None, **overrides: Any) -> StudySpec:
    """With absolute paths. Overrides are the study file's keys; None is not given."""
    content, folder, file_name = _content(source, target)
    for_each = {key: v for key in DATASET_KEYS if (v := overrides.pop(key, None)) is not None}
    if for_each and isinstance(entries := content.get("datasets"), list | tuple):
        content["datasets"] = [
            dict(entry) | for_each if isinstance(entry, dict | DatasetSpec) else entry
            for entry in entries
        ]
    if isinstance(chosen := overrides.get("methods"), list | tuple):
        overrides["methods"] = _with_own_entries(chosen, content.get("methods"))
    content |= {key: value for key, value in overrides.items() if value is not None}
    try:
        spec = validated(StudySpec, content, file_name).located_in(folder)
    except InputError as error:
        raise InputError(*error.problems, *_data_problems(content, folder)) from None
    first = spec.datasets[0].planned.folder
    is_elsewhere = first and os.access(first, os.X_OK) and _holds_results_alone(folder)
    return spec.located_in(Path(first)) if first and is_elsewhere else spec


def _holds_results_alone(folder: Path) -> bool:
    """Whether it is a study directory or an export, into which no module was put."""
    is_written = any((folder / name).is_file() for name in ("study.json", "config.json"))
    return is_written and not [*folder.glob("*.py"), *folder.glob("*/__init__.py")]


def _content(source: StudySource, target: str | int | None) -> tuple[dict[str, Any], Path, str]:
    if isinstance(source, StudySpec):
        _refuse_target(target)
        stated = {key: getattr(source, key) for key in source.model_fields_set}
        return stated, source.folder or Path.cwd(), ""
    if isinstance(source, Mapping):
        _refuse_target(target)
        return dict(source), Path.cwd(), ""
    if dataset := _lone_dataset(source):
        if "builtin" in dataset and target is not None:
            raise InputError("A built-in data set has its own target. Leave --target out.")
        return {"datasets": [{**dataset, "target": target}]}, Path.cwd(), ""
    path = user_path(str(source))
    if target is not None and path.suffix.lower() == ".json":
        raise InputError(f"{path}: a .json file is read as a study file. Save data as CSV.")
    _refuse_target(target)
    content = read_yaml(path)
    if not isinstance(content, dict):
        raise InputError(f"{path} is not a study file: it should have keys, such as 'datasets'.")
    return {**content, "name": content.get("name", path.stem)}, path.resolve().parent, path.name


def _lone_dataset(source: StudySource) -> dict[str, Any] | None:
    """None for a study file."""
    parts = source if isinstance(source, tuple) and source else (source,)
    if callable(source) or all(map(_is_torch_dataset, parts)):
        return {"dataset": source}
    if isinstance(source, tuple) or hasattr(type(source), "columns"):
        return {"data": source}
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            "A study is a path, a dict, a StudySpec, a DataFrame, a pair (X, y) or a Dataset, "
            f"not a {type(source).__name__}."
        )
    named = os.fspath(source)
    if named.startswith(BUILTIN_PREFIX):
        return {"builtin": named.removeprefix(BUILTIN_PREFIX)}
    if named.lower().endswith(STUDY_SUFFIXES):
        return None
    if os.access(Path(named, "study.json"), os.F_OK):
        own = Path(named, "study.yaml")
        raise InputError(
            f"{named} is a study directory. To resume it, run {own} with --out {named}."
        )
    return {"path": named}


def _is_torch_dataset(thing: object) -> bool:
    return any(each.__module__ == "torch.utils.data.dataset" for each in type(thing).__mro__)


def _refuse_target(target: str | int | None) -> None:
    if target is not None:
        raise InputError("A target goes with a data file. In a study, each data set names its own.")


def _with_own_entries(chosen: list[Any] | tuple[Any, ...], listed: Any) -> list[Any]:
    """A name that the study file defines stands for that entry, with its params.

    The name of a sweep stands for all of its entries.
    """
    by_name: dict[str, list[Any]] = {}
    for entry in listed if isinstance(listed, list | tuple) else ():
        if isinstance(entry, dict | MethodSpec):
            for own_name in entry_names(entry):
                by_name.setdefault(own_name, []).append(dict(entry))
        elif isinstance(entry, str) and ":" not in entry:
            by_name.setdefault(entry, []).append(entry)
        if has_sweep(entry):
            with suppress(ValueError):
                by_name |= {own.label: [own] for own in MethodSpec.model_validate(entry).entries()}
    named = (by_name.get(name, [name]) if isinstance(name, str) else [name] for name in chosen)
    return [entry for entries in named for entry in entries]


def _data_problems(content: dict[str, Any], folder: Path) -> list[str]:
    """So that one attempt shows what is wrong with the keys and with the data."""
    from skewtune.data import load_dataset

    problems: list[str] = []
    entries = content.get("datasets")
    for entry in entries if isinstance(entries, list | tuple) else ():
        if isinstance(entry, dict):
            entry = {k: v for k, v in entry.items() if k != "params"}
        try:
            spec = validated(DatasetSpec, entry).entries()[0]
        except (InputError, ValueError):
            continue
        try:
            with importable(folder):
                load_dataset(spec.located_in(folder))
        except InputError as error:
            problems += error.problems
    return problems
