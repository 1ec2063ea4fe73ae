"""A model's registered version, with the operating point and the scores that tell it apart."""

from mlflow import MlflowClient
from mlflow.entities import LoggedModel

from skewtune.export.winner import Winner
from skewtune.results.wording import ScoreFormat
from skewtune.tracking.descriptions import description, should_replace
from skewtune.tracking.experiment import unless_it_exists
from skewtune.tracking.internals import process_wide
from skewtune.tracking.metric_keys import objective_key
from skewtune.tracking.provenance import LONGEST_TAG, provenance_tags


def register_model(client: MlflowClient, name: str, model: LoggedModel, winner: Winner) -> str:
    """Returns its URI. A model that has a version under this name keeps it, with today's scores."""
    with unless_it_exists():
        client.create_registered_model(name)
    run_id, source = model.source_run_id, f"models:/{model.model_id}"
    tags, text = _tags(winner), _description(winner)
    versions = client.search_model_versions(f"run_id = '{run_id}'")
    found = next((each for each in versions if (each.name, each.source) == (name, source)), None)
    if found is None:
        with process_wide(client.tracking_uri):
            found = client.create_model_version(
                name, source, run_id, tags, description=text, model_id=model.model_id
            )
    else:
        for key, value in tags.items() - found.tags.items():
            client.set_model_version_tag(name, found.version, key, value)
        if should_replace(found.description, text):
            client.update_model_version(name, found.version, text)
    return f"models:/{name}/{found.version}"


def _tags(winner: Winner) -> dict[str, str]:
    goal, promise = winner.entry.objective, winner.contents.promise
    positive, share = goal.classes[goal.positive], ScoreFormat()
    of_study = provenance_tags(winner.manifest, winner.plan)
    tags = {key: of_study.get(key) for key in ("data_fingerprint", "skewtune_version")}
    tags |= {
        "dataset": winner.dataset.name,
        "method": winner.method.name,
        "objective": goal.text,
        "positive": positive,
        "confidence": f"{goal.confidence:g}" if goal.confidence else None,
        "threshold": None if promise.threshold is None else f"{promise.threshold:.4g}",
    }
    if test := promise.test:
        number = ScoreFormat.of(goal.text, [test.objective])
        tags[f"test_{objective_key(goal.text)}"] = number(test.objective)
        tags["test_recall"] = share(test.recall[positive])
        tags["test_precision"] = share(test.precision[positive])
    return {key: value[:LONGEST_TAG] for key, value in tags.items() if value}


def _description(winner: Winner) -> str:
    """MLflow's list of versions shows only its first words."""
    goal, promise = winner.entry.objective, winner.contents.promise
    positive, share = goal.classes[goal.positive], ScoreFormat()
    scores = ["The study had no test rows."]
    if test := promise.test:
        number = ScoreFormat.of(goal.text, [test.objective])
        scores = [
            f"Its test {goal.title} is {number(test.objective)} "
            f"(95 % interval {number.span(test.objective_interval)}).",
            f"For {positive!r}, its recall is {share(test.recall[positive])} "
            f"and its precision {share(test.precision[positive])}.",
        ]
        if promise.corrected is not None:
            scores.append(
                f"It was picked on those rows, so expect its {goal.title} on new rows to be about "
                f"{number(promise.corrected)}."
            )
    origin = f"It is {winner.method.name} on {winner.dataset.name}, for the objective {goal.text}."
    warning = f"Warning: {winner.shortfall}" if winner.shortfall else ""
    return description([warning, f"{_operating_point(winner)} {origin}", " ".join(scores)])


def _operating_point(winner: Winner) -> str:
    goal, threshold = winner.entry.objective, winner.contents.promise.threshold
    positive = goal.classes[goal.positive]
    if threshold is not None:
        return f"Threshold {threshold:.4g}: it flags {positive!r} above that probability."
    if not winner.method.operating_point:
        return "No threshold: it predicts the class with the highest score."
    if goal.row_costs:
        return f"A threshold for each row: it flags {positive!r} where a miss would cost more."
    return f"No single threshold: it predicts the class that is best for the {goal.title}."
