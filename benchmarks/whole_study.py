"""A whole study of `pid`, from start to exit, against the plain stack; then a default study."""

import argparse
import sys
import tempfile
from pathlib import Path

from timing import measure, measure_study

PID = {"datasets": [{"builtin": "pid"}]}
AS_THE_PAPER = {
    **PID,
    "methods": ["cost_sensitive"],
    "search_space": "paper",
    "pruning": False,
    "evaluation": {"test": "none", "inner_folds": 3},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=96)
    trials = parser.parse_args().trials
    with tempfile.TemporaryDirectory() as name:
        folder, rival = Path(name), Path(__file__).resolve().with_name("plain_stack.py")
        ours = measure_study({**AS_THE_PAPER, "trials": trials}, folder / "ours")
        print(f"skewtune, {trials} trials: {ours}", flush=True)
        plain = measure(
            sys.executable, rival, str(trials), folder / "plain", folder=folder / "plain"
        )
        print(f"plain stack: {plain}\nratio: {plain.seconds / ours.seconds:.1f}", flush=True)
        print(f"default study: {measure_study(PID, folder / 'default')}")


if __name__ == "__main__":
    main()
