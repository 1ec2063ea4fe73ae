"""How a study's time and memory grow with ten times the rows, and ten times the searches."""

import tempfile
from pathlib import Path

import numpy as np
from sklearn.datasets import make_classification
from timing import Measured, measure_study

ROWS, COLUMNS = 2000, 20


def study(folder: Path, rows: int, repeats: int) -> Measured:
    folder.mkdir()
    x, y = make_classification(rows, COLUMNS, n_informative=8, weights=[0.9], random_state=0)
    np.savez(folder / "table.npz", X=x, y=y)
    keys = {
        "datasets": [{"path": "table.npz"}],
        "methods": ["cost_sensitive"],
        "evaluation": {"test": "holdout", "repeats": repeats},
    }
    return measure_study(keys, folder)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        usual = study(Path(name, "usual"), ROWS, repeats=1)
        print(f"{ROWS:,} rows, one search: {usual}", flush=True)
        for what, rows, repeats in (("rows", 10 * ROWS, 1), ("searches", ROWS, 10)):
            large = study(Path(name, what), rows, repeats)
            ratio = large.seconds / usual.seconds
            print(f"ten times the {what}: {large}, {ratio:.1f} times the time", flush=True)


if __name__ == "__main__":
    main()
