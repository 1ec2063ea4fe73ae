"""What `skewtune explain` does: which columns and which settings mattered to a winner."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from skewtune.common.errors import InputError
from skewtune.data import load_dataset
from skewtune.export.loading import restore_model
from skewtune.export.winner import Winner, finished_winners
from skewtune.report.searches import Searched
from skewtune.results.importance import leaking_columns, measure_importance, stored_importance
from skewtune.spec.dataset import DatasetSpec
from skewtune.store.directory import StudyDirectory
from skewtune.store.files import FORMAT_VERSION
from skewtune.store.records import ColumnImportance, Importance
from skewtune.store.watcher import Announce, quietly
from skewtune_trainables.own_code import importable


class SettingImportance(BaseModel, frozen=True):
    setting: str
    share: float
    """Of the variance in the validation score."""


class Explanation(BaseModel, frozen=True):
    name: str
    method: str
    auc: float
    """On the same rows, with nothing shuffled."""
    importance: tuple[ColumnImportance, ...]
    settings: tuple[SettingImportance, ...]


class Explained(BaseModel, frozen=True):
    format_version: int = FORMAT_VERSION
    datasets: tuple[Explanation, ...]


def explain_study(
    directory: Path,
    method: str | None = None,
    trust_code: bool = False,
    announce: Announce = quietly,
) -> Explained:
    winners = finished_winners(StudyDirectory(directory), method).values()
    return Explained(datasets=[_explanation(w, trust_code, announce) for w in winners if w])


def importance_of(
    winner: Winner, trust_code: bool, rows: Any = None, announce: Announce = quietly
) -> Importance:
    """As the run stored it. Where it did not, the data is read again."""
    entry, plan = winner.entry, winner.plan
    if stored := stored_importance(entry):
        return stored
    lacking = f"{plan.name}: the study has not stored which columns matter to {entry.method.name}"
    in_memory = not plan.source.keys() & {"builtin", "path", "dataset"}
    if in_memory and rows is None:
        raise InputError(
            f"{lacking}. Pass the data in Python: results.plot('importance', data=...)."
        )
    source = plan.source | ({"data": rows} if in_memory else {})
    try:
        schema = plan.data_schema
        with importable(Path.cwd()):
            data = load_dataset(DatasetSpec(**source), schema.conventions, schema.encoder)
    except InputError as error:
        raise InputError(f"{lacking}, so it needs the data.", *error.problems) from None
    if data.fingerprint != plan.fingerprint:
        raise InputError(
            f"{lacking}, and its data has changed since. Restore the data, or run a new study."
        )
    model = restore_model(winner.saved_model, trust_code, Path.cwd()).model
    importance = measure_importance(entry, data, model, leaking_columns(data), announce)
    assert importance
    with suppress(OSError):  # A directory that can only be read is explained too.
        entry.directory.write_importance(plan.name, entry.method.name, importance)
    return importance


def _explanation(winner: Winner, trust_code: bool, announce: Announce) -> Explanation:
    importance = importance_of(winner, trust_code, announce=announce)
    searched = Searched.of(winner.entry)
    settings = [
        SettingImportance(setting=key, share=share)
        for key in searched.domains
        if (share := searched.share(key)) is not None
    ]
    return Explanation(
        name=winner.dataset.name,
        method=winner.method.name,
        auc=importance.auc,
        importance=importance.columns,
        settings=sorted(settings, key=lambda each: -each.share),
    )
