"""Copies a study's searches into an Optuna storage, for optuna-dashboard and Optuna's plots."""

from datetime import datetime
from pathlib import Path

import optuna
from optuna.exceptions import OptunaError
from optuna.trial import FrozenTrial, TrialState
from sqlalchemy import URL
from sqlalchemy.exc import SQLAlchemyError

from skewtune.common.credentials import without_credentials
from skewtune.common.errors import InputError
from skewtune.common.paths import user_path
from skewtune.running.proposals import Observation, Proposer
from skewtune.store.directory import StudyDirectory
from skewtune.store.manifest import Search
from skewtune_trainables.decisions.objectives import Objective
from skewtune_trainables.methods import SETTINGS
from skewtune_trainables.round.records import RoundRecord, TrialRecord

NUMBER = "trial"
"""The attribute that holds a trial's number in its search."""


def write_optuna_storage(directory: StudyDirectory, target: str) -> str:
    """To a SQLite file or a database URL, which it returns with no credentials.

    Each search is one Optuna study. Trials that the storage has already are left as they are.
    """
    url = target if "://" in target else _sqlite_url(user_path(target).resolve())
    try:
        storage = optuna.storages.RDBStorage(url)
        try:
            for dataset, method in directory.manifest.entries():
                splits = directory.splits(dataset.name)
                for search in dataset.searches(method.name):
                    proposer = Proposer(method.space, SETTINGS, splits.class_counts(search.fold))
                    _write_search(storage, directory, search, proposer)
        finally:
            storage.engine.dispose()
    except (SQLAlchemyError, OptunaError, ImportError, RuntimeError, ValueError) as error:
        cause = str(error.__cause__ or error).partition("\n")[0]
        message = f"Cannot write an Optuna storage to {target}: {cause}"
        raise InputError(without_credentials(message)) from None
    return without_credentials(url)


def _sqlite_url(path: Path) -> str:
    path.parent.mkdir(parents=True, exist_ok=True)
    return URL.create("sqlite", database=str(path)).render_as_string()


def _write_search(
    storage: optuna.storages.RDBStorage,
    directory: StudyDirectory,
    search: Search,
    proposer: Proposer,
) -> None:
    if not (records := directory.rounds(search)):
        return
    manifest = directory.manifest
    study = optuna.create_study(
        storage=storage,
        study_name=" / ".join((manifest.id, *search)),
        direction="maximize",
        load_if_exists=True,
    )
    present = {trial.user_attrs.get(NUMBER) for trial in study.get_trials(deepcopy=False)}
    if not present:
        by_loss = any(trial.curves.val_log_loss for record in records for trial in record.trials)
        ranked_by = Objective("log_loss" if by_loss else manifest.settings.objective)
        study.set_user_attr(
            "objective", f"{'minus ' * (ranked_by.sign < 0)}validation {ranked_by.text}"
        )
    study.add_trials(
        _as_optuna_trial(proposer, record, trial)
        for record in records
        for trial in record.trials
        if trial.number not in present
    )


def _as_optuna_trial(proposer: Proposer, record: RoundRecord, trial: TrialRecord) -> FrozenTrial:
    frozen = proposer.as_optuna_trial(Observation.of(trial))
    if trial.state == "diverged":
        # TPE is given a bad value to steer away from, which would squash every plot.
        frozen.state, frozen.value = TrialState.FAIL, None
    frozen.datetime_start = datetime.fromtimestamp(record.started_ms / 1000)
    frozen.datetime_complete = datetime.fromtimestamp(record.ended_ms / 1000)
    frozen.user_attrs = {NUMBER: trial.number, "best_epoch": trial.best_epoch}
    return frozen
