"""What `skewtune export` does: a study's winners go to a folder, to MLflow, or to Optuna."""

import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from pydantic import BaseModel

from skewtune.common.paths import user_path
from skewtune.export.winner import Winner, finished_winners
from skewtune.results.model import Point
from skewtune.results.scores import HeldOutScore
from skewtune.results.wording import in_rows
from skewtune.store.destinations import check_destination
from skewtune.store.directory import StudyDirectory
from skewtune.store.files import FORMAT_VERSION
from skewtune.tracking.syncing import check_model_name, register_winners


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
    shortfalls: tuple[str, ...]
    """A sentence for each data set whose floor was not reached. The notes start with them too."""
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
    winners = [w.moved_to(objective, positive, confidence) for w in found.values() if w]
    folders: dict[str, str] = {}
    model_uris: dict[str, str] = {}
    notes: list[str] = []
    if register is not None:
        check_model_name(register)
    if optuna is not None and (optuna.startswith("sqlite") or "://" not in optuna):
        # The file of a SQLite URL may be a URI in its turn.
        file = re.sub(r"^sqlite(\+\w+)?:///(file:)?([^?]*).*", lambda url: unquote(url[3]), optuna)
        check_destination(user_path(file), [study.path], "--optuna")
    if to is not None:
        from skewtune.export.writing import write_exports

        folders, notes = write_exports(winners, to, trust_code)
    if register is not None:
        model_uris, warning = register_winners(study, winners, register)
        notes += filter(None, [warning])
    if optuna is not None:
        from skewtune.tracking.optuna_storage import write_optuna_storage

        optuna = write_optuna_storage(study, optuna)
    notes += filter(None, map(_unbeaten_baseline, winners))
    shortfalls = tuple(f"{w.dataset.name}: {w.shortfall}" for w in winners if w.shortfall)
    return Exported(
        shortfalls=shortfalls,
        datasets=tuple(
            ExportedDataset(
                name=winner.dataset.name,
                method=winner.method.name,
                best_params=winner.config.params,
                objective=winner.entry.objective.text,
                operating_point=winner.method.operating_point,
                test=(test := winner.method.test),
                summary=test and in_rows(test, winner.entry.objective, winner.method.flagged_share),
                folder=folders.get(winner.dataset.name),
                model_uri=model_uris.get(winner.dataset.name),
            )
            for winner in winners
        ),
        unfinished=tuple(name for name, winner in found.items() if not winner),
        tracking_uri=study.tracking_uri,
        optuna_storage=optuna,
        notes=(*shortfalls, *notes),
    )


def _unbeaten_baseline(winner: Winner) -> str | None:
    """By the study's own objective."""
    dataset, against = winner.dataset, winner.dataset.baseline
    if not against or against.switch:
        return None
    leads = dataset.methods[0].name == against.method
    why = f"the lead of {against.method} may be luck" if leads else "it leads every method"
    why = "no method keeps to the floor" if dataset.best_trained.off_floor else why
    return f"{dataset.name}: the baseline {against.column!r} was not beaten: {why}."
