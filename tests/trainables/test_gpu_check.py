"""`make gpu-check`, with the CPU in place of a card."""

import importlib
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BARE_HOST = """
import re, runpy, sys
from importlib.metadata import packages_distributions, requires

needed = {"torch", "numpy", "mpmath", "markupsafe"}
needed |= {re.match(r"[\\w-]+", line)[0] for line in requires("torch") if "extra ==" not in line}
for module, distributions in packages_distributions().items():
    if needed.isdisjoint(name.lower().replace("_", "-") for name in distributions):
        sys.modules.setdefault(module, None)
sys.modules.pop("skewtune_trainables", None)
assert sys.modules["scipy"] is sys.modules["sklearn"] is None

sys.argv = ["benchmarks/gpu_check.py", "--device", "cpu", "--rows", "32"]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


@pytest.fixture
def gpu_check(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    module = importlib.import_module("gpu_check")
    monkeypatch.setattr(sys, "argv", ["gpu_check.py", "--device", "cpu", "--rows", "32"])
    monkeypatch.setattr(module.torch, "set_num_threads", lambda threads: None)
    monkeypatch.setattr(module, "epoch_seconds", lambda *arguments: 1.0)
    return module


def on_the_device(gpu_check, monkeypatch, fault):
    make = gpu_check.make_learner
    monkeypatch.setattr(
        gpu_check,
        "make_learner",
        lambda method, members, device: make(
            method, members if device == "cpu" else fault(members), device
        ),
    )


def test_every_case_runs_with_torch_and_numpy_alone():
    finished = subprocess.run(
        [sys.executable, "-c", BARE_HOST], cwd=ROOT, capture_output=True, text=True
    )
    assert finished.returncode == 0, finished.stdout + finished.stderr
    assert finished.stdout.count("  ok\n") == 8


def test_every_case_notices_a_config_that_learns_a_tenth_too_fast(gpu_check, monkeypatch, capsys):
    def too_fast(members):
        members[0].config["lr"] *= 1.1
        return members

    on_the_device(gpu_check, monkeypatch, too_fast)
    assert gpu_check.main() == 1
    assert capsys.readouterr().out.count("MISMATCH") == len(gpu_check.CASES)


def test_outputs_that_are_no_numbers_are_a_mismatch(gpu_check, monkeypatch, capsys):
    def poisoned(members):
        members[-1].data.validation_inputs[0] = float("nan")
        return members

    on_the_device(gpu_check, monkeypatch, poisoned)
    assert not gpu_check.check("pack, Adam", 32, "cpu:0")
    assert "MISMATCH" in capsys.readouterr().out


def test_an_error_fails_its_case_and_the_others_still_run(gpu_check, monkeypatch, capsys):
    on_the_device(gpu_check, monkeypatch, lambda members: 1 / 0)
    assert gpu_check.main() == 1
    assert capsys.readouterr().out.count("FAILED") == len(gpu_check.CASES | gpu_check.ROUNDS)


def test_a_graph_that_learns_otherwise_is_a_mismatch(gpu_check, monkeypatch, capsys):
    def stale(members):
        members[0].config["lr"] *= 1.1 if os.environ["SKEWTUNE_CUDA_GRAPHS"] == "1" else 1
        return members

    on_the_device(gpu_check, monkeypatch, stale)
    assert not any(gpu_check.check_graphs(name, 32, "cpu:0") for name in gpu_check.ROUNDS)
    assert capsys.readouterr().out.count("MISMATCH") == len(gpu_check.ROUNDS)


def test_with_no_card_it_says_so_and_installs_nothing():
    finished = subprocess.run(
        ["make", "gpu-check", f"PYTHON={sys.executable}"],
        cwd=ROOT,
        env={**os.environ, "CUDA_VISIBLE_DEVICES": ""},
        capture_output=True,
        text=True,
    )
    assert finished.returncode == 2
    assert "No usable card, so nothing was checked" in finished.stderr
    assert "pip" not in finished.stdout
