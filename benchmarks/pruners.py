"""What `asha` costs in test G-mean and saves in training, beside `halving` on the same splits."""

import argparse
import tempfile
from pathlib import Path

import numpy as np

import skewtune

PRUNERS = ("asha", "halving")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", default=["pid", "ionosphere", "spectf", "wdbc"])
    parser.add_argument("--methods", nargs="+", default=["gamo"])
    parser.add_argument("--seeds", type=int, default=6)
    options = parser.parse_args()
    found: dict[str, list[list[tuple[float, float]]]] = {name: [] for name in options.methods}
    for seed in range(options.seeds):
        for table in options.tables:
            study = {
                "datasets": [{"builtin": table}],
                "methods": [
                    {"name": f"{name}-{pruner}", "method": name, "params": {"pruner": pruner}}
                    for name in options.methods
                    for pruner in PRUNERS
                ],
                "evaluation": {"test": "holdout"},
            }
            with tempfile.TemporaryDirectory() as folder:
                results = skewtune.run(
                    study, Path(folder), seed=seed, engine="inline", progress=False
                )
            by_name = {m.name: (m.test.gmean, m.seconds) for m in results.datasets[0].methods}
            for name, pairs in found.items():
                pairs.append([by_name[f"{name}-{pruner}"] for pruner in PRUNERS])
        for name, pairs in found.items():
            (ours, others), (seconds, other_seconds) = np.array(pairs).T
            error = (ours - others).std(ddof=1) / len(pairs) ** 0.5
            print(
                f"{name}, {len(pairs)} searches: {ours.mean():.4f} against {others.mean():.4f}, "
                f"standard error {error:.4f}; {seconds.sum() / other_seconds.sum():.0%} the time",
                flush=True,
            )


if __name__ == "__main__":
    main()
