"""A search on `pid`, from start to exit, against the plain stack: by default, and at its best."""

import argparse
import sys
import tempfile
from pathlib import Path

from timing import measure, measure_study

SEARCH = {
    "datasets": [{"builtin": "pid"}],
    "methods": ["cost_sensitive"],
    "evaluation": {"test": "none", "inner_folds": 3},
}
PRESETS = {
    "default": {"trials": 32},
    "paper": {"trials": 96, "search_space": "paper", "pruning": False},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--presets", nargs="+", choices=PRESETS, default=list(PRESETS))
    parser.add_argument("--trials", type=int)
    options = parser.parse_args()
    rival = Path(__file__).resolve().with_name("plain_stack.py")
    for preset in options.presets:
        trials = options.trials or PRESETS[preset]["trials"]
        with tempfile.TemporaryDirectory() as folder:
            ours = measure_study(
                SEARCH | PRESETS[preset] | {"trials": trials}, Path(folder, "ours")
            )
            print(f"skewtune, {preset} preset, {trials} trials: {ours}", flush=True)
            out = Path(folder, "plain")
            plain = measure(sys.executable, rival, preset, str(trials), out, folder=out)
            print(f"plain stack: {plain}\nratio: {plain.seconds / ours.seconds:.1f}", flush=True)


if __name__ == "__main__":
    main()
