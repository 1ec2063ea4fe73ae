"""Small tables, and studies of them that take about a second."""

import numpy as np
import pandas as pd

QUICK = {"hidden": [8], "epochs": 6, "batch_size": 32}


def toy_table(counts=(90, 30), names=("common", "rare", "rarer"), signal=1.5, seed=0):
    rng = np.random.default_rng(seed)
    labels = np.repeat(np.arange(len(counts)), counts)
    table = pd.DataFrame(rng.normal(size=(len(labels), 4)), columns=list("abcd"))
    table["a"] += signal * labels
    table["kind"] = np.array(names)[labels]
    return table.round(4)


def toy_study(folder, table=None, **keys):
    """A study as a dict. Its table is written to the folder."""
    path = folder / "toy.csv"
    (toy_table() if table is None else table).to_csv(path, index=False)
    return {
        "datasets": [{"path": str(path), "target": "kind"}],
        "methods": ["cost_sensitive", "plain"],
        "trials": 4,
        "evaluation": {"inner_folds": 2},
        **keys,
        "params": QUICK | keys.get("params", {}),
    }


def outcome(results):
    """What is equal for equal studies: all but times and places."""
    content = results if isinstance(results, dict) else results.model_dump(mode="json")
    return {
        dataset["name"]: (
            dataset["selected"],
            [{k: v for k, v in method.items() if k != "seconds"} for method in dataset["methods"]],
        )
        for dataset in content["datasets"]
    }


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
