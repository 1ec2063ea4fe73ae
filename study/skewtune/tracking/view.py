"""How MLflow's table of runs first shows a study: a saved view, and the link that opens it."""

import json

VIEW_KEY = "skewtune"

# The table loads a hundred runs at a time. Only parents have a test score, so they come first.
_VIEW = {
    "orderByKey": "metrics.`test_gmean`",
    "orderByAsc": False,
    "selectedColumns": [
        "metrics.`test_gmean`",
        "metrics.`best_val_gmean`",
        "params.`tau`",
        "params.`lr`",
        "params.`loss`",
    ],
}

VIEW_TAGS = {
    "mlflow.experimentKind": "custom_model_development",
    f"mlflow.sharedViewState.{VIEW_KEY}": json.dumps(_VIEW),
}
"""For the experiment."""


def runs_page(address: str, experiment_id: str) -> str:
    query = f"workflowType=machine_learning&viewStateShareKey={VIEW_KEY}"
    return f"{address}/#/experiments/{experiment_id}/runs?{query}"
