"""A job's first step. It imports only what comes with Ray, so it can say what else is missing."""

import os
import shlex
import sys
from collections.abc import Iterable
from importlib.metadata import PackageNotFoundError, requires, version

from packaging.requirements import Requirement

PYTHON_VARIABLE = "SKEWTUNE_PYTHON"
STARTED = "Records are kept in "
FAILED = "Error: "
"""How the lines of a job's log begin that the submitting machine looks for."""
EXIT_CODES = {"finished": 0, "failed": 1, "refused": 2, "stopped": 3}
OLDEST_PYTHON = (3, 11)


def name_python() -> None:
    """Runs in Ray's own process before the job's command: the `python` on PATH may be another."""
    os.environ[PYTHON_VARIABLE] = sys.executable


def unmet(requirements: Iterable[str]) -> list[str]:
    lacking = []
    for requirement in map(Requirement, requirements):
        if requirement.marker and not requirement.marker.evaluate({"extra": ""}):
            continue
        try:
            if requirement.specifier.contains(version(requirement.name), prereleases=True):
                continue
        except PackageNotFoundError:
            pass
        lacking.append(str(requirement))
    return lacking


def main(order_uri: str) -> int:
    if sys.version_info < OLDEST_PYTHON:
        print(f"{FAILED}The cluster needs Python 3.11 or later, and has {sys.version.split()[0]}.")
        return EXIT_CODES["failed"]
    if lacking := unmet(requires("skewtune") or ()):
        print(
            f"{FAILED}The cluster lacks packages that skewtune {version('skewtune')} needs. On "
            f"every node, run: {shlex.join([sys.executable, '-m', 'pip', 'install', *lacking])}"
        )
        return EXIT_CODES["failed"]
    from skewtune.cluster.driver import drive

    return drive(order_uri)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
