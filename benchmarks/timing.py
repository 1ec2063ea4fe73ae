"""Time and memory of a whole command: python benchmarks/timing.py FOLDER COMMAND...

Memory is the peak of all its processes together, with shared pages counted once.
"""

import contextlib
import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

SAMPLE_SECONDS = 2
HERE = Path(__file__).resolve().parents[1]
PACKAGES = ("study", "trainables", "search_spaces")


@dataclass(frozen=True)
class Measured:
    seconds: float
    gigabytes: float
    """The peak of all its processes together, with shared pages counted once."""
    output: str

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.gigabytes:.2f} GB"


def importing_from(checkout: Path) -> dict[str, str]:
    packages = os.pathsep.join(str(checkout.resolve() / package) for package in PACKAGES)
    return os.environ | {"PYTHONPATH": packages}


def measure(*command: str | Path, folder: Path, checkout: Path = HERE) -> Measured:
    folder.mkdir(parents=True, exist_ok=True)
    output, errors = folder / "stdout", folder / "stderr"
    started, peak = time.perf_counter(), 0
    with output.open("w") as stdout, errors.open("w") as stderr:
        process = subprocess.Popen(
            command, cwd=folder, env=importing_from(checkout), stdout=stdout, stderr=stderr
        )
        while process.returncode is None:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(SAMPLE_SECONDS)
            with contextlib.suppress(psutil.Error):
                root = psutil.Process(process.pid)
                family = [root, *root.children(recursive=True)]
                peak = max(peak, sum(member.memory_full_info().pss for member in family))
    if process.returncode:
        sys.exit(errors.read_text())
    return Measured(time.perf_counter() - started, peak / 1e9, output.read_text())


def measure_study(study: dict, folder: Path, checkout: Path = HERE) -> Measured:
    """`skewtune run`, from start to exit. Its output is the results' JSON."""
    return _measure_command("run", study, folder, checkout)


def estimated_seconds(study: dict, folder: Path) -> float:
    """What `skewtune check` expects of `measure_study`."""
    return json.loads(_measure_command("check", study, folder, HERE).output)["estimated_seconds"]


def _measure_command(name: str, study: dict, folder: Path, checkout: Path) -> Measured:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "study.yaml").write_text(json.dumps(study))
    command = sys.executable, "-m", "skewtune", name, "study.yaml", "--json"
    return measure(*command, folder=folder, checkout=checkout)


if __name__ == "__main__":
    measured = measure(*sys.argv[2:], folder=Path(sys.argv[1]))
    print(measured.output, measured)
