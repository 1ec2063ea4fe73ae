"""The samples of the first release, and how they are read.

Commit 511c538 made them from made-up data. Users hold files like these, so none is made again.
"""

import json
import os
import shutil
from pathlib import Path

from typer.main import get_command
from typer.testing import CliRunner

from skewtune.cli.app import app
from skewtune.data.schema import Conventions

# Before an export imports it: it would report its use to its maker.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

SAMPLES = Path(__file__).parents[1] / "samples" / "v1"
STUDY_FILES = SAMPLES / "study_files"

FIRST_CONVENTIONS = Conventions(**dict.fromkeys(Conventions.model_fields, False))

STORED = ("nested", "interrupted", "text")
"""Kept as study directories."""
EXTENSIONS = {
    "nested": {"trials": 3},
    "interrupted": {"trials": 20},
    "text": {"trials": 3, "methods": ["cost_sensitive", "boosted_trees", "mfe"]},
}
EXPORTS = {
    "boosted_three_classes": ("nested", "boosted_trees", "patients.csv"),
    "boosted_two_classes": ("nested", "boosted_trees", "claims.csv"),
    "network_two_classes": ("nested", "cost_sensitive", "claims.csv"),
    "text_network": ("text", "cost_sensitive", "tickets.csv"),
    "text_forest": ("text", "balanced_forest", "tickets.csv"),
    "text_boosted": ("text", "boosted_trees", "tickets.csv"),
    "hindi_network": ("hindi", "cost_sensitive", "hindi.csv"),
    "cnn": ("images", "cost_sensitive", "stripes.npz"),
    "cuts": ("networks", "cuts", "patients.csv"),
    "kernel": ("networks", "kernel", "patients.csv"),
    "gamo": ("networks", "pooled", "patients.csv"),
    "own_network": ("networks", "own", "patients.csv"),
}
"""Each export's study, method and data file."""
CHECKED = ("paper", "sadouk", "sadouk_adam", "wang", "every_key")
"""Study files of which only the plan is kept."""


def known(name):
    return json.loads((SAMPLES / "known" / f"{name}.json").read_text(encoding="utf-8"))


def copy_of(study, folder):
    return shutil.copytree(SAMPLES / "studies" / study, folder / study)


def command(*arguments):
    """What it prints with `--json`."""
    result = CliRunner().invoke(app, [*map(str, arguments), "--json"], catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def flags():
    return {
        name: [flag for param in each.params for flag in param.opts if flag.startswith("-")]
        for name, each in get_command(app).commands.items()
    }


def recorded_trials(directory):
    """By `data set/method/fold`, in the order of their numbers."""
    searches = {}
    for path in sorted(Path(directory).glob("datasets/*/methods/*/*/*.json")):
        dataset, _, method, fold = path.parts[-5:-1]
        record = json.loads(path.read_text(encoding="utf-8"))
        searches.setdefault(f"{dataset}/{method}/{fold}", []).extend(record["trials"])
    return searches
