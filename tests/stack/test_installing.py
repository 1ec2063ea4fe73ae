"""The package alone, installed beside the dependencies that the tests run with."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from toy import toy_study

ROOT = Path(__file__).parents[2]
PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
OFFLINE = ["--no-deps", "--no-index", "--no-build-isolation"]
PACKAGES = ("skewtune", "skewtune_trainables", "skewtune_spaces")


def call(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def from_wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    call(*PIP, "wheel", *OFFLINE, "--wheel-dir", folder, ROOT)
    call(*PIP, "install", *OFFLINE, "--target", folder / "site", *folder.glob("*.whl"))
    return folder / "site"


def test_a_wheel_runs_a_study_outside_the_checkout(from_wheel, tmp_path):
    options = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": str(from_wheel)}}
    where = f"import {', '.join(PACKAGES)}; print({'.__file__, '.join(PACKAGES)}.__file__)"
    assert call(sys.executable, "-c", where, **options).count(str(from_wheel)) == 3

    study = toy_study(tmp_path, methods=["cost_sensitive"], trials=2)
    (tmp_path / "study.yaml").write_text(json.dumps(study))
    printed = call(from_wheel / "bin" / "skewtune", "run", "study.yaml", **options)
    assert "cost_sensitive" in printed


def test_a_git_url_installs_the_same_files(from_wheel, tmp_path):
    repository = tmp_path / "repository"
    for folder in ("study", "trainables", "search_spaces"):
        shutil.copytree(ROOT / folder, repository / folder)
    for file in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / file, repository)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for step in (["init"], ["add", "."], [*author, "commit", "-m", "All"]):
        call("git", *step, cwd=repository)
    call(*PIP, "install", *OFFLINE, "--target", tmp_path / "site", f"git+{repository.as_uri()}")

    def files(site):
        found = (path for name in PACKAGES for path in (site / name).rglob("*.*"))
        return {path.relative_to(site) for path in found if path.suffix != ".pyc"}

    assert files(tmp_path / "site") == files(from_wheel)
    assert Path("skewtune_spaces/presets/paper.yaml") in files(from_wheel)
