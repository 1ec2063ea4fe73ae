"""A method's result, as its parent run shows it."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from mlflow.entities import RunInfo
from mlflow.utils.mlflow_tags import MLFLOW_LOGGED_ARTIFACTS

from skewtune.comparison import score_method
from skewtune.comparison.model import HeldOutScore
from skewtune.results.entry import Entry
from skewtune.store.records import best_round
from skewtune.tracking.content import Describer, Point, as_params, digest
from skewtune.tracking.experiment import Experiment
from skewtune_trainables.decisions.metrics import OBJECTIVES, Objective

CONFIG = "config.json"
CONFUSION = "confusion_matrix.json"
LONGEST_ERROR = 2000


def result_digest(entry: Entry) -> str:
    """Changes whenever what `log_result` writes would. Scores follow from the winners."""
    if entry.error:
        return digest(entry.error)
    winners = [best for rounds in entry.rounds.values() if (best := best_round(rounds))]
    return digest([(record.attempt, trial.number) for record, trial in winners])


def log_result(experiment: Experiment, run: RunInfo, entry: Entry, describer: Describer) -> None:
    """Of a method that has ended. After an interruption it is called again, on the same run."""
    if entry.error or not entry.winner:
        experiment.log(run.run_id, tags={"error": (entry.error or "")[:LONGEST_ERROR]})
        return
    record, trial = entry.winner
    classes = entry.dataset.data_schema.classes
    names = dict(zip(describer.class_keys, classes, strict=True))
    scores = {f"best_val_{name}": value for name, value in record.validation.items()}
    scores["best_epoch"] = trial.best_epoch or 0
    tags = {
        "fold": entry.exported_search.fold,
        "trial": str(trial.number),
        "evaluation": entry.dataset.evaluation,
        **{f"class/{key}": name for key, name in names.items() if key != name},
    }
    files: dict[str, object] = {CONFIG: trial.params}
    if test := _test_score(entry):
        scores |= _test_metrics(test, describer.objective, names)
        files[CONFUSION] = {
            "columns": ["true class", *(f"predicted {name}" for name in classes)],
            "data": [[name, *row] for name, row in zip(classes, test.confusion, strict=True)],
        }
        tags[MLFLOW_LOGGED_ARTIFACTS] = json.dumps([{"path": CONFUSION, "type": "table"}])

    points = describer.curves(trial.curves, record.started_ms)
    points += [Point(key, value, record.ended_ms, 0) for key, value in scores.items()]
    experiment.log(run.run_id, as_params(trial.params), points, tags)
    with TemporaryDirectory() as folder:
        for name, content in files.items():
            Path(folder, name).write_text(json.dumps(content, indent=2))
        experiment.upload(run.artifact_uri, Path(folder))


def _test_score(entry: Entry) -> HeldOutScore | None:
    if entry.dataset.evaluation == "none":
        return None
    settings = entry.directory.manifest.settings
    splits = entry.directory.splits(entry.dataset.name)
    return score_method(
        splits.labels,
        splits.groups,
        entry.dataset.data_schema.classes,
        entry.predictions(),
        settings.objective,
        settings.seed,
    )


def _test_metrics(
    test: HeldOutScore, objective: Objective, names: dict[str, str]
) -> dict[str, float]:
    metrics = {f"test_{name}": getattr(test, name) for name in OBJECTIVES}
    for name, interval in (("gmean", test.gmean_interval), (objective, test.objective_interval)):
        metrics[f"test_{name}_low"], metrics[f"test_{name}_high"] = interval
    return metrics | {f"test_recall/{key}": test.recall[name] for key, name in names.items()}
