"""Default studies of `pid` and `hypothyroid`, from start to exit, beside another checkout's."""

import argparse
import json
import os
import tempfile
from pathlib import Path
from statistics import geometric_mean

from timing import Measured, estimated_seconds, measure_study


def tables() -> dict[str, dict]:
    path = Path(os.environ["SKEWTUNE_DATA"], "tables", "hypothyroid.csv").resolve()
    return {"pid": {"builtin": "pid"}, "hypothyroid": {"path": str(path), "target": "diagnosis"}}


def outcomes(measured: Measured) -> dict[str, str]:
    """Each method's test G-mean, with its interval, and the seconds that it trained."""
    methods = json.loads(measured.output)["datasets"][0]["methods"]
    return {
        m["name"]: "{:.3f} ({:.3f} to {:.3f}) {:>4.0f} s".format(
            m["test"]["gmean"], *m["test"]["gmean_interval"], m["seconds"]
        )
        for m in methods
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=Path, metavar="FOLDER", help="the other checkout")
    parser.add_argument("--out", type=Path, metavar="FOLDER", help="a new one, to keep the studies")
    options = parser.parse_args()
    ratios = []
    with tempfile.TemporaryDirectory() as scratch:
        for name, dataset in tables().items():
            study, folder = (
                {"name": name, "datasets": [dataset]},
                Path(options.out or scratch, name),
            )
            estimate = estimated_seconds(study, folder / "ours")
            runs = [measure_study(study, folder / "ours")]
            print(f"{name}: {runs[0]}; check said {estimate:.0f} s", flush=True)
            if options.against:
                runs.append(measure_study(study, folder / "other", options.against))
                ratios.append(runs[1].seconds / runs[0].seconds)
                print(f"the other checkout: {runs[1]}; {ratios[-1]:.2f} times the time")
            scores = [outcomes(run) for run in runs]
            for method in sorted(scores[0]):
                print(f"  {method:<16}", *(each[method] for each in scores), sep="  ", flush=True)
    if ratios:
        print(f"geometric mean: {geometric_mean(ratios):.2f}")


if __name__ == "__main__":
    main()
