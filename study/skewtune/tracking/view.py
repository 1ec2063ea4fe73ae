"""How MLflow first shows a study: a saved view of each data set, and the link to the first."""

import json
import re
from typing import Any

from skewtune.results.model import DatasetResult, Results
from skewtune.results.standing import counted_standings
from skewtune.store.manifest import Manifest
from skewtune.tracking.metric_keys import objective_key
from skewtune_trainables.decisions.objectives import Objective

VIEW_KEY = "skewtune"
VIEW_TAG = f"mlflow.sharedViewState.{VIEW_KEY}"
FIRST_TAGS = {
    "mlflow.experimentKind": "custom_model_development",
    "skewtune.format_version": "1",
    VIEW_TAG: "{}",
}
"""Of a new experiment, so that its link works before the study has begun."""


def runs_page(address: str, experiment_id: str) -> str:
    query = f"workflowType=machine_learning&compareRunsMode=CHART&viewStateShareKey={VIEW_KEY}"
    return f"{address}/#/experiments/{experiment_id}/runs?{query}"


def view_tags(manifest: Manifest, results: Results | None, created_ms: int) -> dict[str, str]:
    """With results the views show the methods, and until then the best configs."""
    objective, tags = Objective(manifest.settings.objective), {}
    for position, dataset in enumerate(manifest.datasets):
        view = _view(dataset.name, objective, results.dataset(dataset.name) if results else None)
        saved = {"name": dataset.name, "createdAt": created_ms, "state": json.dumps(view)}
        tags[f"{VIEW_TAG}-{position}" if position else VIEW_TAG] = json.dumps(saved)
    return tags


def _view(dataset: str, goal: Objective, result: DatasetResult | None) -> dict[str, Any]:
    objective = objective_key(goal.text)
    validation = f"best_val_{objective}"
    score = f"test_{objective}" if result and result.evaluation != "none" else validation
    pattern = re.sub(r"['\"`\\]", "_", dataset)  # A filter cannot quote these.
    return {
        "searchFilter": f"tags.role = '{'method' if result else 'config'}' "
        f"and tags.dataset {'=' if pattern == dataset else 'LIKE'} '{pattern}'",
        "orderByKey": f"metrics.`{score}`",
        "orderByAsc": goal.sign < 0,
        "selectedColumns": [
            *dict.fromkeys([f"metrics.`{score}`", f"metrics.`{validation}`"]),
            *("tags.`standing`", "params.`tau`", "params.`lr`", "params.`loss`"),
        ],
        "runsHiddenMode": "SHOW_ALL" if result else "FIRST_10_RUNS",
        "isAccordionReordered": True,
        "compareRunSections": [
            {"uuid": VIEW_KEY, "name": _heading(result), "display": True, "isReordered": True}
        ],
        "compareRunCharts": [
            {
                "uuid": metric,
                "type": "BAR" if metric == score else "LINE",
                "metricKey": metric,
                "metricSectionId": VIEW_KEY,
                "xAxisKey": "step",
                "lineSmoothness": 0,
                "displayPoints": False,
            }
            for metric in (score, f"val_{objective}", "val_loss")
        ],
    }


def _heading(result: DatasetResult | None) -> str:
    """MLflow cuts it at about 30 letters."""
    if not result or not result.selected:
        return "No method has finished" if result else "The best configs so far"
    if result.off_floor:
        return "No method reached the floor"
    if against := result.baseline:
        return f"Switch to {against.method}" if against.switch else "Keep the baseline"
    counts = counted_standings(each.from_leader for each in result.methods if each.from_leader)
    return f"{result.selected.method} leads" + (f", {counts}" if counts else "")
