"""What `skewtune export` does: a study's winners go to a folder, to MLflow, or to Optuna."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel

from skewtune.common.errors import InputError
from skewtune.data.wording import about
from skewtune.export.config import ExportedConfig
from skewtune.export.winner import Winner, find_winners
from skewtune.results.build import load_results
from skewtune.results.model import Point, Results
from skewtune.results.scores import HeldOutScore
from skewtune.results.wording import in_rows
from skewtune.spec.settings import objective_for
from skewtune.spec.validation import validated
from skewtune.store.directory import StudyDirectory
from skewtune.store.files import FORMAT_VERSION
from skewtune.tracking.syncing import check_model_name, register_winners
from skewtune_trainables.decisions.objectives import OBJECTIVES, Objective


class ExportedDataset(BaseModel, frozen=True):
    name: str
    method: str
    best_params: dict[str, object]
    objective: str
    operating_point: Point | None
    test: HeldOutScore | None
    """At that operating point."""
    summary: str | None
    folder: str | None
    model_uri: str | None


class Exported(BaseModel, frozen=True):
    format_version: int = FORMAT_VERSION
    datasets: tuple[ExportedDataset, ...]
    unfinished: tuple[str, ...]
    """Data sets that have nothing to export."""
    tracking_uri: str
    optuna_storage: str | None
    notes: tuple[str, ...]


def export_study(
    directory: Path,
    to: Path | None = None,
    *,
    method: str | None = None,
    register: str | None = None,
    optuna: str | None = None,
    trust_code: bool = False,
    dataset: str | None = None,
    objective: Any = None,
    positive: Any = None,
    confidence: float | None = None,
) -> Exported:
    study = StudyDirectory(directory)
    wants_models = to is not None or register is not None
    found = finished_winners(study, method, dataset) if wants_models else {}
    winners = [moved(w, objective, positive, confidence) for w in found.values() if w]
    folders: dict[str, str] = {}
    model_uris: dict[str, str] = {}
    notes: list[str] = []
    if register is not None:
        check_model_name(register)
    if to is not None:
        from skewtune.export.writing import write_exports

        folders, notes = write_exports(winners, to, trust_code)
    if register is not None:
        model_uris, warning = register_winners(study, winners, register)
        notes += filter(None, [warning])
    if optuna is not None:
        from skewtune.tracking.optuna_storage import write_optuna_storage

        optuna = write_optuna_storage(study, optuna)
    return Exported(
        datasets=tuple(
            ExportedDataset(
                name=winner.dataset.name,
                method=winner.method.name,
                best_params=winner.config.params,
                objective=winner.entry.objective.text,
                operating_point=winner.method.operating_point,
                test=(test := winner.method.test),
                summary=test and in_rows(test, winner.entry.objective),
                folder=folders.get(winner.dataset.name),
                model_uri=model_uris.get(winner.dataset.name),
            )
            for winner in winners
        ),
        unfinished=tuple(name for name, winner in found.items() if not winner),
        tracking_uri=study.tracking_uri,
        optuna_storage=optuna,
        notes=tuple(notes),
    )


def moved(winner: Winner, objective: Any, positive: Any, confidence: float | None) -> Winner:
    """What is not given stays as in the study. So does its confidence, if there is a floor."""
    given = {"objective": objective, "positive": positive, "confidence": confidence}
    if not (given := {key: value for key, value in given.items() if value is not None}):
        return winner
    own = winner.config.model_dump(include={"objective", "positive", "confidence"})
    wanted = validated(ExportedConfig, own | given)
    confidence = confidence or (wanted.confidence if Objective(wanted.objective).floor else None)
    with about(winner.dataset.name):
        goal = objective_for(
            wanted.objective, winner.plan.class_counts, wanted.positive, confidence
        )
    if not goal.definition.place and goal.text != winner.config.objective:
        placing = ", ".join(name for name, each in OBJECTIVES.items() if each.place)
        raise InputError(
            f"objective: '{goal.text}' places no operating point. These do: {placing}."
        )
    return winner.moved_to(goal)


def finished_winners(
    study: StudyDirectory,
    method: str | None,
    dataset: str | None = None,
    results: Results | None = None,
) -> dict[str, Winner | None]:
    results = results or load_results(study)
    found = find_winners(study, results, method)
    if dataset is not None:
        found = {dataset: found[results.dataset(dataset).name]}
    if not any(found.values()):
        subject = f"'{method}' has not" if method else "no method has"
        raise InputError(
            f"There is nothing to export: {subject} finished. `skewtune results` shows why, "
            "and running the study again goes on with it."
        )
    return found
