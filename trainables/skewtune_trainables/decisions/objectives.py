"""What a search can maximise."""

TITLES = {
    "gmean": "G-mean",
    "balanced_accuracy": "balanced accuracy",
    "f1": "F1",
    "auc": "AUC",
    "average_precision": "average precision",
    "min_recall": "lowest recall",
}


def objective_title(name: str) -> str:
    """As a sentence names it. A user's `module:function` goes by its function."""
    return TITLES.get(name, name.rpartition(":")[2])
