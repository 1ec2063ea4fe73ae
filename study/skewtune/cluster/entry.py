"""A job's first step. It imports only what comes with Ray, so it can say what else is missing."""

import shlex
import sys
from importlib.metadata import PackageNotFoundError, requires, version

from packaging.requirements import Requirement

STARTED = "Records are kept in "
FAILED = "Error: "
"""How the lines of a job's log begin that the submitting machine looks for."""
EXIT_CODES = {"finished": 0, "failed": 1, "refused": 2, "stopped": 3}
OLDEST_PYTHON = (3, 11)


def is_met(requirement: Requirement) -> bool:
    if requirement.marker and not requirement.marker.evaluate({"extra": ""}):
        return True
    try:
        return requirement.specifier.contains(version(requirement.name), prereleases=True)
    except PackageNotFoundError:
        return False


def check_installation() -> None:
    if sys.version_info < OLDEST_PYTHON:
        sys.exit(f"{FAILED}The cluster needs Python 3.11 or later, not {sys.version.split()[0]}.")
    if lacking := [text for text in requires("skewtune") or () if not is_met(Requirement(text))]:
        sys.exit(
            f"{FAILED}The cluster lacks packages that skewtune {version('skewtune')} needs. On "
            f"every node, run: {shlex.join([sys.executable, '-m', 'pip', 'install', *lacking])}"
        )


if __name__ == "__main__":
    check_installation()
