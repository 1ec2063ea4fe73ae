"""How a study's time and memory grow with ten times the rows, columns, classes or searches."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from sklearn.datasets import make_classification
from timing import estimated_seconds, measure_study

USUAL = {"rows": 10_000, "columns": 20, "classes": 20, "searches": 1}


def study(
    folder: Path, methods: list[str], rows: int, columns: int, classes: int, searches: int
) -> dict:
    """The largest class has ten times the rows of the smallest."""
    folder.mkdir()
    shares = np.geomspace(10, 1, classes)
    x, y = make_classification(
        rows,
        columns,
        n_informative=12,
        n_classes=classes,
        n_clusters_per_class=1,
        weights=list(shares / shares.sum()),
        class_sep=2,
        random_state=0,
    )
    np.savez(folder / "table.npz", X=x, y=y)
    return {
        "datasets": [{"path": "table.npz"}],
        "methods": methods,
        "evaluation": {"test": "holdout", "repeats": searches},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", nargs="+", default=["cost_sensitive"])
    methods, usual = parser.parse_args().methods, None
    with tempfile.TemporaryDirectory() as scratch:
        for index, grown in enumerate([{}, *({key: 10 * n} for key, n in USUAL.items())]):
            folder, sizes = Path(scratch, str(index)), USUAL | grown
            keys = study(folder, methods, **sizes)
            estimate, measured = estimated_seconds(keys, folder), measure_study(keys, folder)
            usual = usual or measured
            ratio = measured.seconds / usual.seconds
            print(
                f"{sizes}: {measured}, ratio {ratio:.1f}; check said {estimate:.0f} s", flush=True
            )


if __name__ == "__main__":
    main()
